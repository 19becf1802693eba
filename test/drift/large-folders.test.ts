import { expect, test } from 'vitest'
import { keyClaim } from '../../stacks/consul/kv.ts'
import { clusterKey } from '../../stacks/provider/claim.ts'
import { Watch } from '../../workers/drift/watch.ts'
import { Target } from '../../workers/providers/target.ts'
import { afterFile } from '../support/clean-up.ts'
import { startRelay } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'

const relay = await startRelay(consul.address)
const settings = { consul: { address: relay.address, token: consul.token }, approval: 'never' }
const target = new Target('wide', settings, '.', { connections: 256 })
const checked = { event: [], sweep: [] }
const check = async (stacks, why) => void checked[why].push(...stacks)
const watch = new Watch({ forEvents: target, rateLimited: target, shares: {}, check, log: () => {} })
const folder = fresh()
afterFile(async () => {
  watch.close()
  await target.close()
  await consul.delete(`/v1/kv/${folder}/?recurse`)
})

/** A prefix that stopped at a dot, a space or half a character would not reach Consul as it is. */
const odd = ['.hidden', '..more', ' spaced', '😀', '😁', 'app-']
const stacks = [...odd, ...Array.from({ length: 900 }, (_, n) => `app-${n}`)]
const pathOf = (stack) => `${folder}/${stack}`
const followed = () =>
  relay.waiting().flatMap((call) => /\/v1\/kv\/([^?]*).*index=[1-9]/.exec(call)?.slice(1).map(decodeURIComponent) ?? [])
const starts = ['.hidden', '..more', ' spaced', '😀', '😁'].map((name) => name.match(/^[. ]*./u)[0])
const parts = [...starts, ...['', '/', ...'0123456789'].map((next) => `app-${next}`)]
/** A query that has just been answered is missing until it is asked again. */
const followsEachPart = () => expect.poll(() => followed().sort()).toEqual(parts.map(pathOf).sort())

function claim(stack, paths = [pathOf(stack), `${pathOf(stack)}/a`]) {
  const { cluster } = target.connection('consul')
  watch.set(
    stack,
    paths.map((path) => clusterKey(cluster, keyClaim({ datacenter: 'dc1' }, path))),
  )
}

async function write(paths) {
  const writes = paths.map((Key) => ({ KV: { Verb: 'set', Key, Value: btoa(fresh()) } }))
  for (let at = 0; at < writes.length; at += 64) await consul.put('/v1/txn', writes.slice(at, at + 64))
}

/** Waits until exactly these stacks have been named, and forgets them. */
async function named(why, wanted) {
  await expect.poll(() => new Set(checked[why])).toEqual(new Set(wanted))
  checked[why] = []
}

test('a folder that grows is divided, and the stacks whose watch was opened anew are checked', async () => {
  await write(stacks.flatMap((stack) => [pathOf(stack), `${pathOf(stack)}/a`]))
  const few = stacks.slice(0, 400)
  for (const stack of few) claim(stack)
  watch.adjust()
  await named('sweep', few)
  await expect.poll(followed).toEqual([`${folder}/`])

  for (const stack of stacks) claim(stack)
  watch.adjust()
  await named('sweep', stacks)
  await followsEachPart()
  checked.sweep = []
})

test('an edit has only its own part read again', async () => {
  const before = relay.calls.length
  await kv.set(pathOf('app-345'), 'by hand')
  await named('event', ['app-345'])
  const queries = () => relay.calls.slice(before).filter((call) => call.includes('wait='))
  await expect.poll(queries).toEqual([expect.stringContaining(`/v1/kv/${folder}/app-3?`)])
})

test('a new stack joins the part that covers it, or else gets one of its own', async () => {
  claim('app-4-new')
  // Before `adjust`, which is what goes through all the others.
  await named('sweep', ['app-4-new'])
  watch.adjust()
  await write([pathOf('app-4-new')])
  await named('event', ['app-4-new'])
  await followsEachPart()

  claim('elsewhere')
  watch.adjust()
  await named('sweep', ['elsewhere'])
  await write([pathOf('elsewhere')])
  await named('event', ['elsewhere'])
})

// It comes after those that count queries, since one for an empty part wakes on any write to Consul.
test('no edit or delete is missed in any part', async () => {
  await write(stacks.map(pathOf))
  await named('event', stacks)
  await write(odd.map((stack) => `${pathOf(stack)}/a`))
  await named('event', odd)
  await consul.delete(`/v1/kv/${folder}/?recurse`)
  await named('event', [...stacks, 'app-4-new', 'elsewhere'])
})

test('a stack that comes or goes has no other checked', async () => {
  // Below the size at which the folder was divided, which is no reason yet to join it again.
  for (const stack of stacks.slice(450)) claim(stack, [])
  claim('app-3-new')
  watch.adjust()
  await named('sweep', ['app-3-new'])
})
