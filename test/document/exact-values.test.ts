import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { startConsul } from '../../infra/sandbox/consul.ts'
import { parseBody } from '../../integrations/webhook/payload.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { keys, ops, prefix } from '../support/documents.ts'
import { consul, direct, fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, scratchFolder, startStackhand } from '../support/stackhand.ts'

const app = await startStackhand()
const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken })
const rawKey = (path, options = {}) =>
  fetch(`${consul.address}/v1/kv/${path}`, { headers: { 'x-consul-token': consul.token }, ...options })
const plainKeys = (blocks, options?) => ({ type: 'consul:Keys', properties: { keys: blocks }, options })

describe('bytes that are not text', () => {
  const gzip = gzipSync('hello')

  test('are refused wherever they would be mangled, and fn::toBase64 gives them exactly', async () => {
    const s = fresh()
    await rawKey(`${s}/src/blob`, { method: 'PUT', body: gzip })
    await kv.set(`${s}/src/text`, '\uFEFF\uFFFD 💀\r\n')
    const variables = { src: { 'fn::consul:getKeyPrefix': { pathPrefix: `${s}/src/` } } }
    const reader = plainKeys([{ name: 'blob', path: `${s}/src/blob` }])
    for (const [request, place] of [
      [{ resources: { copy: prefix(`${s}/dst/`, '${src.subkeys}') } }, 'properties.subkeys.blob'],
      [{ resources: { reader, copy: keys({ [`${s}/dst/a`]: 'x${reader.var.blob}' }) } }, 'keys[0].value'],
      [{ outputs: { all: '${src.subkeys}' } }, 'outputs.all.blob'],
      [{ outputs: { json: { 'fn::toJSON': '${src.subkeys}' } } }, 'fn::toJSON'],
    ]) {
      const { code, message } = await app.fail({ stack: fresh(), variables, ...request })
      expect([code, message]).toEqual(['invalid_document', expect.stringContaining(place)])
      expect(message).toContain('not UTF-8 text')
    }
    expect(await kv.under(`${s}/dst/`)).toEqual({})

    const copy = prefix(`${s}/dst/`, { text: '${src.subkeys.text}', blob: { 'fn::toBase64': '${src.subkeys.blob}' } })
    await app.apply(s, { copy }, { variables })
    expect(await kv.under(`${s}/dst/`)).toEqual({ text: '\uFEFF\uFFFD 💀\r\n', blob: gzip.toString('base64') })
    expect((await app.check(s)).changes).toEqual([])
  })

  test('are drift from the text that they would be mangled into', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [s]: '\uFFFD' }) })
    await rawKey(s, { method: 'PUT', body: Uint8Array.of(0xff) })
    expect((await app.check(s)).changes[0].diff).toMatchObject([{ from: '(1 bytes that are not text)', to: '\uFFFD' }])
    await app.apply(s, { k: keys({ [s]: '\uFFFD' }) })
    expect((await kv.entry(s)).Value).toBe(Buffer.from('\uFFFD').toString('base64'))
  })
})

describe('numbers of 64 bits', () => {
  const [FLAGS, NEIGHBOUR, MOST] = ['7594312703947911233', '7594312703947911234', '18446744073709551615']
  const flagsOf = async (path) => /"Flags": ?(\d+)/.exec(await (await rawKey(path)).text())[1]
  const request = (s, flags, options = '{}') =>
    `{ stack: ${s}, resources: { k: { type: "consul:Keys", options: ${options}, properties: { keys: [{ path: ${s}, value: v, flags: ${flags} }] } } } }`

  test("a key's flags are imported, compared and written with all their digits", async () => {
    const s = fresh()
    await rawKey(`${s}?flags=${FLAGS}`, { method: 'PUT', body: 'v' })
    expect((await app.succeed(request(s, FLAGS, `{ import: ${s} }`))).changes).toMatchObject([
      { op: 'import', diff: [] },
    ])
    await rawKey(`${s}?flags=${NEIGHBOUR}`, { method: 'PUT', body: 'v' })
    expect((await app.check(s)).changes[0].diff).toMatchObject([{ from: NEIGHBOUR, to: FLAGS }])
    await app.succeed(request(s, `"${MOST}"`))
    expect(await flagsOf(s)).toBe(MOST)
    for (const flags of ['18446744073709551616', '-1', '1.5', '1e19']) {
      expect((await app.refused(request(s, flags))).message, flags).toContain('keys[0].flags: must be')
    }
  })

  test('flags that are not declared survive a new value, and stackhand import writes them down', async () => {
    const [s, folder] = [fresh(), scratchFolder()]
    for (const name of ['a', 'b']) await rawKey(`${s}/${name}/key?flags=${FLAGS}`, { method: 'PUT', body: 'old' })
    await app.apply(s, { p: prefix(`${s}/a/`, { key: 'new' }, { import: `${s}/a/` }) })
    expect([await kv.get(`${s}/a/key`), await flagsOf(`${s}/a/key`)]).toEqual(['new', FLAGS])
    expect((await cli('import', folder, '--consul-prefix', `${s}/b`)).stdout).toContain('1 keys')
    expect((await cli('adopt', folder)).stdout).toContain('1 adopted,')
    expect(await flagsOf(`${s}/b/key`)).toBe(FLAGS)
  })

  test("fn::toJSON and a hook's payload keep them", async () => {
    const { outputs } = await app.succeed(
      `{ stack: ${fresh()}, action: plan, outputs: { json: { fn::toJSON: [${FLAGS}, 0.12345678901234567891] } } }`,
    )
    expect(outputs.json).toBe(`[${FLAGS},0.12345678901234567891]`)
    expect(parseBody(Buffer.from(`{"id":${FLAGS},"text":"${FLAGS}"}`))).toEqual({ id: BigInt(FLAGS), text: FLAGS })
  })
})

test('a key with a name and an empty value is written, not just read', async () => {
  const s = fresh()
  const named = (a, b) => ({
    k: plainKeys([
      { name: 'a', path: `${s}/a`, value: a, delete: true },
      { name: 'b', path: `${s}/b`, value: b, delete: true },
    ]),
  })
  await app.apply(s, named('full', undefined))
  expect(await kv.under(`${s}/`)).toEqual({ a: 'full' })
  await app.apply(s, named('', ''))
  expect(await kv.under(`${s}/`)).toEqual({ a: '', b: '' })
  await kv.delete(`${s}/b`)
  expect(ops(await app.check(s))).toEqual(['update k'])
  await app.destroy(s)
  expect(await kv.under(`${s}/`)).toEqual({})
})

test.each(['\u00a0', '\u200b', '\u2028', '\ue000'])(
  'a key with %j is refused at intake, as it is by Consul',
  async (odd) => {
    const path = `${fresh()}/a${odd}b`
    await expect(consul.get(`/v1/kv/${encodeURI(path)}`)).rejects.toThrow('400')
    const { message } = await app.refused({ stack: fresh(), resources: { k: keys({ [path]: '1' }) } })
    expect(message).toContain('invisible character')
  },
)

test('a key with a leading or trailing space is refused at intake', async () => {
  for (const k of [keys({ ' a': '' }), keys({ 'a ': '' }), prefix(' a/', {}), prefix('a/', { 'b ': '' })]) {
    expect((await app.refused({ stack: fresh(), resources: { k } })).message).toContain('leading or trailing space')
  }
  await app.plan(fresh(), { k: prefix(`${fresh()}/`, { ' b / c': '' }) })
})

test('a stack whose revision has what is refused now says what to correct, and can be destroyed', async () => {
  const s = fresh()
  await app.apply(s, { k: keys({ [s]: '1' }) })
  const { db, stacks } = app.store
  const record = await stacks.get(s)
  const [revision, key] = [await stacks.revision(record), KEYS.revisions(record.id)]
  revision.document.resources.k.options = { ignoreChanges: ['keys[*].Value'] }
  await db.redis.hset(key, '1', db.seal(revision, key))
  const { message } = await app.fail({ stack: s, action: 'check' })
  expect(message).toMatch(/revision 1 .*ignoreChanges\[0\].*did you mean "value".*correct its document/)
  await app.destroy(s)
  expect(await kv.get(s)).toBeUndefined()
})

describe('paths in options', () => {
  const KINDS = {
    keys: ['consul:Keys', { keys: [{ path: 'a', value: 'b' }] }],
    prefix: ['consul:KeyPrefix', { pathPrefix: 'a/' }],
    job: ['nomad:Job', { jobspec: 'job "a" {}' }],
    policy: ['nomad:AclPolicy', { rulesHcl: 'node {}' }],
    service: ['consul:Service', { node: 'a', tags: ['a'] }],
  }
  test.each([
    ['keys', 'ignoreChanges', 'keys[*].Value', 'did you mean "value"?'],
    ['keys', 'ignoreChanges', 'keys.0.value', 'keys is a list'],
    ['keys', 'ignoreChanges', 'keys[1].value', 'keys[1] is not among the properties'],
    ['keys', 'ignoreChanges', '*.value', 'no property of the resource has value'],
    ['keys', 'replaceOnChanges', 'keys[0].vaule', 'did you mean "value"?'],
    ['keys', 'additionalSecretOutputs', 'keys[*].Value', 'did you mean "value"?'],
    ['keys', 'additionalSecretOutputs', 'var[', 'must be a property path'],
    ['prefix', 'ignoreChanges', 'subkeys.app.conf', 'write a key that holds a dot as'],
    ['prefix', 'ignoreChanges', 'subkeys[0]', 'subkeys is not a list'],
    ['job', 'ignoreChanges', 'jobspec.TaskGroups.main.Count', 'set preserveCounts'],
    ['job', 'replaceOnChanges', 'jobspec.type', 'did you mean "Type"?'],
    ['policy', 'ignoreChanges', 'jobAcl.jobId', 'jobAcl is not among the properties'],
    ['service', 'ignoreChanges', 'tags[0]', 'have no order'],
  ])('%s: %s of %s is refused', async (kind, option, path, advice) => {
    const [type, properties] = KINDS[kind]
    const { message } = await app.refused({
      stack: fresh(),
      resources: { r: { type, properties, options: { [option]: [path] } } },
    })
    expect(message).toContain(`options.${option}[0]: `)
    expect(message).toContain(advice)
  })

  test('additionalSecretOutputs hides what lies deeper, in inputs and in outputs', async () => {
    const s = fresh()
    await kv.set(`${s}/theirs`, 'read-in-secret')
    const record = await app.apply(
      s,
      {
        p: prefix(
          `${s}/p/`,
          { hidden: 'written-in-secret', open: 'shown' },
          { additionalSecretOutputs: ['subkeys.hidden'] },
        ),
        k: plainKeys([{ name: 'it', path: `${s}/theirs` }], { additionalSecretOutputs: ['var.it'] }),
      },
      { outputs: { subkeys: '${p.subkeys}', read: '${k.var.it}' } },
    )
    expect(record.outputs).toEqual({ subkeys: { hidden: '[secret]', open: 'shown' }, read: '[secret]' })
    expect(JSON.stringify(record) + app.state(s)).not.toContain('in-secret')
    expect(await kv.get(`${s}/p/hidden`)).toBe('written-in-secret')
  })
})

test("Consul's built-in token and policy go back to their initial settings", async () => {
  // A Consul of its own, since the anonymous token's rights would reach other tests.
  const server = await startConsul(scratchFolder(), { token: consul.token })
  afterFile(server.stop)
  const api = direct({ address: server.address, token: consul.token }, 'x-consul-token')
  const own = await startStackhand({ targets: { test: { consul: { address: api.address, token: api.token } } } })
  const [token, policy] = ['00000000-0000-0000-0000-000000000002', '00000000-0000-0000-0000-000000000001']
  const settings = async () =>
    [await api.get(`/v1/acl/token/${token}`), await api.get(`/v1/acl/policy/${policy}`)].map(
      ({ ModifyIndex: _, Hash: __, ...rest }) => rest,
    )
  const initial = await settings()
  await own.apply('built-in', {
    dns: { type: 'consul:AclPolicy', properties: { rules: 'node_prefix "" { policy = "read" }' } },
    anonymous: {
      type: 'consul:AclToken',
      properties: { description: 'for DNS', policies: ['${dns.id}'], serviceIdentities: [{ serviceName: 'web' }] },
      options: { import: token },
    },
    management: {
      type: 'consul:AclPolicy',
      properties: { name: 'root', description: 'ours', rules: initial[1].Rules },
      options: { import: policy },
    },
  })
  expect(await settings()).toMatchObject([{ Description: 'for DNS', Policies: [{}] }, { Name: 'root' }])
  await own.destroy('built-in')
  expect(await settings()).toEqual(initial)
})

test("Nomad's built-in node pool can be imported, and outlives its stack", async () => {
  const [s, initial] = [fresh(), await nomad.get('/v1/node/pool/default')]
  const pool = {
    type: 'nomad:NodePool',
    properties: { description: initial.Description },
    options: { import: 'default' },
  }
  await app.apply(s, { pool })
  await app.destroy(s)
  expect(await nomad.get('/v1/node/pool/default')).toEqual(initial)
})

test('a duration that the server spells as a fraction is no drift', async () => {
  const s = fresh()
  await consul.put('/v1/catalog/register', { Node: s, Address: '127.0.0.9' })
  const checks = [{ checkId: 'alive', name: 'Alive', interval: '1100ms', timeout: '1005ms' }]
  await app.apply(s, { web: { type: 'consul:Service', properties: { name: s, node: s, checks } } })
  expect((await consul.get(`/v1/health/node/${s}`))[0].Definition).toMatchObject({
    Interval: '1.1s',
    Timeout: '1.005s',
  })
  expect((await app.check(s)).changes).toEqual([])
})

test('each reference counts once against limits.interpolation, however often a run evaluates it', async () => {
  const small = await startStackhand({ limits: { interpolation: 32_000 } })
  const s = fresh()
  await kv.set(`${s}/large`, 'x'.repeat(20_000))
  const variables = { read: { 'fn::consul:getKeys': { keys: [{ name: 'it', path: `${s}/large` }] } } }
  const outputs = { once: '${read.var.it}' }
  const record = await small.apply(s, { k: keys({ [`${s}/a`]: '1' }) }, { variables, outputs })
  expect(record.outputs.once).toHaveLength(20_000)
  const twice = {
    stack: s,
    resources: { k: keys({ [`${s}/a`]: '2' }) },
    variables,
    outputs: { ...outputs, twice: outputs.once },
  }
  expect((await small.fail(twice)).message).toContain('limits.interpolation')
  expect(await kv.get(`${s}/a`)).toBe('1')
})

describe('a Pulumi program as it is', () => {
  test('may have only outputs, unless that would delete something', async () => {
    const s = fresh()
    const program = { stack: s, name: 'shop', runtime: 'yaml', outputs: { greeting: 'hello' } }
    expect((await app.succeed(program)).outputs).toEqual({ greeting: 'hello' })
    await app.submit({ stack: s, resources: { k: keys({ [s]: 'stays' }) } })
    // Intake refuses it if the stack has its key by then, and otherwise the worker does.
    const { body } = await app.call('POST', '/v1/requests', program, { prefer: 'wait=170' })
    expect(body.error.message).toContain('resources: is required')
    expect(await app.refused(program)).toMatchObject({ message: expect.stringContaining('resources: is required') })
    expect(await kv.get(s)).toBe('stays')
  })

  test('may have a config, but none for a provider', async () => {
    const tags = { 'pulumi:tags': { value: { 'pulumi:template': 'yaml' } } }
    for (const config of [{}, tags]) await app.plan(fresh(), {}, { config })
    const refusal = await app.refused({ stack: fresh(), resources: {}, config: { ...tags, 'nomad:address': 'x' } })
    expect(refusal.message).toContain('config.nomad:address: is refused')
  })
})

test('adopt takes objects that refer to others that the same file imports', async () => {
  const [s, folder] = [fresh(), scratchFolder()]
  const policy = await consul.put('/v1/acl/policy', { Name: s, Rules: '' })
  const role = await consul.put('/v1/acl/role', { Name: s, Policies: [{ ID: policy.ID }] })
  const token = await consul.put('/v1/acl/token', { Roles: [{ ID: role.ID }] })
  await nomad.put(`/v1/var/${s}`, { Items: { accessor: token.AccessorID, secret: token.SecretID } })
  const imported = (type, id, properties) => ({ type, properties, options: { import: id } })
  const secret = { 'fn::consul:getAclTokenSecretId': { accessorId: '${token.id}' } }
  const resources = {
    pol: imported('consul:AclPolicy', policy.ID, { name: s, rules: '' }),
    role: imported('consul:AclRole', role.ID, { name: s, policies: ['${pol.id}'] }),
    token: imported('consul:AclToken', token.AccessorID, { roles: ['${role.id}'] }),
    handed: imported('nomad:Variable', s, {
      path: s,
      items: { accessor: '${token.accessorId}', secret: '${secret.secretId}' },
    }),
  }
  writeFileSync(join(folder, 'acl.yaml'), JSON.stringify({ stack: s, variables: { secret }, resources }))
  expect(await cli('adopt', folder)).toMatchObject({ code: 0, stdout: expect.stringContaining('1 adopted,') })
  expect(await consul.get(`/v1/acl/role/${role.ID}`)).toEqual(role)
  expect((await app.check(s)).changes).toEqual([])
})
