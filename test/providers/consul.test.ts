import { describe, expect, test } from 'vitest'
import { keys, ops, prefix } from '../support/documents.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'

const app = await startStackhand()

describe('Keys', () => {
  test('are created, updated, repaired and deleted', async () => {
    const s = fresh()
    expect(ops(await app.apply(s, { k: keys({ [`${s}/a`]: '1', [`${s}/b`]: '2' }) }))).toEqual(['create k'])
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '2' })
    const untouched = await kv.entry(`${s}/a`)

    const wanted = { k: keys({ [`${s}/a`]: '1', [`${s}/c`]: '' }) }
    await app.apply(s, wanted)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', c: '' })
    expect(await kv.entry(`${s}/a`)).toEqual(untouched)

    await kv.set(`${s}/a`, 'edited')
    expect((await app.check(s)).changes).toEqual([
      {
        op: 'update',
        type: 'consul:index/keys:Keys',
        name: 'k',
        diff: [{ path: 'keys[0].value', object: `${s}/a`, from: 'edited', to: '1' }],
      },
    ])
    expect((await app.get(`/v1/stacks/${s}`)).drift.status).toBe('drifted')
    await kv.delete(`${s}/c`)
    await app.apply(s, wanted)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', c: '' })
    expect((await app.check(s)).changes).toEqual([])

    expect(ops(await app.destroy(s))).toEqual(['delete k'])
    expect(await kv.under(`${s}/`)).toEqual({})
  })

  test('their order is no change', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [`${s}/a`]: '1', [`${s}/b`]: '2' }) })
    expect((await app.apply(s, { k: keys({ [`${s}/b`]: '2', [`${s}/a`]: '1' }) })).changes).toEqual([])
  })

  test('a named key without a value is only read, and flags are written', async () => {
    const s = fresh()
    await kv.set(`${s}/theirs`, 'seen')
    const blocks = [
      { name: 'theirs', path: `${s}/theirs`, delete: true },
      { name: 'absent', path: `${s}/absent`, default: 'fallback' },
      { name: 'mine', path: `${s}/mine`, value: 'v', flags: 42, delete: true },
    ]
    const { outputs } = await app.apply(
      s,
      { k: { type: 'consul:Keys', properties: { keys: blocks } } },
      { outputs: { all: '${k.var}' } },
    )
    expect(outputs.all).toEqual({ theirs: 'seen', absent: 'fallback', mine: 'v' })
    expect((await kv.entry(`${s}/mine`)).Flags).toBe(42)
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({ theirs: 'seen' })
  })

  test('odd paths and values, many keys and a large value arrive as they are', async () => {
    const s = fresh()
    const many = Object.fromEntries(Array.from({ length: 150 }, (_, index) => [`n${index}`, String(index)]))
    const values = { 'a b?c=d&e#f%2F': '"\\\n\u0000', 'ünï/😀': 'ünï😀', large: 'x'.repeat(450_000), ...many }
    const resources = {
      k: keys(Object.fromEntries(Object.entries(values).map(([path, value]) => [`${s}/${path}`, value]))),
    }
    await app.apply(s, resources)
    expect(await kv.under(`${s}/`)).toEqual(values)
    expect((await app.apply(s, resources)).changes).toEqual([])
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({})
  })
})

describe('KeyPrefix', () => {
  test('owns everything under it', async () => {
    const s = fresh()
    await kv.set(`${s}-neighbour`, 'stays')
    await app.apply(s, { p: prefix(`${s}/`, { a: '1', empty: '' }) })
    await kv.set(`${s}/stray`, 'x')
    await kv.delete(`${s}/empty`)
    expect((await app.check(s)).changes[0].diff).toEqual([
      { path: 'subkeys.empty', to: '' },
      { path: 'subkeys.stray', from: 'x' },
    ])
    await app.apply(s, { p: prefix(`${s}/`, { a: '2', empty: '' }) })
    expect(await kv.under(`${s}/`)).toEqual({ a: '2', empty: '' })
    await app.destroy(s)
    expect(await kv.under(s)).toEqual({ '-neighbour': 'stays' })
  })

  test('adding to subkeyCollection keeps the rest, and a lost key is restored', async () => {
    const s = fresh()
    const collection = (...subkeyCollection) => ({
      p: { type: 'consul:KeyPrefix', properties: { pathPrefix: `${s}/`, subkeyCollection } },
    })
    await app.apply(s, collection({ path: 'a', value: '1' }))
    const both = collection({ path: 'a', value: '1' }, { path: 'b', value: '2', flags: 7 })
    await app.apply(s, both)
    await kv.delete(`${s}/a`)
    expect(ops(await app.check(s))).toEqual(['update p'])
    await app.apply(s, both)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '2' })
    expect((await kv.entry(`${s}/b`)).Flags).toBe(7)
  })

  test('narrowing and widening the prefix keeps the keys that both have', async () => {
    const s = fresh()
    await app.apply(s, { p: prefix(`${s}/`, { top: '1', 'eu/a': '2' }) })
    const kept = await kv.entry(`${s}/eu/a`)
    expect(ops(await app.apply(s, { p: prefix(`${s}/eu/`, { a: '2' }) }))).toEqual(['replace p'])
    expect(await kv.under(`${s}/`)).toEqual({ 'eu/a': '2' })
    await app.apply(s, { p: prefix(`${s}/`, { top: '3', 'eu/a': '2' }) })
    expect(await kv.under(`${s}/`)).toEqual({ top: '3', 'eu/a': '2' })
    expect(await kv.entry(`${s}/eu/a`)).toEqual(kept)
  })
})

describe('Node and Service', () => {
  const http = {
    checkId: 'web',
    name: 'Web',
    http: 'http://127.0.0.1:1/',
    interval: '60s',
    timeout: '1s',
    status: 'passing',
  }
  const both = (s, service = {}, node = {}) => ({
    host: { type: 'consul:Node', properties: { name: s, address: '127.0.0.10', meta: { rack: 'r7' }, ...node } },
    db: { type: 'consul:Service', properties: { name: 'db', node: '${host.name}', port: 5432, ...service } },
  })
  const catalog = (s) => consul.get(`/v1/catalog/node/${s}`)
  const checks = (s) => consul.get(`/v1/health/node/${s}`)

  test('a service changes without touching its node', async () => {
    const s = fresh()
    const headers = [{ name: 'X-A', values: ['1'] }]
    const tcp = { checkId: 'port', name: 'Port', tcp: '127.0.0.1:1', interval: '1m', timeout: '1s' }
    const first = both(s, { tags: ['a'], meta: { team: 'x' }, checks: [{ ...http, headers }, tcp] })
    expect((await app.apply(s, first, { outputs: { at: '${db.address}' } })).outputs).toEqual({ at: '127.0.0.10' })
    expect((await checks(s)).map(({ CheckID, Status }) => `${CheckID} ${Status}`)).toEqual([
      'port critical',
      'web passing',
    ])
    expect((await app.check(s)).changes).toEqual([])

    expect(ops(await app.apply(s, both(s, { port: 6000, weights: { passing: 3 }, checks: [http] })))).toEqual([
      'update db',
    ])
    const { Node, Services } = await catalog(s)
    expect([Node.Address, Node.Meta]).toEqual(['127.0.0.10', { rack: 'r7' }])
    expect(Services.db).toMatchObject({ Port: 6000, Weights: { Passing: 3, Warning: 1 } })
    expect((await checks(s)).map(({ CheckID }) => CheckID)).toEqual(['web'])
    expect((await app.check(s)).changes).toEqual([])

    await app.destroy(s)
    expect(await catalog(s)).toBeNull()
  })

  test("a node's new address keeps its services", async () => {
    const s = fresh()
    await app.apply(s, both(s))
    expect(ops(await app.apply(s, both(s, {}, { address: '127.0.0.11' })))).toEqual(['replace host'])
    const { Node, Services } = await catalog(s)
    expect([Node.Address, Object.keys(Services)]).toEqual(['127.0.0.11', ['db']])
  })

  test('what follows another resource is read again once that has changed', async () => {
    const s = fresh()
    const reader = {
      type: 'consul:Keys',
      properties: { keys: [{ name: 'v', path: `${s}/at` }] },
      options: { dependsOn: ['${copy}'] },
    }
    for (const address of ['127.0.0.10', '127.0.0.11']) {
      const resources = { ...both(s, {}, { address }), copy: keys({ [`${s}/at`]: '${db.address}' }), reader }
      expect((await app.apply(s, resources, { outputs: { read: '${reader.var.v}' } })).outputs).toEqual({
        read: address,
      })
      expect([await kv.get(`${s}/at`), (await app.check(s)).changes]).toEqual([address, []])
    }
  })

  test('a replaced service hands its check on, and a renamed node takes its services along', async () => {
    const s = fresh()
    await app.apply(s, both(s, { checks: [http] }))
    expect(ops(await app.apply(s, both(s, { serviceId: 'db2', checks: [http] })))).toEqual(['replace db'])
    expect((await checks(s)).map(({ ServiceID }) => ServiceID)).toEqual(['db2'])
    const moved = both(s, { serviceId: 'db2' }, { name: `${s}-b` })
    moved.host.options = { deleteBeforeReplace: true }
    expect(ops(await app.apply(s, moved))).toEqual(['replace db', 'replace host'])
    expect(await catalog(s)).toBeNull()
    expect(Object.keys((await catalog(`${s}-b`)).Services)).toEqual(['db2'])
  })

  test("others' services and checks are never lost", async () => {
    const s = fresh()
    await app.apply(s, both(s))
    const Check = { CheckID: 'web', Name: 'Theirs', ServiceID: 'theirs' }
    await consul.put('/v1/catalog/register', {
      Node: s,
      Address: '127.0.0.10',
      SkipNodeUpdate: true,
      Service: { Service: 'theirs' },
      Check,
    })
    expect(await app.fail({ stack: s, resources: both(s, { checks: [http] }) })).toMatchObject({
      code: 'already_exists',
      resource: 'db',
    })
    expect(await app.fail({ stack: s, action: 'destroy' })).toMatchObject({ code: 'in_use', resource: 'host' })
    expect(Object.keys((await catalog(s)).Services)).toEqual(['theirs'])
    expect((await checks(s))[0].Name).toBe('Theirs')
  })

  test('a missing node is an error, and a live member gets a warning', async () => {
    const s = fresh()
    const on = (node) => ({ db: { type: 'consul:Service', properties: { name: s, node } } })
    expect((await app.fail({ stack: s, resources: on(s) })).message).toContain(`node "${s}" does not exist`)
    const { notes, status, error } = await app.run({ stack: s, resources: on('sandbox') })
    expect(notes[0]).toContain('runs a Consul agent')
    // The agent removes the service within a minute, and so now and then before it is read back.
    expect(error?.code ?? status).toBeOneOf(['succeeded', 'verification_failed'])
  })
})

test('getKeys reads values, defaults, and what the same request has just written', async () => {
  const s = fresh()
  await kv.set(`${s}/there`, 'yes')
  const read = (path, more = {}, options?) => ({
    'fn::invoke': {
      function: 'consul:getKeys',
      arguments: { keys: [{ name: 'v', path, ...more }] },
      options,
      return: 'var',
    },
  })
  const variables = {
    a: read(`${s}/there`),
    b: read(`${s}/gone`, { default: 'no' }),
    c: read(`${s}/new`, {}, { dependsOn: ['${k}'] }),
  }
  const resources = { k: keys({ [`${s}/new`]: 'made' }), copy: keys({ [`${s}/copy`]: '${a.v} ${b.v} ${c.v}' }) }
  const planned = await app.plan(s, resources, { variables })
  expect(planned.changes[1].diff).toContainEqual({
    path: 'keys[0].value',
    object: `${s}/copy`,
    to: '(known after apply)',
  })
  await app.apply(s, resources, { variables })
  expect(await kv.get(`${s}/copy`)).toBe('yes no made')

  await kv.set(`${s}/there`, 'changed')
  expect((await app.check(s)).changes).toEqual([])
  expect(ops(await app.apply(s, resources, { variables }))).toEqual(['update copy'])

  const strict = { 'fn::consul:getKeys': { keys: [{ name: 'v', path: `${s}/gone` }], errorOnMissingKeys: true } }
  expect(await app.fail({ stack: s, action: 'plan', resources: {}, variables: { strict } })).toMatchObject({
    code: 'not_found',
    resource: 'strict',
  })
})

test("a node whose name is the start of another node's ID is not taken for that one", async () => {
  const [s, other, ID] = [fresh(), fresh(), crypto.randomUUID()]
  const name = ID.slice(0, 7)
  await consul.put('/v1/catalog/register', { ID, Node: other, Address: '192.0.2.1', Service: { Service: s } })
  const before = await consul.get(`/v1/catalog/node/${other}`)
  expect(await consul.get(`/v1/catalog/node/${name}`)).toEqual(before)

  const node = { type: 'consul:Node', properties: { name, address: '192.0.2.2' } }
  const service = { type: 'consul:Service', properties: { name: s, node: '${node.name}' } }
  const imported = { node: { ...node, options: { import: name } } }
  expect((await app.fail({ stack: s, resources: imported })).code).toBe('not_found')
  expect(ops(await app.apply(s, { node, service }))).toEqual(['create node', 'create service'])
  expect((await consul.get(`/v1/catalog/node/${name}`)).Node).toMatchObject({ Node: name, Address: '192.0.2.2' })
  await app.destroy(s)
  expect(await consul.get(`/v1/catalog/node/${name}`)).toEqual(before)
})
