import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { job, jobFile, keys, namespace, ops, token } from '../support/documents.ts'
import { startRelay } from '../support/listeners.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { QUIET, scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const relay = await startRelay(nomad.address)
const targets = {
  test: target(),
  guarded: target({ approval: 'always' }),
  counted: target({ ...QUIET, nomad: { address: relay.address } }),
}
// With one slot, whatever kept its slot while it waited would hold up every other test.
const app = await startStackhand({ targets, limits: { concurrency: 1 } })
const boss = await app.as('boss', 'approver')
const folder = scratchFolder()

const huge = (id) => jobFile(id).replace('memory = 32', 'memory = 9000000')
const progressOf = async (id) => (await app.record(id)).waiting?.message
const cancel = async (id) => (await app.call('POST', `/v1/requests/${id}/cancel`, {}, { prefer: 'wait=60' })).body
/** A batch job that notes each of its runs, and ends when it is told to. */
function gated(id, properties = {}, task = '') {
  const script = `printf . >> ${folder}/${id}.runs; until test -e ${folder}/${id}; do sleep 0.1; done`
  return {
    resource: job(jobFile(id, { type: 'batch', script, task }), properties),
    end: () => writeFileSync(join(folder, id), ''),
    runs: () => readFileSync(join(folder, `${id}.runs`), 'utf8').length,
  }
}

describe.concurrent('a request that waits', () => {
  test('says why it is stuck, holds only its stack, and makes no calls', async ({ expect }) => {
    const names = [fresh(), fresh(), fresh()]
    const stuck = (s) => ({ stack: s, target: 'counted', resources: { j: job(huge(s)) } })
    const why = 'group "main" cannot be placed: memory is exhausted'
    expect((await app.succeed({ ...stuck(names[0]), action: 'plan' })).notes).toEqual([expect.stringContaining(why)])
    const sent = await Promise.all(names.map((s) => app.submit(stuck(s))))
    for (const { id } of sent) await expect.poll(() => progressOf(id)).toBe(`j: ${why}; main: 0 of 1 healthy`)
    const behind = await app.submit({ ...stuck(names[0]), action: 'destroy', resources: undefined })

    const other = fresh()
    const callsDuringChange = async () => {
      const before = relay.calls.length
      await app.apply(other, { k: keys({ [`${other}/a`]: fresh() }) }, { target: 'counted' })
      return relay.calls.slice(before)
    }
    await expect.poll(callsDuringChange).toEqual([])
    expect(relay.waiting()).toEqual([expect.stringContaining('/v1/event/stream')])
    expect(await app.record(sent[0].id)).toMatchObject({ status: 'running', attempts: { length: 1 } })
    expect((await app.record(behind.id)).waiting).toMatchObject({ reason: 'stack_busy', heldBy: sent[0].id })

    for (const { id, stack } of sent) {
      const { status, notes } = await cancel(id)
      expect([status, notes[0]]).toEqual(['cancelled', expect.stringMatching(/is failed.*nothing of it runs/)])
      expect((await nomad.get(`/v1/job/${stack}/deployment`)).Status).toBe('failed')
    }
    expect(ops(await app.settled(behind.id))).toEqual(['delete j'])
  })

  test("shows a failing task's exit code while Nomad still tries it", async ({ expect }) => {
    const s = fresh()
    const file = jobFile(s, { script: 'exit 7', healthyAfter: '10s' }).replace(
      'restart { attempts = 0 }',
      'restart { delay = "1m" }',
    )
    const { id } = await app.submit({ stack: s, target: 'test', resources: { j: job(file) } })
    await expect.poll(() => progressOf(id)).toMatch(/^j: task "work": Terminated: Exit Code: 7/)
    expect((await cancel(id)).status).toBe('cancelled')
  })

  test('goes on with what was approved as each part is ready, and deletes last', async ({ expect }) => {
    const s = fresh()
    const [first, second] = [gated(`${s}-a`, { rerunIfDead: true }), gated(`${s}-b`, {}, 'env { U = uuidv4() }')]
    const approved = async (resources) => {
      const asked = await app.run({ stack: s, target: 'guarded', resources })
      await boss.call('POST', `/v1/requests/${asked.id}/approve`, { plan: asked.plan })
      return asked
    }
    const same = keys({ [`${s}/same`]: '1' })
    await app.settled((await approved({ same, old: keys({ [`${s}/old`]: '1' }) })).id)
    const { id, plan } = await approved({
      same,
      a: first.resource,
      b: second.resource,
      free: keys({ [`${s}/free`]: '1' }),
      afterA: keys({ [`${s}/a`]: '${a.modifyIndex}' }),
      afterBoth: keys({ [`${s}/both`]: '1' }, { dependsOn: ['${afterA}', '${b}'] }),
    })
    await expect.poll(() => progressOf(id)).toMatch(/to finish.*to finish/)
    expect(await kv.under(`${s}/`)).toEqual({ same: '1', old: '1', free: '1' })

    await kv.set(`${s}/same`, 'by hand')
    first.end()
    await expect.poll(() => progressOf(id)).toBe(`b: waiting for job "${s}-b" to finish`)
    const a = String((await nomad.get(`/v1/job/${s}-a`)).JobModifyIndex)
    expect(await kv.under(`${s}/`)).toEqual({ same: 'by hand', old: '1', free: '1', a })

    second.end()
    const record = await app.settled(id)
    expect(record).toMatchObject({ status: 'succeeded', plan, revision: 2, attempts: { length: 2 } })
    expect(ops(record)).toEqual([
      ...['a', 'afterA', 'afterBoth', 'b', 'free'].map((one) => `create ${one}`),
      'delete old',
    ])
    expect(await kv.under(`${s}/`)).toEqual({ same: 'by hand', free: '1', a, both: '1' })
    expect([first.runs(), second.runs()]).toEqual([1, 1])
  })

  test('keeps a replaced object until what uses its successor is ready', async ({ expect }) => {
    const s = fresh()
    const user = gated(s, {}, 'env { T = "TOKEN" }')
    user.resource.properties.jobspec = user.resource.properties.jobspec.replace('TOKEN', '${t.accessorId}')
    const tokens = async () => (await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === s).length
    await app.apply(s, { t: token({ name: s, expirationTtl: '1h' }) }, { target: 'test' })
    const { id } = await app.submit({
      stack: s,
      resources: { t: token({ name: s, expirationTtl: '2h' }), j: user.resource },
    })
    await expect.poll(() => progressOf(id)).toContain('to finish')
    expect(await tokens()).toBe(2)
    user.end()
    expect([ops(await app.settled(id)), await tokens()]).toEqual([['create j', 'replace t'], 1])
  })

  test('says that a cancel cannot stop a batch job', async ({ expect }) => {
    const s = fresh()
    const { id } = await app.submit({ stack: s, target: 'test', resources: { j: gated(s).resource } })
    await expect.poll(() => progressOf(id)).toContain('to finish')
    expect((await cancel(id)).notes[0]).toMatch(/cannot be stopped.*version 0 runs in 1 allocation/)
    expect((await nomad.get(`/v1/job/${s}`)).Stop).toBe(false)
  })

  test('deletes a namespace once its last task has ended', async ({ expect }) => {
    const s = fresh()
    const script = `trap '' INT TERM; until test -e ${folder}/${s}; do sleep 0.1; done`
    const file = jobFile(s, { top: 'namespace = "${n.name}"', script, task: 'kill_timeout = "30s"' })
    await app.apply(s, { n: namespace({ name: s }), j: job(file) }, { target: 'test' })
    const { id } = await app.submit({ stack: s, action: 'destroy' })
    await expect.poll(() => progressOf(id)).toContain(`the jobs in the Nomad namespace "${s}" to stop`)
    writeFileSync(join(folder, s), '')
    expect(ops(await app.settled(id))).toEqual(['delete j', 'delete n'])
    expect([await nomad.get(`/v1/namespace/${s}`), (await app.call('GET', `/v1/stacks/${s}`)).status]).toEqual([
      undefined,
      404,
    ])
  })

  test('deletes a namespace ahead of its replacement, once its last task has ended', async ({ expect }) => {
    const s = fresh()
    const script = `trap '' INT TERM; until test -e ${folder}/${s}; do sleep 0.1; done`
    const resources = (name) => ({
      n: namespace({ name }, { deleteBeforeReplace: true }),
      j: job(jobFile(s, { top: 'namespace = "${n.name}"', script, task: 'kill_timeout = "30s"' })),
      k: keys({ [`${s}/space`]: '${n.name}' }),
    })
    await app.apply(s, resources(s), { target: 'test' })
    const { j: _, ...rest } = resources(`${s}-new`)
    const { id } = await app.submit({ stack: s, resources: rest })
    await expect.poll(() => progressOf(id)).toContain(`the jobs in the Nomad namespace "${s}" to stop`)
    expect([await nomad.get(`/v1/namespace/${s}-new`), await kv.get(`${s}/space`)]).toEqual([undefined, s])
    writeFileSync(join(folder, s), '')
    const record = await app.settled(id)
    expect([record.error, ops(record)]).toEqual([null, ['delete j', 'replace n', 'update k']])
    expect([await nomad.get(`/v1/namespace/${s}`), await kv.get(`${s}/space`)]).toEqual([undefined, `${s}-new`])
    expect((await app.check(s)).changes).toEqual([])
  })
})

test('nothing of a wait is left in Redis', async () => {
  expect([...(await app.store.suspensions.watched())]).toEqual([])
})
