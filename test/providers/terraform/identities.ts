import { expect, test } from 'vitest'
import { KNOWN_RULES } from '../../../stacks/terraform/known-rules.ts'
import { fresh } from '../../support/servers.ts'
import { kubernetesLogin } from './consul-types.ts'

/** Consul has these from version 1.9 on. */
const CANNOT_RUN = ['consul_config_entry_service_intentions']
/** The provider crashes when it reads these from Consul 1.7. That stops the create too. */
const CRASHES = ['consul_config_entry_service_defaults', 'consul_config_entry_service_splitter']
const RULES = 'path "a" { capabilities = ["read"] }'

/**
 * Each type's properties, and the path and body that make its object by the server's own API. Those that are inside
 * another come after it. Whatever address a type needs is that of the test's own Vault or Redis.
 */
function vaultObjects(name, { address }, certificate, redis) {
  const engine = (type, given = {}) => [{ path: `${name}-${type}`, ...given }, `sys/mounts/${name}-${type}`, { type }]
  const method = (type, given = {}) => [
    { path: `${name}-${type}-login`, ...given },
    `sys/auth/${name}-${type}-login`,
    { type },
  ]
  const inside = (folder, named, type, rest, given = {}, body = given) => [
    { backend: `${name}-${type}`, [named]: name, ...given },
    `${folder}${name}-${type}/${rest}`,
    body,
    type,
  ]
  const inEngine = (type, folder, named, ...more) => inside('', named, type, `${folder}/${name}`, ...more)
  const inAuth = (type, folder, named, ...more) => inside('auth/', named, `${type}-login`, `${folder}/${name}`, ...more)
  const at = (folder, given = {}, named = 'name') => [{ [named]: name, ...given }, `${folder}/${name}`, given]
  const ldap = { url: address.replace('http', 'ldap') }
  const github = { organization: 'a', organization_id: 1, base_url: address }
  const kubernetes = { kubernetes_host: address, disable_local_ca_jwt: true }
  const login = { host: redis.hostname, port: Number(redis.port), username: name, password: name }
  return {
    vault_mount: engine('transit', { type: 'transit' }),
    vault_aws_secret_backend: engine('aws'),
    vault_database_secrets_mount: engine('database'),
    vault_kubernetes_secret_backend: engine('kubernetes'),
    vault_auth_backend: method('approle', { type: 'approle' }),
    vault_github_auth_backend: method('github', github),
    vault_jwt_auth_backend: method('jwt', { jwt_validation_pubkeys: [certificate] }),
    vault_ldap_auth_backend: method('ldap', ldap),
    vault_policy: at('sys/policies/acl', { policy: RULES }),
    vault_password_policy: at('sys/policies/password', { policy: 'length = 9\nrule "charset" { charset = "abc" }' }),
    vault_quota_rate_limit: at('sys/quotas/rate-limit', { rate: 9, path: `${name}-transit/` }),
    vault_token_auth_backend_role: at('auth/token/roles', {}, 'role_name'),
    vault_approle_auth_backend_role: inAuth('approle', 'role', 'role_name'),
    vault_aws_auth_backend_role: inAuth(
      'aws',
      'role',
      'role',
      { auth_type: 'ec2', bound_regions: ['a'] },
      { auth_type: 'ec2', bound_region: 'a' },
    ),
    vault_cert_auth_backend_role: inAuth('cert', 'certs', 'name', { certificate }),
    vault_jwt_auth_backend_role: inAuth('jwt', 'role', 'role_name', {
      role_type: 'jwt',
      user_claim: 'a',
      bound_subject: 'a',
    }),
    vault_kubernetes_auth_backend_config: inside('auth/', 'issuer', 'kubernetes-login', 'config', kubernetes),
    vault_kubernetes_auth_backend_role: inAuth('kubernetes', 'role', 'role_name', {
      bound_service_account_names: ['a'],
      bound_service_account_namespaces: ['a'],
    }),
    vault_ldap_auth_backend_group: inAuth('ldap', 'groups', 'groupname'),
    vault_ldap_auth_backend_user: inAuth('ldap', 'users', 'username'),
    vault_kv_secret_v2: [{ mount: 'secret', name, data_json: '{}' }, `secret/data/${name}`, { data: { a: 'theirs' } }],
    vault_aws_secret_backend_role: inEngine('aws', 'roles', 'name', { credential_type: 'iam_user', iam_groups: ['a'] }),
    vault_consul_secret_backend_role: inEngine('consul', 'roles', 'name', { consul_policies: ['a'] }),
    vault_database_secret_backend_connection: inEngine(
      'database',
      'config',
      'name',
      { redis: login },
      {
        ...login,
        plugin_name: 'redis-database-plugin',
        allowed_roles: '*',
      },
    ),
    vault_database_secret_backend_role: inEngine('database', 'roles', 'name', {
      db_name: name,
      creation_statements: ['[]'],
    }),
    vault_database_secret_backend_static_role: inside('', 'name', 'database', 'static-roles/static', {
      name: 'static',
      db_name: name,
      username: `${name}-static`,
      rotation_period: 3600,
    }),
    vault_nomad_secret_role: inEngine('nomad', 'role', 'role', { policies: ['a'] }),
    vault_pki_secret_backend_role: inEngine('pki', 'roles', 'name'),
    vault_ssh_secret_backend_role: inEngine('ssh', 'roles', 'name', { key_type: 'ca', allow_user_certificates: true }),
    vault_transit_secret_backend_key: inEngine('transit', 'keys', 'name'),
    vault_identity_oidc_key: at('identity/oidc/key'),
    vault_identity_oidc_role: at('identity/oidc/role', { key: name }),
    vault_identity_entity: at('identity/entity/name'),
    vault_identity_group: at('identity/group/name'),
  }
}

function consulObjects(name, { address }, certificate) {
  const entry = (Kind, given, body) => [{ name, ...given }, '/v1/config', { Kind, Name: name, ...body }]
  const Config = kubernetesLogin(address, certificate)
  return {
    consul_config_entry: [
      { kind: 'service-defaults', name: `${name}-any` },
      '/v1/config',
      { Kind: 'service-defaults', Name: `${name}-any` },
    ],
    consul_config_entry_service_defaults: entry(
      'service-defaults',
      { protocol: 'http', expose: {} },
      { Protocol: 'http' },
    ),
    consul_config_entry_service_resolver: entry('service-resolver'),
    consul_config_entry_service_router: entry('service-router'),
    consul_config_entry_service_splitter: entry(
      'service-splitter',
      { splits: { service: name, weight: 100 } },
      { Splits: [{ Weight: 100 }] },
    ),
    consul_acl_auth_method: [
      { name, type: 'kubernetes' },
      '/v1/acl/auth-method',
      { Name: name, Type: 'kubernetes', Config },
    ],
  }
}

export function runIdentities(app, { vault, consul }) {
  test("every shipped identity finds someone else's object, which then stops the create", async () => {
    const name = fresh()
    const mounted = new Set()
    async function mount(table, type, path) {
      if (!mounted.has(path)) await vault.put(`sys/${table}/${path}`, { type })
      mounted.add(path)
    }
    await mount('mounts', 'pki', `${name}-pki`)
    const { certificate } = await vault.put(`${name}-pki/root/generate/internal`, { common_name: name, key_type: 'ec' })
    for (const user of [name, `${name}-static`])
      await app.store.db.redis.acl('SETUSER', user, 'on', `>${name}`, '+@all')
    const [inVault, inConsul] = [
      vaultObjects(name, vault, certificate, new URL(app.redis.url)),
      consulObjects(name, vault, certificate),
    ]
    for (const [given, path, body, inType] of Object.values(inVault)) {
      if (inType) await mount(path.startsWith('auth/') ? 'auth' : 'mounts', inType.replace('-login', ''), given.backend)
      await vault.put(path, body)
      mounted.add(given.path)
    }
    for (const [, path, body] of Object.values(inConsul)) await consul.put(path, body)

    const objects = Object.entries({ ...inVault, ...inConsul })
    const findable = Object.entries({ ...KNOWN_RULES.vault.identities, ...KNOWN_RULES.consul.identities })
      .filter(([, { kind, byName }]) => kind === 'named' || byName)
      .map(([type]) => type)
    expect([...objects.map(([type]) => type), ...CANNOT_RUN].sort()).toEqual(findable.sort())

    const missed = []
    for (const [type, [properties]] of objects) {
      const { error, changes } = await app.run({ stack: name, action: 'plan', resources: { it: { type, properties } } })
      if (error?.code !== (CRASHES.includes(type) ? 'target_unreachable' : 'already_exists'))
        missed.push([type, error?.message ?? changes[0].op])
    }
    expect(missed).toEqual([])
  })
}
