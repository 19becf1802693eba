import { mapValues } from '../../../core/util/json.ts'
import { always, ON, sticky, usually } from './kinds.ts'

const rules = (capability) => `path "secret/*" { capabilities = ["${capability}"] }`
const passwords = (length) => `length = ${length}\nrule "charset" { charset = "abcdef" }`
const NETWORKS = [['10.0.0.0/8'], ['10.1.0.0/16', '10.2.0.0/16']]
const LISTS = [['a', 'b'], ['c']]
const MAPS = [{ a: 'one', c: 'goes' }, { a: 'two' }]
const NOT_EMPTY = { holds: ['emptied'] }
const seconds = { values: ['300', '400'], stored: Number, holds: ['emptied'] }

/** What the roles of all auth methods have. */
const TOKENS = {
  token_bound_cidrs: NETWORKS,
  token_ttl: [30, 40],
  token_period: [50, 60],
  token_type: usually('default', 'service', 'default'),
}
const authRole = (backend, { fields, leaves = [], ...more }) => ({
  named: 'role_name',
  base: { backend },
  at: ({ role_name }) => `auth/${backend}/role/${role_name}`,
  edit: { token_ttl: 77 },
  fields: { ...TOKENS, ...fields },
  // Only Vault Enterprise has it.
  leaves: ['alias_metadata', ...leaves],
  ...more,
})
const under = (folder, base = {}, named = 'name') => ({ named, base, at: (given) => `${folder}/${given[named]}` })
/** Vault leaves some empty fields out of a role, and takes others only at its creation. */
const writing =
  (vault, folder, empty, fixed = '') =>
  (_, role, { role_name }) =>
    vault.put(`${folder}/${role_name}`, { ...empty, ...role, [fixed]: undefined })
const byId = (what) => ({ named: 'name', at: (_, id) => `identity/${what}/id/${id}` })

/** Vault lists its mounts, and refuses to read one that is missing. */
const mounted = (vault, table) => ({
  named: 'path',
  at: ({ path }) => `sys/${table}/${path}`,
  async fetch(_, { path }) {
    const mount = (await vault.get(`sys/${table}`))[`${path}/`]
    return mount && { ...mount, ...mount.config }
  },
  edit: { description: 'by hand' },
})

/** The objects that the roles belong to. */
export async function prepareVault(vault) {
  for (const type of ['approle', 'cert', 'jwt', 'kubernetes', 'ldap']) await vault.put(`sys/auth/${type}`, { type })
  for (const type of ['consul', 'database', 'nomad', 'pki', 'ssh', 'transit'])
    await vault.put(`sys/mounts/${type}`, { type })
  await vault.put('identity/oidc/key/shared', { allowed_client_ids: ['*'] })
  const two = (make) => Promise.all(['one', 'two'].map(make))
  const root = async (common_name) =>
    (await vault.put('pki/root/generate/internal', { common_name, key_type: 'ec' })).certificate
  return {
    certificates: await two(root),
    entities: await two(async () => (await vault.put('identity/entity')).id),
    groups: await two(async () => (await vault.put('identity/group')).id),
    accessor: (await vault.get('sys/auth/approle')).accessor,
  }
}

export const vaultTypes = (vault, { certificates, entities, groups, accessor }) => ({
  vault_policy: {
    ...under('sys/policies/acl'),
    fields: { policy: [rules('read'), rules('list')] },
    edit: { policy: rules('sudo') },
  },
  vault_password_policy: {
    ...under('sys/policies/password'),
    fields: { policy: [passwords(20), passwords(30)] },
    edit: { policy: passwords(8) },
    leaves: ['entropy_source'],
  },
  vault_mount: {
    ...mounted(vault, 'mounts'),
    base: { type: 'transit' },
    put: (_, { description, config }, { path }) => {
      const lists = [
        'audit_non_hmac_request_keys',
        'audit_non_hmac_response_keys',
        'passthrough_request_headers',
        'allowed_response_headers',
      ]
      const ttls = {
        default_lease_ttl: `${config.default_lease_ttl || 'system'}`,
        max_lease_ttl: `${config.max_lease_ttl || 'system'}`,
      }
      const emptied = Object.fromEntries(lists.map((name) => [name, []]))
      return vault.put(`sys/mounts/${path}/tune`, {
        ...emptied,
        listing_visibility: '',
        ...config,
        ...ttls,
        description,
      })
    },
    names: { default_lease_ttl_seconds: 'default_lease_ttl', max_lease_ttl_seconds: 'max_lease_ttl' },
    fields: { listing_visibility: ['unauth', 'hidden'] },
    replacing: { local: true, seal_wrap: true },
    leaves: [
      'allowed_managed_keys',
      'delegated_auth_accessors',
      'external_entropy_access',
      'force_no_cache',
      'identity_token_key',
      'options',
      'plugin_version',
    ],
  },
  vault_auth_backend: {
    ...mounted(vault, 'auth'),
    base: { type: 'userpass' },
    put: (_, { description }, { path }) => vault.put(`sys/auth/${path}/tune`, { description }),
    replacing: { local: true },
    leaves: ['disable_remount', 'identity_token_key', 'tune'],
  },
  vault_quota_rate_limit: {
    ...under('sys/quotas/rate-limit', { path: 'cubbyhole/' }),
    fields: { interval: NOT_EMPTY },
    edit: { rate: 77 },
    // A path can have only one quota.
    conformance: { options: { deleteBeforeReplace: true } },
    leaves: ['group_by', 'inheritable', 'role', 'secondary_rate'],
  },
  vault_token_auth_backend_role: authRole('token', {
    ...under('auth/token/roles', {}, 'role_name'),
    put: writing(vault, 'auth/token/roles', { token_bound_cidrs: [], token_num_uses: 0 }),
    fields: {
      renewable: ON,
      token_type: usually('default-service', 'service', 'default-service'),
      path_suffix: ['first', 'second'],
    },
    edit: { token_period: 77 },
    leaves: ['token_ttl', 'token_max_ttl', 'token_policies'],
  }),
  vault_approle_auth_backend_role: authRole('approle', {
    put: writing(vault, 'auth/approle/role', {}, 'local_secret_ids'),
    fields: { secret_id_bound_cidrs: NETWORKS, bind_secret_id: { ...ON, holds: ['emptied'] } },
    leaves: ['role_id', 'local_secret_ids'],
  }),
  vault_jwt_auth_backend_role: authRole('jwt', {
    base: { backend: 'jwt', role_type: 'jwt' },
    fields: {
      bound_audiences: always(...LISTS),
      bound_claims_type: usually('string', 'glob', 'string'),
      bound_claims: { values: MAPS, stored: (claims) => claims && mapValues(claims, (value) => [value]) },
      claim_mappings: sticky(...MAPS),
      allowed_redirect_uris: sticky(...LISTS),
      oidc_scopes: sticky(...LISTS),
      max_age: sticky(300, 400),
    },
    leaves: ['disable_bound_claims_parsing'],
  }),
  vault_kubernetes_auth_backend_role: authRole('kubernetes', {
    put: writing(vault, 'auth/kubernetes/role', { audience: '' }),
    fields: {
      alias_name_source: usually('serviceaccount_uid', 'serviceaccount_name', 'serviceaccount_uid'),
      bound_service_account_namespaces: always(...LISTS),
      bound_service_account_namespace_selector: ['{"matchLabels":{"a":"one"}}', '{"matchLabels":{"a":"two"}}'],
    },
  }),
  vault_cert_auth_backend_role: authRole('cert', {
    ...under('auth/cert/certs', { backend: 'cert', certificate: certificates[0] }),
    fields: {
      allowed_common_names: sticky(...LISTS),
      allowed_dns_sans: sticky(...LISTS),
      allowed_email_sans: sticky(...LISTS),
      allowed_names: sticky(...LISTS),
      allowed_uri_sans: sticky(...LISTS),
      display_name: NOT_EMPTY,
      required_extensions: sticky(['1.2.3:a'], ['1.2.4:b']),
      ocsp_ca_certificates: sticky(...certificates),
      ocsp_servers_override: sticky([`${vault.address}/a`], [`${vault.address}/b`]),
      ocsp_this_update_max_age: sticky(300, 400),
      ocsp_max_retries: usually(4, 2, 3),
    },
  }),
  vault_ldap_auth_backend_group: {
    ...under('auth/ldap/groups', { backend: 'ldap' }, 'groupname'),
    conformance: { emptyingKeeps: true },
    edit: { policies: ['x'] },
  },
  vault_ldap_auth_backend_user: {
    ...under('auth/ldap/users', { backend: 'ldap' }, 'username'),
    conformance: { emptyingKeeps: true },
    fields: { groups: { read: ({ groups }) => groups.split(',').filter(Boolean) } },
    edit: { policies: ['x'] },
  },
  vault_kv_secret_v2: {
    ...under('secret/metadata', { mount: 'secret' }),
    async fetch(_, { name }) {
      const secret = await vault.get(`secret/data/${name}`)
      return secret && { data_json: JSON.stringify(secret.data) }
    },
    put: (_, { data_json }, { name }) => vault.put(`secret/data/${name}`, { data: JSON.parse(data_json) }),
    fields: { data_json: always('{"a":"first value"}', '{"b":"second value"}') },
    edit: { data_json: '{"a":"by hand"}' },
    unsent: ['delete_all_versions'],
    leaves: ['cas', 'custom_metadata', 'data_json_wo', 'data_json_wo_version', 'options'],
  },
  vault_consul_secret_backend_role: {
    ...under('consul/roles', { backend: 'consul' }),
    fields: { consul_policies: always(...LISTS), node_identities: [['a:dc1'], ['b:dc1']] },
    edit: { ttl: 77 },
    leaves: ['policies', 'consul_namespace', 'partition'],
  },
  vault_database_secret_backend_role: {
    ...under('database/roles', { backend: 'database', db_name: 'orders' }),
    edit: { default_ttl: 77 },
    leaves: ['credential_config', 'credential_type'],
  },
  vault_nomad_secret_role: {
    ...under('nomad/role', { backend: 'nomad', type: 'client' }, 'role'),
    fields: { policies: always(...LISTS) },
    edit: { policies: ['x'] },
    // Its provider cannot turn this off again.
    leaves: ['global'],
  },
  vault_pki_secret_backend_role: {
    ...under('pki/roles', { backend: 'pki' }),
    fields: {
      allow_ip_sans: ON,
      allow_localhost: ON,
      allow_wildcard_certificates: ON,
      client_flag: ON,
      server_flag: ON,
      enforce_hostnames: ON,
      require_cn: ON,
      use_csr_common_name: ON,
      use_csr_sans: ON,
      allowed_other_sans: [['*'], ['1.2.3;utf8:a']],
      cn_validations: { values: [['email'], ['hostname']], holds: ['emptied'] },
      ext_key_usage_oids: [['1.2.3'], ['1.2.4']],
      policy_identifiers: [['1.2.3'], ['1.2.4']],
      generate_lease: [false, true],
      no_store: [true, false],
      issuer_ref: NOT_EMPTY,
      key_bits: usually(2048, 3072, 4096),
      not_after: ['2040-01-01T00:00:00Z', '2041-01-01T00:00:00Z'],
      not_before_duration: { values: ['40s', '50s'], stored: Number.parseFloat, holds: ['emptied'] },
      serial_number_source: { values: ['json', 'json-csr'], holds: ['emptied'] },
      ttl: seconds,
      max_ttl: seconds,
    },
    edit: { allow_any_name: false },
    leaves: ['key_type', 'signature_bits', 'no_store_metadata', 'policy_identifier'],
  },
  vault_ssh_secret_backend_role: {
    ...under('ssh/roles', { backend: 'ssh', key_type: 'ca', allow_user_certificates: true }),
    fields: {
      algorithm_signer: { values: ['rsa-sha2-256', 'rsa-sha2-512'], holds: ['emptied'] },
      ttl: seconds,
      max_ttl: seconds,
      not_before_duration: seconds,
    },
    edit: { default_user: 'root' },
    // The first three are for one-time passwords.
    leaves: ['cidr_list', 'exclude_cidr_list', 'port', 'allowed_user_key_config'],
  },
  vault_transit_secret_backend_key: {
    ...under('transit/keys', { backend: 'transit', deletion_allowed: true }),
    put: (_, { auto_rotate_period }, { name }) => vault.put(`transit/keys/${name}/config`, { auto_rotate_period }),
    fields: { auto_rotate_period: [3600, 7200] },
    edit: { auto_rotate_period: 9000 },
    conformance: { emptyingKeeps: true },
    replacing: { type: 'ed25519', derived: true },
    leaves: [
      'allow_plaintext_backup',
      'context',
      'convergent_encryption',
      'exportable',
      'hybrid_key_type_ec',
      'hybrid_key_type_pqc',
      'key_size',
      'managed_key_id',
      'managed_key_name',
      'min_decryption_version',
      'min_encryption_version',
      'parameter_set',
    ],
  },
  vault_identity_oidc_key: {
    ...under('identity/oidc/key'),
    fields: {
      algorithm: always('ES256', 'EdDSA'),
      rotation_period: usually(86400, 10000, 20000),
      verification_ttl: usually(86400, 10000, 20000),
    },
    edit: { rotation_period: 7777 },
  },
  vault_identity_oidc_role: {
    ...under('identity/oidc/role', { key: 'shared' }),
    fields: { template: ['{"a":1}', '{"a":2}'], ttl: usually(86400, 300, 400), client_id: NOT_EMPTY },
    edit: { ttl: 77 },
  },
  vault_identity_entity: { ...byId('entity'), edit: { disabled: false }, leaves: ['external_policies'] },
  vault_identity_group: {
    ...byId('group'),
    fields: { member_entity_ids: entities.map((id) => [id]), member_group_ids: groups.map((id) => [id]) },
    edit: { metadata: { a: 'by hand', c: 'goes' } },
    leaves: ['external_member_entity_ids', 'external_member_group_ids', 'external_policies', 'type'],
  },
  vault_identity_entity_alias: {
    ...byId('entity-alias'),
    base: { mount_accessor: accessor },
    fields: { canonical_id: entities, custom_metadata: MAPS },
    edit: { custom_metadata: { a: 'by hand', c: 'goes' } },
  },
})
