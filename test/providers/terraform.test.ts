import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Ajv from 'ajv'
import { describe, expect, test } from 'vitest'
import { shapeOf } from '../../core/input/shape.ts'
import { requestJsonSchema } from '../../stacks/document/json-schema.ts'
import { COVERED, KNOWN_RULES } from '../../stacks/terraform/known-rules.ts'
import { attributesIn } from '../../stacks/terraform/pattern.ts'
import { registryFor } from '../../stacks/terraform/provider.ts'
import { connectAgent } from '../support/agent.ts'
import { keys, ops } from '../support/documents.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'
import { ownVault, pluginTarget, providersNamed } from '../support/terraform.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'consul', 'random', 'tls')])
providers.vault.identities = {
  vault_identity_oidc_assignment: 'identity/oidc/assignment/{name}',
  vault_identity_oidc_provider: 'wrong/{name}',
}
const app = await startStackhand({
  providers,
  targets: { test: pluginTarget(vault), bare: target() },
  roles: {
    writer: {
      stacks: ['*'],
      permissions: ['plan', 'apply', 'read', 'resources'],
      types: ['vault_policy', 'vault_identity_oidc_scope'],
    },
  },
  policy: [
    {
      name: 'sudo',
      when: 'resources.exists(r, r.type == "vault_policy" && r.properties.policy.contains("sudo"))',
      approvals: {},
    },
  ],
})
const on = { target: 'test' }
const invoke = (name, given, field) => ({ 'fn::invoke': { function: name, arguments: given, return: field } })
const resource = (type, properties, options?) => ({ type, properties, options })

const rules = (capability) => `path "secret/data/shop/*" { capabilities = ["${capability}"] }`
const policy = (name, capability = 'read', options?) => ({
  type: 'vault_policy',
  properties: { name, policy: rules(capability) },
  options,
})
const livePolicy = async (name) => (await vault.get(`sys/policies/acl/${name}`))?.policy

describe.concurrent('a Terraform provider', () => {
  test('has its types found by an agent', async () => {
    const { call } = await connectAgent(app.url, app.adminToken)
    expect(await call('find_types', { query: 'vault policy' })).toMatch(/^vault_policy \(resource\)/m)
    expect(await call('find_types', { query: 'vault_policy' })).toMatch(/^ {2}policy \(string, required/m)
  })

  test('creates, updates, repairs and deletes an object', async () => {
    const s = fresh()
    const made = await app.apply(s, { p: policy(s) }, { ...on, outputs: { name: '${p.name}', id: '${p.id}' } })
    expect(made).toMatchObject({ changes: [{ op: 'create', type: 'vault_policy' }], outputs: { name: s, id: s } })
    expect(await livePolicy(s)).toBe(rules('read'))
    expect(ops(await app.plan(s, { p: policy(s) }))).toEqual([])

    const { changes } = await app.apply(s, { p: policy(s, 'list') })
    expect(changes).toMatchObject([
      { op: 'update', diff: [{ path: 'policy', from: rules('read'), to: rules('list') }] },
    ])
    expect(await livePolicy(s)).toBe(rules('list'))

    await vault.delete(`sys/policies/acl/${s}`)
    expect(ops(await app.check(s))).toEqual(['create p'])
    expect((await app.call('POST', `/v1/stacks/${s}/repair`, {}, { prefer: 'wait=100' })).body.status).toBe('succeeded')
    expect(await livePolicy(s)).toBe(rules('list'))

    await app.destroy(s)
    expect(await livePolicy(s)).toBeUndefined()
  })

  test("never overwrites someone else's object, and lets only one stack import it", async () => {
    const [s, other] = [fresh(), fresh()]
    await vault.put(`sys/policies/acl/${s}`, { policy: rules('list') })
    const refusal = await app.fail({ ...on, stack: s, resources: { p: policy(s) } })
    expect(refusal).toMatchObject({ code: 'already_exists', message: expect.stringContaining(`import: "${s}"`) })
    expect(await livePolicy(s)).toBe(rules('list'))

    expect(ops(await app.apply(s, { p: policy(s, 'read', { import: s }) }, on))).toEqual(['import p'])
    expect(await livePolicy(s)).toBe(rules('read'))
    const shouted = { p: policy(s.toUpperCase(), 'read', { import: s.toUpperCase() }) }
    expect((await app.fail({ ...on, stack: other, resources: shouted })).code).toBe('claimed')

    await app.succeed({ stack: s, action: 'release' })
    expect(await livePolicy(s)).toBe(rules('read'))
    const { changes } = await app.apply(other, { p: policy(s, 'read', { import: s }) }, on)
    expect(changes).toMatchObject([{ op: 'import', diff: [] }])
  })

  test('mixes with built-in resources and data sources, and keeps its secrets', async () => {
    const s = fresh()
    const stack = (description, ttl = 60) => ({
      password: resource('random_password', { length: 24, special: false }),
      key: resource('tls_private_key', { algorithm: 'ED25519' }),
      cert: resource('tls_self_signed_cert', {
        private_key_pem: '${key.private_key_pem}',
        validity_period_hours: 1,
        allowed_uses: ['server_auth'],
        subject: { common_name: s, organization: { 'fn::secret': 'hidden-organization' } },
      }),
      secret: resource('vault_kv_secret_v2', {
        mount: 'secret',
        name: s,
        data_json: { 'fn::toJSON': { password: '${password.result}' } },
      }),
      read: resource('vault_policy', {
        name: s,
        policy: invoke('vault_policy_document', { rule: { path: `secret/data/${s}`, capabilities: ['read'] } }, 'hcl'),
      }),
      auth: resource('vault_auth_backend', { type: 'approle', path: s, description }, { protect: false }),
      role: resource('vault_approle_auth_backend_role', {
        backend: '${auth.path}',
        role_name: 'web',
        token_policies: ['${read.name}'],
        token_ttl: ttl,
      }),
      defaults: resource('consul_config_entry', {
        kind: 'service-defaults',
        name: s,
        config_json: '{"Protocol":"http"}',
      }),
      allow: resource('consul_intention', { source_name: 'web', destination_name: s, action: 'allow' }),
      settings: keys({ [`${s}/role`]: '${role.role_id}', [`${s}/accessor`]: '${auth.accessor}' }),
    })
    const outputs = { password: '${password.result}', cert: '${cert.cert_pem}' }
    const made = await app.apply(s, stack('first'), { ...on, outputs })
    const { password } = (await vault.get(`secret/data/${s}`)).data
    expect(password).toHaveLength(24)
    expect(made.outputs).toEqual({ password: '[secret]', cert: expect.stringContaining('BEGIN CERTIFICATE') })
    expect((await app.get(`/v1/stacks/${s}/outputs?reveal=true`)).password).toBe(password)
    expect(await kv.get(`${s}/role`)).toBe((await vault.get(`auth/${s}/role/web/role-id`)).role_id)
    expect(await livePolicy(s)).toContain(`secret/data/${s}`)
    expect((await consul.get(`/v1/config/service-defaults/${s}`)).Protocol).toBe('http')
    const intentions = async () =>
      (await consul.get('/v1/connect/intentions')).filter(({ DestinationName }) => DestinationName === s)
    expect(await intentions()).toMatchObject([{ SourceName: 'web', Action: 'allow' }])

    const state = app.state(s)
    expect(ops(await app.apply(s, stack('first'), { outputs }))).toEqual([])
    expect(app.state(s)).toBe(state)
    await vault.put(`secret/data/${s}`, { data: { password: 'set-by-hand' } })
    const drifted = await app.check(s)
    expect(drifted.changes).toMatchObject([{ name: 'secret', diff: [{ path: 'data_json', from: '[secret]' }] }])
    await vault.put(`secret/data/${s}`, { data: { password } })
    // The provider's plan says that the accessor stays, so what uses it is left alone.
    expect(ops(await app.plan(s, stack('second'), { outputs }))).toEqual(['update auth'])

    const other = await app.apply(
      s,
      { ...stack('first', 120), password: resource('random_password', { length: 25, special: false }) },
      { outputs },
    )
    expect(ops(other)).toEqual(['replace password', 'update role', 'update secret'])
    const next = (await vault.get(`secret/data/${s}`)).data.password
    expect(next).toHaveLength(25)
    const back = await app.succeed({ stack: s, action: 'rollback' })
    expect((await vault.get(`auth/${s}/role/web`)).token_ttl).toBe(60)

    const compared = await app.get(`/v1/stacks/${s}/revisions`)
    const shown = JSON.stringify([
      made,
      drifted,
      other,
      back,
      compared,
      app.logs,
      state,
      app.state(s),
      await app.destroy(s),
    ])
    expect(
      [password, next, 'set-by-hand', 'PRIVATE KEY', 'hidden-organization', vault.token].filter((text) =>
        shown.includes(text),
      ),
    ).toEqual([])
    expect([await vault.get(`auth/${s}/role/web`), await livePolicy(s), await intentions()]).toEqual([
      undefined,
      undefined,
      [],
    ])
  })

  test('hides write-only attributes and outputs that are declared secret, and reads with get', async () => {
    const s = fresh()
    const resources = {
      text: resource('random_string', { length: 20, special: false }, { additionalSecretOutputs: ['result'] }),
      secret: resource('vault_kv_secret_v2', {
        mount: 'secret',
        name: s,
        data_json_wo: '{"a":"write-only"}',
        data_json_wo_version: 1,
      }),
      usual: { type: 'vault_policy', get: { id: 'default' } },
    }
    const outputs = { text: '${text.result}', id: '${text.id}', rules: '${usual.policy}' }
    const made = await app.apply(s, resources, { ...on, outputs })
    expect(made.outputs).toEqual({ text: '[secret]', id: '[secret]', rules: await livePolicy('default') })
    expect((await vault.get(`secret/data/${s}`)).data).toEqual({ a: 'write-only' })
    expect(ops(await app.plan(s, resources, { outputs }))).toEqual([])
    const { text } = await app.get(`/v1/stacks/${s}/outputs?reveal=true`)
    expect(JSON.stringify([made, await app.get(`/v1/stacks/${s}`), app.state(s)])).not.toMatch(
      new RegExp(`${text}|write-only`),
    )
  })

  test('finds a name that is taken where the server picks the ID, and imports by that ID', async () => {
    const s = fresh()
    const { id } = await vault.put('identity/entity', { name: s, policies: ['theirs'] })
    const entity = (options?) => ({ e: resource('vault_identity_entity', { name: s, policies: ['ours'] }, options) })
    expect(await app.fail({ ...on, stack: s, resources: entity() })).toMatchObject({
      code: 'already_exists',
      message: expect.stringContaining(id),
    })
    expect((await vault.get(`identity/entity/id/${id}`)).policies).toEqual(['theirs'])
    const number = resource('random_integer', { min: 1, max: 50 }, { import: '15,1,50' })
    const taken = await app.apply(
      s,
      { ...entity({ import: id }), number },
      { ...on, outputs: { e: '${e.id}', n: '${number.id}' } },
    )
    expect([ops(taken), taken.outputs]).toEqual([['import e', 'import number'], { e: id, n: '15' }])
    expect((await vault.get(`identity/entity/id/${id}`)).policies).toEqual(['ours'])
    expect(ops(await app.plan(s, { ...entity({ import: id }), number }))).toEqual([])
  })

  test("keeps a mount's contents when it is renamed, and does not delete another stack's with it", async () => {
    const [s, tenant] = [fresh(), fresh()]
    const mount = (path) => ({ m: resource('vault_mount', { path, type: 'transit' }, { protect: false }) })
    await app.apply(s, mount(`${s}-old`), on)
    await vault.put(`${s}-old/keys/by-hand`)
    await app.apply(s, mount(s))
    expect([await vault.list(`${s}/keys`), await vault.list(`${s}-old/keys`)]).toEqual([['by-hand'], []])

    await app.apply(tenant, { k: resource('vault_transit_secret_backend_key', { backend: s, name: 'theirs' }) }, on)
    expect(await app.fail({ stack: s, action: 'destroy' })).toMatchObject({
      code: 'claimed',
      message: expect.stringContaining(tenant),
    })
    expect((await app.fail({ stack: s, resources: mount(`${s}-new`) })).code).toBe('claimed')
    expect(await vault.list(`${s}/keys`)).toEqual(['by-hand', 'theirs'])
  })

  test('protects a mount by default, and says in the plan that its contents go with it', async () => {
    const s = fresh()
    const mount = (type, options?) => ({ m: resource('vault_mount', { path: s, type }, options) })
    await app.apply(s, mount('transit'), on)
    await vault.put(`${s}/keys/by-hand`)
    expect((await app.fail({ stack: s, action: 'destroy' })).code).toBe('protected')
    expect((await app.fail({ stack: s, resources: mount('kv') })).code).toBe('protected')
    expect(await vault.list(`${s}/keys`)).toEqual(['by-hand'])

    const warningsOf = async (resources) =>
      (await app.plan(s, resources)).changes[0].diff.filter(({ path }) => path === '(warning)')
    await app.apply(s, mount('transit', { protect: false }))
    const warning = [{ path: '(warning)', to: expect.stringContaining('deletes all its secrets') }]
    expect([await warningsOf({}), await warningsOf(mount('kv', { protect: false }))]).toEqual([warning, warning])
    await app.apply(s, mount('transit', { protect: false, retainOnDelete: true }))
    expect(await warningsOf({})).toEqual([])
  })

  test('fails a change that the provider does not carry out, even where it reads nothing back', async () => {
    const s = fresh()
    await vault.put(`sys/auth/${s}`, { type: 'cert' })
    const role = (allowed_common_names) => ({
      key: resource('tls_private_key', { algorithm: 'ED25519' }),
      ca: resource('tls_self_signed_cert', {
        private_key_pem: '${key.private_key_pem}',
        validity_period_hours: 1,
        allowed_uses: ['client_auth'],
      }),
      r: resource('vault_cert_auth_backend_role', {
        backend: s,
        name: 'r',
        certificate: '${ca.cert_pem}',
        allowed_common_names,
      }),
    })
    const allowed = async () => (await vault.get(`auth/${s}/certs/r`)).allowed_common_names
    await app.apply(s, role(['web']), on)
    expect(await app.fail({ stack: s, resources: role([]) })).toMatchObject({
      code: 'verification_failed',
      message: expect.stringContaining('allowed_common_names'),
    })
    expect(await allowed()).toEqual(['web'])
    expect((await app.fail({ stack: s, resources: role([]), replace: ['r'] })).message).toContain('cannot be replaced')
    await app.apply(s, { ...role([]), r: undefined })
    await app.apply(s, role([]))
    expect((await allowed()) ?? []).toEqual([])
  })

  test("takes no other spelling of an object's name for another object", async () => {
    const s = fresh()
    await app.apply(s, { p: policy(s) }, on)
    const failureOf = (more, id) =>
      app.fail({
        ...on,
        stack: fresh(),
        resources: { p: resource('vault_policy', { name: s, policy: rules('list'), ...more }, { import: id }) },
      })
    expect((await failureOf({ name: `${s} ` }, `${s} `)).code).toBe('claimed')
    expect((await failureOf({ namespace: 'root' }, s)).code).toBe('claimed')
    expect((await failureOf({ namespace: 'team' }, s)).message).toContain('has no namespaces')
    expect(await livePolicy(s)).toBe(rules('read'))
  })

  test('tells apart objects to which the provider gives one ID, and sees an unclassified one in its mount', async () => {
    const [s, tenant] = [fresh(), fresh()]
    const grant = (name) =>
      resource('vault_identity_group_policies', { group_id: '${group.id}', policies: [name], exclusive: false })
    const ca = { backend: '${m.path}', type: 'internal', common_name: 'root', key_type: 'ec', key_bits: 256 }
    const resources = {
      group: resource('vault_identity_group', { name: s, external_policies: true }),
      a: grant('a'),
      b: { ...grant('b'), options: { dependsOn: ['${a}'] } },
      m: resource('vault_mount', { path: s, type: 'pki' }, { protect: false }),
      old: resource('vault_pki_secret_backend_root_cert', ca),
      next: resource('vault_pki_secret_backend_root_cert', ca, { dependsOn: ['${old}'] }),
    }
    await app.apply(s, resources, on)
    expect((await vault.get(`identity/group/name/${s}`)).policies.sort()).toEqual(['a', 'b'])
    expect((await app.fail({ stack: s, resources, replace: ['old'] })).message).toContain('cannot be replaced')
    await app.apply(tenant, { c: resource('vault_pki_secret_backend_crl_config', { backend: s, expiry: '48h' }) }, on)
    expect(await app.fail({ stack: s, action: 'destroy' })).toMatchObject({
      code: 'claimed',
      message: expect.stringContaining(tenant),
    })
    expect(await vault.list(`${s}/issuers`)).toHaveLength(2)
    await app.succeed({ stack: s, action: 'release' })
  })

  test("makes a Vault token with the policies that are asked for, or else with its role's", async () => {
    const s = fresh()
    await vault.put(`auth/token/roles/${s}`, { allowed_policies: ['by-role'] })
    const tokens = (policies) => ({
      only: resource('vault_token', { policies }),
      among: resource('vault_token', { policies: ['Shop', 'default'] }),
      unsaid: resource('vault_token', { policies: ['shop'] }),
      inherited: resource('vault_token', { role_name: s }),
    })
    const policiesOf = async ({ id: accessor }) =>
      (await vault.put('auth/token/lookup-accessor', { accessor })).policies
    await app.apply(s, tokens(['default']), on)
    const { resources } = await app.get(`/v1/stacks/${s}`)
    const live = await Promise.all(resources.map(async (one) => [one.name, await policiesOf(one)]))
    expect(Object.fromEntries(live)).toEqual({
      only: ['default'],
      among: ['default', 'shop'],
      unsaid: ['default', 'shop'],
      inherited: ['by-role', 'default'],
    })
    expect(ops(await app.check(s))).toEqual([])
    expect(ops(await app.plan(s, tokens(['shop'])))).toEqual(['replace only'])
    expect(ops(await app.plan(s, tokens(undefined)))).toEqual(['replace only'])
  })

  test.for([
    [{ policies: ['shop', 'Default'], no_default_policy: true }, 'no_default_policy would take away'],
    [{ policies: ['shop', '${picked.result[0]}'], no_default_policy: true }, 'no_default_policy would take away'],
    [{ policies: ['root', 'default'] }, 'would drop all others'],
    [{ policies: ['shop', ' '] }, 'blank name'],
  ])('makes no Vault token that would lack a policy that it lists: %j', async ([properties, cause]) => {
    const s = fresh()
    const picked = resource('random_shuffle', { input: ['default'] })
    const record = await app.run({
      ...on,
      stack: s,
      resources: { picked, t: resource('vault_token', { ...properties, display_name: s }) },
    })
    expect(record.error).toMatchObject({ code: 'invalid_document', message: expect.stringContaining(cause) })
    const accessors = await vault.list('auth/token/accessors')
    // Another test may have revoked one since.
    const tokens = await Promise.all(
      accessors.map((accessor) => vault.put('auth/token/lookup-accessor', { accessor }).catch(() => ({}))),
    )
    expect(tokens.map(({ display_name }) => display_name)).not.toContain(`token-${s}`)
  })

  test('hides the secrets that a schema does not mark', async () => {
    const { changes } = await app.plan(
      fresh(),
      {
        ca: resource('consul_certificate_authority', { connect_provider: 'consul', config_json: '{"a":"hunter2"}' }),
        db: resource('vault_database_secret_backend_connection', {
          backend: 'database',
          name: 'main',
          data: { password: 'hunter2' },
          postgresql: { connection_url: 'postgres://vault:hunter2@localhost/main' },
        }),
      },
      on,
    )
    expect([changes.length, JSON.stringify(changes).includes('hunter2')]).toEqual([2, false])
  })

  test('is held to roles, policy and approval, and warns of a type that is not classified', async () => {
    const [s, writer] = [fresh(), await app.as('writer', 'writer')]
    const scope = { o: resource('vault_identity_oidc_scope', { name: s }) }
    const refusalOf = async (resources) => (await writer.refused({ ...on, stack: s, resources })).message
    expect(await refusalOf({ t: resource('vault_token', {}) })).toContain('for the type "vault_token"')
    expect(await refusalOf(scope)).toContain('the permission "import"')
    const { changes } = await app.plan(s, scope, on)
    expect(changes[0].diff).toContainEqual({ path: '(warning)', to: expect.stringContaining('may overwrite') })

    const waiting = await writer.run({ ...on, stack: s, resources: { p: policy(s, 'sudo') } })
    expect([waiting.status, await livePolicy(s)]).toEqual(['awaiting_approval', undefined])
    expect((await app.approve(waiting)).body.status).toBe('succeeded')
    expect(await livePolicy(s)).toBe(rules('sudo'))
  })

  test('takes an identity from the config, and notices one that finds nothing', async () => {
    const s = fresh()
    const named = (name) => ({ a: resource('vault_identity_oidc_assignment', { name }) })
    expect((await app.fail({ ...on, stack: s, resources: named('allow_all') })).code).toBe('already_exists')
    expect((await app.plan(s, named(s), on)).changes).toMatchObject([{ op: 'create', diff: [{ path: 'name' }] }])
    const wrong = await app.fail({
      ...on,
      stack: s,
      resources: { p: resource('vault_identity_oidc_provider', { name: s }) },
    })
    expect(wrong.message).toContain('check the identity of vault_identity_oidc_provider')
    await app.destroy(s)
    expect(await vault.get(`identity/oidc/provider/${s}`)).toBeUndefined()
  })

  test('is checked on a schedule, which repairs an edit', async ({ expect }) => {
    const s = fresh()
    await app.apply(s, { p: policy(s) }, { ...on, drift: { schedule: '1s', remediate: true } })
    await vault.put(`sys/policies/acl/${s}`, { policy: rules('delete') })
    await expect.poll(() => livePolicy(s)).toBe(rules('read'))
    await app.destroy(s)
  })

  test("reports the provider's own objection before anything is written", async () => {
    const s = fresh()
    const error = await app.fail({
      ...on,
      stack: s,
      resources: { p: policy(s), k: resource('tls_private_key', { algorithm: 'ROT13' }) },
    })
    expect(error).toMatchObject({
      code: 'invalid_document',
      resource: 'k',
      message: expect.stringContaining('algorithm'),
    })
    expect(await livePolicy(s)).toBeUndefined()
  })
})

describe('the schemas', async () => {
  const { items } = await app.get('/v1/providers')
  const schemas = Object.fromEntries(items.map(({ name, schema }) => [name, schema]))
  const registry = registryFor(Object.fromEntries(items.map((one) => [one.name, one])), schemas)

  test.for([
    ['type: vault:Policy', 5, 'did you mean "vault_policy"'],
    ['type: vault_polcy', 5, 'did you mean "vault_policy"'],
    ['type: aws_s3_bucket', 5, 'no "aws" under providers'],
    ['type: consul_keys', 5, 'use the built-in "consul:Keys"'],
    ['type: vault_generic_endpoint', 5, 'can write to any path'],
    ['type: vault_policy\n    properties:\n      name: a\n      policy: b\n      polcy: c', 9, 'did you mean "policy"'],
    ['type: vault_policy\n    properties:\n      policy: b\n      name: ../../mounts/a', 8, '".." step'],
    ['type: vault_policy\n    properties:\n      policy: b\n      name: { fn::secret: a }', 8, 'cannot be secret'],
    ['type: vault_approle_auth_backend_role\n    properties:\n      role_name: web/policies', 7, 'cannot hold "/"'],
    ['type: vault_transform_role\n    properties:\n      name: web\n      path: auth/approle', 8, "Vault's own"],
    ['type: random_pet\n    properties:\n      id: a', 7, 'is set by the provider'],
    [
      'type: consul_network_area\n    properties:\n      peer_datacenter: b\n      token: a',
      8,
      'carries no credentials',
    ],
    [
      'type: consul_acl_binding_rule\n    properties:\n      { auth_method: a, bind_name: b, bind_type: c, bind_vars: {\n        nme: d } }',
      8,
      'did you mean "name"',
    ],
    [
      'type: random_pet\n    properties:\n      prefix:\n        fn::invoke: { function: tls_certificate, arguments: { url: a }, return: id }',
      8,
      'no address to call',
    ],
  ])('refuse %j at intake, with its line', async ([text, line, message]) => {
    const { status, problems } = await app.refused(`stack: a\ntarget: test\nresources:\n  r:\n    ${text}\n`)
    expect([status, problems]).toMatchObject([422, [{ line, message: expect.stringContaining(message) }]])
  })

  test('a target needs settings only for a provider that calls a server', async () => {
    const { message } = await app.refused({ stack: fresh(), target: 'bare', resources: { p: policy('a') } })
    expect(message).toContain('has no providers.vault block')
    expect(ops(await app.plan(fresh(), { p: resource('random_pet', {}) }, { target: 'bare' }))).toEqual(['create p'])
  })

  test('of every type load, unless it is refused, and the rules name only what exists', () => {
    for (const [name, { resources, dataSources }] of Object.entries(schemas)) {
      const { identities, refusedResources = {}, refusedDataSources = {} } = KNOWN_RULES[name]
      const loads = (kind) => kind && shapeOf(kind.inputs).type === 'object' && shapeOf(kind.outputs).type === 'object'
      const covered = Object.keys(COVERED).filter((type) => type.startsWith(`${name}_`))
      const unusable = (all, find) =>
        Object.keys(all)
          .filter((type) => !loads(find(type)))
          .sort()
      expect(unusable(resources, (type) => registry.resource(type))).toEqual(
        [...covered, ...Object.keys(refusedResources)].sort(),
      )
      expect(unusable(dataSources, (type) => registry.dataSource(type))).toEqual(Object.keys(refusedDataSources).sort())
      for (const [type, { id = '' }] of Object.entries(identities))
        expect(Object.keys(resources[type].fields), type).toEqual(expect.arrayContaining(attributesIn(id)))
    }
    expect(Object.keys(schemas.vault.resources)).toHaveLength(188)
  })

  test('give completion in editors', () => {
    const schema = JSON.parse(
      JSON.stringify(requestJsonSchema(registryFor({ tls: items.find(({ name }) => name === 'tls') }, schemas))),
    )
    const isValid = new Ajv({ strict: false, validateFormats: false, code: { optimize: false } }).compile(schema)
    const request = (subject) => resource('tls_cert_request', { private_key_pem: '${k.private_key_pem}', subject })
    const resources = [
      request({ common_name: 'a' }),
      request([{ common_name: 'a' }]),
      policy('a'),
      request({ name: 'a' }),
      resource('tls_nothing', {}),
    ]
    expect(resources.map((r) => isValid({ stack: 'a', resources: { r } }))).toEqual([true, true, true, false, false])
  })

  test('serve the command, from the server or from the plugins', async () => {
    const file = join(app.folder, 'request.yaml')
    writeFileSync(
      file,
      'stack: a\nresources:\n  p:\n    type: vault_policy\n    properties:\n      name: a\n      policy: b\n      nmespace: c\n',
    )
    const [types, validated, unchecked] = await Promise.all([
      app.cli(['types', 'vault_kv_secret_v2'], {
        STACKHAND_URL: app.url,
        STACKHAND_TOKEN: app.adminToken,
        STACKHAND_CONFIG: '',
      }),
      app.cli(['validate', file]),
      app.cli(['validate', file], { STACKHAND_CONFIG: '' }),
    ])
    expect(types.stdout).toMatch(/data_json \(string, secret\)/)
    expect(types.stdout).not.toContain('__state')
    expect(validated).toMatchObject({ code: 1, stderr: expect.stringMatching(/line 8.*did you mean "namespace"/) })
    expect(unchecked).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('no schema is at hand for vault_policy'),
    })
  })
})
