import { describe, expect, test } from 'vitest'
import { checkQueue } from '../../store/redis/queue-names.ts'
import { PRIORITY, Queues } from '../../store/redis/queues.ts'
import { job, jobFile, keys, namespace, prefix } from '../support/documents.ts'
import { startInbox, startRelay } from '../support/listeners.ts'
import { consul, fresh, kv, nomad, nomadToken } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const inbox = await startInbox()
const [toConsul, toNomad] = await Promise.all([consul, nomad].map(({ address }) => startRelay(address)))
const [first, second] = [fresh('ns'), fresh('ns')]
for (const Name of [first, second]) await nomad.put(`/v1/namespace/${Name}`, { Name })
const narrow = await nomadToken([first, second].map((name) => `namespace "${name}" { policy = "write" }`).join('\n'))
const drift = { schedule: 'never' }
const targets = {
  direct: target({ drift }),
  relayed: target({
    watch: true,
    consul: { address: toConsul.address },
    nomad: { address: toNomad.address },
    drift: { ...drift, unknownAfter: '0' },
  }),
  narrow: { nomad: { address: nomad.address, secretId: narrow.SecretID }, drift },
}
const app = await startStackhand({ targets, callbacks: { allow: [inbox.url] }, limits: { lease: '4s' } })

const driftOf = (stack) => app.get(`/v1/stacks/${stack}/drift`)
const told = (stack, ...types) => expect.poll(() => inbox.types(stack)).toEqual(types)
const lastDiff = (stack) =>
  inbox
    .about(stack)
    .at(-1)
    .data.changes.flatMap(({ diff }) => diff)
const idle = (id, parts = {}) => job(jobFile(id, { count: 0, ...parts }), { detach: true, purgeOnDestroy: true })

/** No stack here has a schedule. Waits for the check with which a watch begins, so that only an event can lead to another. */
async function watched(stack, resources, more = {}) {
  const { finishedAt } = await app.apply(stack, resources, {
    target: 'direct',
    drift: {},
    callback: { url: inbox.url },
    ...more,
  })
  await expect.poll(async () => (await driftOf(stack)).checkedAt > finishedAt).toBe(true)
}

describe('an edit by hand is told', () => {
  test('once for a burst, with the property, and is repaired; own writes and other stacks stay quiet', async () => {
    const [s, neighbour, unwatched] = [fresh(), fresh(), fresh()]
    await watched(neighbour, { k: keys({ [`${s}/ab`]: '1' }) })
    await app.apply(unwatched, { k: keys({ [`${s}/c`]: '1' }) }, { target: 'direct', drift: false })
    await watched(s, { k: keys({ [`${s}/a`]: '1' }) }, { drift: { remediate: true } })
    await watched(s, { k: keys({ [`${s}/a`]: '2' }) }, { drift: undefined })
    const before = await Promise.all([neighbour, unwatched].map(driftOf))

    const set = (Key, value) => ({ KV: { Verb: 'set', Key, Value: btoa(value) } })
    await consul.put('/v1/txn', [set(`${s}/c`, 'x'), set(`${s}/a`, 'x'), set(`${s}/a`, 'by hand')])
    await told(s, 'drifted', 'in_sync')
    expect(inbox.about(s)[0].data.changes[0].diff).toEqual([
      { path: 'keys[0].value', object: `${s}/a`, from: 'by hand', to: '2' },
    ])
    expect(await kv.get(`${s}/a`)).toBe('2')
    expect(await Promise.all([neighbour, unwatched].map(driftOf))).toEqual(before)
  })

  test('ahead of any sweep, even if its stack was busy at first', async () => {
    const s = fresh()
    await watched(s, { k: keys({ [`${s}/a`]: '1' }) })
    const checks = new Queues(app.store.db, () => {}).named(checkQueue('direct'))
    await app.store.leases.holding(s, async () => {
      await kv.set(`${s}/a`, 'by hand')
      const putOff = async () => (await checks.getDelayed()).find((one) => one?.data.stack === s)
      await expect.poll(putOff).toMatchObject({ priority: PRIORITY.event })
    })
    await told(s, 'drifted')
  })

  test('for each kind of object that has events', async () => {
    const s = fresh()
    const resources = {
      tree: prefix(`${s}/`, { a: '1' }),
      node: { type: 'consul:Node', properties: { name: s, address: '127.0.0.9' } },
      service: { type: 'consul:Service', properties: { name: s, node: '${node.name}', port: 80 } },
      policy: { type: 'consul:AclPolicy', properties: { name: s, rules: '' } },
      role: { type: 'consul:AclRole', properties: { name: s } },
      token: { type: 'consul:AclToken', properties: { description: s } },
      space: namespace({ name: s }),
      pool: { type: 'nomad:NodePool', properties: { name: s } },
      variable: { type: 'nomad:Variable', properties: { path: s, items: { a: '1' } } },
      rules: { type: 'nomad:AclPolicy', properties: { name: s, rulesHcl: 'node { policy = "read" }' } },
      group: { type: 'nomad:AclRole', properties: { name: s, policies: [{ name: '${rules.name}' }] } },
      key: { type: 'nomad:AclToken', properties: { type: 'client', policies: [s] } },
    }
    await watched(s, resources)
    const id = Object.fromEntries((await app.get(`/v1/stacks/${s}`)).resources.map(({ name, id }) => [name, id]))
    const edits = {
      tree: () => kv.set(`${s}/stray/deep`, 'x'),
      service: () =>
        consul.put('/v1/catalog/register', {
          Node: s,
          SkipNodeUpdate: true,
          Address: '127.0.0.9',
          Service: { ID: s, Service: s, Port: 81 },
        }),
      node: () => consul.put('/v1/catalog/register', { Node: s, Address: '127.0.0.10' }),
      policy: () => consul.put(`/v1/acl/policy/${id.policy}`, { Name: s, Description: 'x' }),
      role: () => consul.delete(`/v1/acl/role/${id.role}`),
      token: () => consul.delete(`/v1/acl/token/${id.token}`),
      space: () => nomad.put(`/v1/namespace/${s}`, { Name: s, Description: 'x' }),
      pool: () => nomad.delete(`/v1/node/pool/${s}`),
      variable: () => nomad.put(`/v1/var/${s}`, { Items: { a: '2' } }),
      rules: () => nomad.put(`/v1/acl/policy/${s}`, { Name: s, Rules: 'node { policy = "write" }' }),
      group: () => nomad.delete(`/v1/acl/role/${id.group}`),
      key: () => nomad.delete(`/v1/acl/token/${id.key}`),
    }
    for (const [name, edit] of Object.entries(edits)) {
      await edit()
      await expect
        .poll(
          () =>
            inbox
              .about(s)
              .at(-1)
              ?.data.changes.map((change) => change.name) ?? [],
        )
        .toContain(name)
    }
    await app.succeed({ stack: s, drift: false })
  })

  test('for a job that is scaled or stopped, unless an autoscaler owns the count', async () => {
    const [s, auto] = [fresh(), fresh()]
    const scaling =
      'scaling {\n min = 0\n max = 3\n }\nconstraint {\n attribute = "${attr.kernel.name}"\n value = "none"\n }'
    await watched(s, { plain: idle(s), auto: idle(auto, { group: scaling }) })
    const scale = (id, Count) => nomad.post(`/v1/job/${id}/scale`, { Count, Target: { Group: 'main' } })
    await scale(auto, 2)
    await scale(s, 1)
    await told(s, 'drifted')
    expect(lastDiff(s)).toEqual([{ path: 'jobspec.TaskGroups.main.Count', from: '1', to: '0' }])
    await nomad.delete(`/v1/job/${s}`)
    await expect.poll(() => lastDiff(s)).toContainEqual({ path: 'jobspec.Stop', from: 'true', to: 'false' })

    const countAfter = async (parts) => {
      await app.apply(s, { auto: idle(auto, { group: scaling, ...parts }) })
      return (await nomad.get(`/v1/job/${auto}`)).TaskGroups[0].Count
    }
    expect([await countAfter({ script: 'sleep 9' }), await countAfter({ count: 1 })]).toEqual([2, 1])
    await app.destroy(s)
  })

  test('with a token that may not stream the events of all namespaces', async () => {
    const s = fresh()
    const inside = (name) => idle(s, { top: `namespace = "${name}"` })
    await watched(s, { a: inside(first), b: inside(second) }, { target: 'narrow' })
    await nomad.delete(`/v1/job/${s}?namespace=${second}&purge=true`)
    await told(s, 'drifted')
    expect(inbox.about(s)[0].data.changes).toMatchObject([{ op: 'create', name: 'b' }])
    await app.destroy(s)
  })
})

describe('the watch', () => {
  const base = fresh()
  const stacks = [0, 1, 2, 3].map((n) => `${base}-${n}`)
  const waiting = () => [toConsul, toNomad].map((relay) => relay.waiting().length)

  test('keeps one connection to each server, however many stacks and workers there are', async () => {
    for (const s of stacks)
      await watched(s, { k: keys({ [`${base}/${s}/a`]: '1' }), j: idle(s) }, { target: 'relayed' })
    await expect.poll(waiting).toEqual([1, 1])
    expect(toConsul.waiting()[0]).toContain(`GET /v1/kv/${base}/?`)
  })

  test('reports a break as unknown, and then finds what happened during it', async () => {
    const [a, b, c] = stacks
    for (const relay of [toConsul, toNomad]) relay.cut()
    for (const s of stacks) await told(s, 'unknown')
    expect(inbox.about(a)[0].data.cause).toContain('cannot be reached')
    await Promise.all([kv.set(`${base}/${a}/a`, 'x'), nomad.delete(`/v1/job/${b}`)])
    for (const relay of [toConsul, toNomad]) relay.mend()
    await Promise.all([told(a, 'unknown', 'drifted'), told(b, 'unknown', 'drifted'), told(c, 'unknown', 'in_sync')])
  })

  test('passes to another worker when its own is killed, with nothing missed and nothing told again', async () => {
    const [a, , c] = stacks
    await app.stopWorker()
    await expect.poll(waiting).toEqual([0, 0])
    const doomed = await app.spawnWorker()
    await expect.poll(waiting).toEqual([1, 1])
    await app.restartWorker()
    await expect.poll(waiting).toEqual([1, 1])
    await doomed.stop('SIGKILL')
    await kv.delete(`${base}/${c}/a`)
    await told(c, 'unknown', 'in_sync', 'drifted')
    expect(inbox.types(a)).toEqual(['unknown', 'drifted'])
  })

  test('ends with the last stack', async () => {
    for (const s of stacks) await app.destroy(s)
    await expect.poll(waiting).toEqual([0, 0])
  })
})
