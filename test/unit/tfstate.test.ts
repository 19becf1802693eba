import { describe, expect, test } from 'vitest'
import { SideFiles } from '../../cli/import/draft.ts'
import { convertToBuiltIn } from '../../cli/import/terraform/built-in.ts'
import { withEmbeddedReferences } from '../../cli/import/terraform/embedded.ts'
import { resourcesOf } from '../../cli/import/terraform/resources.ts'
import { select } from '../../cli/import/terraform/selection.ts'
import { parseState } from '../../cli/import/terraform/state.ts'
import { escapeText } from '../../core/input/embed-files.ts'
import { instance, stateOf } from '../support/tfstate.ts'

const converter = { convert: async (one) => convertToBuiltIn(one), credentials: [] }
const namespace = (name, more = {}, outer = {}) => instance(`nomad_namespace.${name}`, { id: name, name }, more, outer)

async function importOf(resources, choices = {}) {
  const { instances } = parseState(stateOf(...resources))
  const { taken, left } = await select(instances, converter, { secrets: 'skip', ...choices })
  const written = resourcesOf(instances, taken, new SideFiles('s'), choices.secrets ?? 'skip')
  return { written, left: Object.fromEntries([...left].map(([{ address }, reason]) => [address, reason])) }
}

test.each([
  ['', 'this is empty'],
  ['{ "version": 4, "resources": [{ "password": "hunter2"', 'not JSON, or is cut short'],
  ['[]', 'not a state'],
  ['{ "version": 3, "modules": [] }', 'has format 3'],
  ['{ "version": 3, "backend": {} }', 'only says where the state is kept'],
  ['{ "encrypted_data": "AAAA" }', 'is encrypted'],
  ['{ "format_version": "1.0" }', 'output of "show -json"'],
  [stateOf(namespace('a', {}, { name: 'a\n}' })), 'resources[0].name: is not a name that Terraform allows'],
  [stateOf(namespace('a', {}, { mode: 'Managed' })), 'resources[0].mode'],
  [stateOf(namespace('a', {}, { module: 'module.a }' })), "resources[0].module: is not a module's address"],
])('%j is refused with its cause', (text, cause) => expect(() => parseState(text)).toThrow(cause))

test('no instance of a resource is taken unless all are', async () => {
  const { written, left } = await importOf([
    namespace('a', { index_key: 0 }, { module: 'module.m["x"]' }),
    namespace('a', { index_key: 0, status: 'tainted' }, { module: 'module.m["y"]' }),
    namespace('b', { deposed: '00000001' }),
    instance('nomad_job.c', { id: 'c', jobspec: 'job "c" { meta { a = file("a") } }' }),
    instance('consul_acl_token_policy_attachment.d', { token_id: 'elsewhere', policy: 'p' }),
    namespace('e', { dependencies: ['nomad_namespace.b'] }),
  ])
  expect(written).toEqual({
    'nomad_namespace-e': {
      type: 'nomad:Namespace',
      properties: { name: 'e' },
      options: { import: 'e', protect: true },
    },
  })
  expect(left).toEqual({
    'module.m["x"].nomad_namespace.a[0]': expect.stringContaining('all instances or of none'),
    'module.m["y"].nomad_namespace.a[0]': expect.stringContaining('tainted'),
    'nomad_namespace.b': expect.stringContaining('has yet to delete'),
    'nomad_job.c': expect.stringContaining('reads other files'),
    'consul_acl_token_policy_attachment.d': 'its token or role is not taken',
  })
})

test("one import takes the resources of one of a provider's configurations", async () => {
  const both = [
    namespace('a'),
    namespace('b', {}, { provider: 'provider["registry.opentofu.org/hashicorp/nomad"].eu' }),
  ]
  expect(Object.keys((await importOf(both)).left)).toEqual(['nomad_namespace.b'])
  expect(Object.keys((await importOf(both, { alias: 'eu' })).left)).toEqual(['nomad_namespace.a'])
})

test.each([
  [{ provider: 'provider.nomad.eu' }, {}, 'eu'],
  [{ provider: 'module.a.provider.nomad.eu' }, {}, 'eu'],
  [
    { provider: undefined },
    { provider: 'provider["registry.opentofu.org/hashicorp/nomad"].region["eu"]' },
    'region["eu"]',
  ],
])('the alias is found in %j %j', async (outer, more, alias) => {
  const resources = [namespace('a', more, outer)]
  expect((await importOf(resources)).left).toEqual({ 'nomad_namespace.a': expect.stringContaining(alias) })
  expect((await importOf(resources, { alias })).left).toEqual({})
})

test('a generated secret stays secret where a state does not mark it', () => {
  const marked = { sensitive_attributes: [[{ type: 'get_attr', value: 'data_json' }]] }
  const { instances } = parseState(
    stateOf(
      instance('random_password.a', { result: 'tea-for-two' }),
      instance('consul_keys.b', { key: [{ path: 'dsn', value: 'user tea-for-two' }] }),
      instance('random_string.c', { result: 'milk-and-sugar' }),
      instance('vault_kv_secret_v2.d', { data_json: '{"a":"milk-and-sugar"}' }, marked),
      instance('random_id.gossip', { byte_length: 32, hex: 'c0ffee00' }),
      instance('random_id.suffix', { byte_length: 4, hex: 'decaf000' }),
    ),
  )
  expect(instances.slice(4).map(({ sensitive }) => sensitive)).toEqual([['c0ffee00'], []])
  expect(instances.slice(1, 3).map(({ sensitive }) => sensitive)).toEqual([['user tea-for-two'], ['milk-and-sugar']])
})

test('a generated secret stays secret in the spellings that Terraform gives it', () => {
  const spellings = ['{"a":"tea \\u0026 \\"milk\\"*"}', 'db://app:tea+%26+%22milk%22%2A', btoa('tea & "milk"*')]
  const { instances } = parseState(
    stateOf(
      instance('random_password.a', { result: 'tea & "milk"*' }),
      instance('consul_keys.b', { key: spellings.map((value) => ({ path: 'a', value })) }),
    ),
  )
  expect(instances[1].sensitive).toEqual(spellings)
})

describe('a generated value inside a longer text becomes a reference', () => {
  const references = new Map([
    ['tea&milk', '${p.result}'],
    ['line\nbreak', '${key.pem}'],
  ])
  const login = { 'fn::toJSON': { login: '${p.result}' } }

  test.each([
    ['db://app:tea&milk@${host}', 'db://app:${p.result}@$${host}'],
    ['{"login":"tea&milk"}', login],
    ['{"login":"tea\\u0026milk"}', { 'fn::join': ['\\u0026', { 'fn::split': ['&', login] }] }],
    ['{"$a":["line\\nbreak",1,""]}', { 'fn::toJSON': { $$a: ['${key.pem}', 1, ''] } }],
    ['{ "login": "tea&milk" }', '{ "login": "${p.result}" }'],
    ['{"fn::secret":"tea&milk"}', '{"fn::secret":"${p.result}"}'],
    ['{"tea&milk":"app"}', '{"${p.result}":"app"}'],
    ['{"login":"coffee"}', undefined],
  ])('in %s', (text, expression) => {
    expect(withEmbeddedReferences(text, { references, literal: escapeText, hidesLiterals: false })).toEqual(expression)
  })

  test('and the rest of a secret stays out of the document, numbers too', () => {
    const embedding = { references, literal: (_, path) => ({ file: path.join('.') }), hidesLiterals: true }
    expect(withEmbeddedReferences('{"login":"tea&milk","user":"app"}', embedding)).toEqual({
      'fn::toJSON': { login: '${p.result}', user: { file: 'user' } },
    })
    expect(withEmbeddedReferences('{"login":"tea&milk","pin":1234}', embedding)).toEqual({
      'fn::join': ['', [{ file: '0' }, '${p.result}', { file: '2' }]],
    })
  })
})

test('keys that look alike give different names', async () => {
  const keys = ['a.b', 'a/b', 'A b', 'ü', 'ö']
  const { written } = await importOf(keys.map((index_key) => namespace('n', { index_key })))
  expect(Object.keys(written)).toHaveLength(keys.length)
})

test('what Terraform hides, and what looks secret, follows --secrets', async () => {
  const hidden = [
    [
      { type: 'get_attr', value: 'subkeys' },
      { type: 'index', value: { value: 'a', type: 'string' } },
    ],
  ]
  const resources = [
    instance(
      'consul_key_prefix.p',
      { path_prefix: 'p/', subkeys: { a: 'tea', b: 'open' } },
      { sensitive_attributes: hidden },
    ),
    instance('consul_keys.k', { key: [{ path: 'db/password', value: 'milk' }] }),
  ]
  const valuesWith = async (secrets) => {
    const [prefix, keys] = Object.values((await importOf(resources, { secrets })).written)
    return [prefix.properties.subkeys, keys.properties.keys[0].value]
  }
  expect(Object.values((await importOf(resources)).left).sort()).toEqual([
    expect.stringContaining('in keys[0].value'),
    expect.stringContaining('in subkeys.a'),
  ])
  const inFile = { 'fn::secret': { 'fn::readFile': expect.stringMatching(/^secrets\/s\//) } }
  expect(await valuesWith('private')).toEqual([{ a: inFile, b: 'open' }, inFile])
  expect(await valuesWith('plain')).toEqual([{ a: { 'fn::secret': 'tea' }, b: 'open' }, 'milk'])
})

test("Terraform's blocks become our lists and maps", async () => {
  const check = {
    check_id: 'c',
    name: 'alive',
    http: 'http://web/',
    tcp: '',
    interval: '5s',
    timeout: '1s',
    method: 'GET',
  }
  const capability = [{ access_mode: 'single-node-writer', attachment_mode: 'file-system' }]
  const { written, left } = await importOf([
    instance('consul_service.s', {
      id: 's',
      name: 's',
      node: 'n',
      check: [{ ...check, header: [{ name: 'A', value: ['b'] }] }],
    }),
    instance('nomad_csi_volume_registration.v', {
      ...{ id: 'v', volume_id: 'v', name: 'v', namespace: 'shop', plugin_id: 'p', external_id: 'x' },
      ...{ capability, mount_options: [], deregister_on_destroy: false },
    }),
  ])
  expect(left).toEqual({})
  expect(Object.values(written)).toMatchObject([
    { properties: { checks: [{ checkId: 'c', headers: [{ name: 'A', values: ['b'] }] }] }, options: { import: 'n/s' } },
    {
      type: 'nomad:Volume',
      properties: { capabilities: [{ accessMode: 'single-node-writer' }], deregisterOnDestroy: false },
      options: { import: 'v@shop' },
    },
  ])
})
