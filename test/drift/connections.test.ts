import { expect, onTestFinished, test } from 'vitest'
import { startConsul } from '../../infra/sandbox/consul.ts'
import { keyClaim } from '../../stacks/consul/kv.ts'
import { clusterKey } from '../../stacks/provider/claim.ts'
import { slotSharesOf } from '../../workers/drift/slot-shares.ts'
import { Watch } from '../../workers/drift/watch.ts'
import { Target } from '../../workers/providers/target.ts'
import { afterFile } from '../support/clean-up.ts'
import { startRelay } from '../support/listeners.ts'
import { direct, fresh } from '../support/servers.ts'
import { scratchFolder } from '../support/stackhand.ts'

/** With Consul's own limit on the connections from one address, which the shared one does without. */
const server = await startConsul(scratchFolder(), { settings: { limits: {} } })
afterFile(server.stop)
const [consul, relay] = [direct(server, 'x-consul-token'), await startRelay(server.address)]
const settings = { consul: { address: relay.address, token: server.token }, watch: true }
const queries = () => relay.waiting().filter((call) => /index=[1-9]/.test(call))

/** The watch of one target, with a stack for each key. */
function watching(paths, shares = {}) {
  const [forEvents, rateLimited] = [256, 8].map((connections) => new Target('t', settings, '.', { connections }))
  const [checked, warnings] = [{ event: new Set(), sweep: new Set() }, []]
  const check = async (stacks, why) => {
    for (const stack of stacks) checked[why].add(stack)
  }
  const watch = new Watch({ forEvents, rateLimited, shares, check, log: (_, message) => warnings.push(message) })
  const { cluster } = forEvents.connection('consul')
  for (const path of paths) watch.set(path, [clusterKey(cluster, keyClaim({ datacenter: 'dc1' }, path))])
  watch.adjust()
  const close = () => {
    watch.close()
    return Promise.all([forEvents.close(), rateLimited.close()])
  }
  onTestFinished(close)
  return { checked, warnings, close, listening: () => expect.poll(() => checked.sweep).toEqual(new Set(paths)) }
}

const write = (paths) =>
  consul.put(
    '/v1/txn',
    paths.map((Key) => ({ KV: { Verb: 'set', Key, Value: btoa(fresh()) } })),
  )

test('a tree that is deleted above a query is noticed, although Consul lets the query wait', async () => {
  const paths = [`${fresh()}/shop/a`, `${fresh()}/shop/a`]
  await write(paths.flatMap((path) => [path, `${path}-old`]))
  for (const path of paths) await consul.delete(`/v1/kv/${path}-old`)
  const { checked, listening } = watching(paths)
  await listening()
  await expect.poll(() => queries().length).toBe(2)
  const before = relay.calls.length
  await consul.delete(`/v1/kv/${paths[0].replace(/\/a$/, '')}?recurse`)
  await expect.poll(() => checked.event).toEqual(new Set([paths[0]]))
  // A fresh read found it, and not the end of the wait.
  expect(relay.calls.slice(before)).toContainEqual(expect.stringMatching(`${paths[0].slice(0, -1)}\\?.*index=0`))
})

test('targets on one Consul stay within its limit through reloads, and hear of every edit', async () => {
  const [targets, byServer] = [{ a: settings, b: settings, c: settings }, new Map()]
  const keysOf = Object.keys(targets).map(() => Array.from({ length: 32 }, () => `${fresh()}/a`))
  const load = async () => {
    const watches = keysOf.map((paths) => watching(paths, slotSharesOf(settings, targets, byServer)))
    await Promise.all(watches.map(({ listening }) => listening()))
    return watches
  }
  let watches = await load()
  await expect.poll(() => queries().length).toBe(80)
  for (let reloads = 0; reloads < 2; reloads++) {
    await Promise.all(watches.map(({ close }) => close()))
    watches = await load()
  }
  await Promise.all(keysOf.map(write))
  await expect.poll(() => watches.map(({ checked }) => checked.event)).toEqual(keysOf.map((paths) => new Set(paths)))
  expect(watches.flatMap(({ warnings }) => warnings)).toEqual([])
  // There is room for as many connections as the changes and checks of three targets can open.
  const waits = Array.from({ length: 96 }, () => consul.get('/v1/kv/none?index=999999&wait=200ms'))
  expect(new Set(await Promise.all(waits))).toEqual(new Set([undefined]))
})
