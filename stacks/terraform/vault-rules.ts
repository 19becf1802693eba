import { mapValues, type Properties } from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import type { Identity, Named, Rules } from './rules.ts'
import { faultIn, faultOnServer } from './vault-faults.ts'

// An object is claimed by its path in Vault's API, which several types can reach.

const CLOCK_SKEW_MS = 5000

const SECRETS_ENGINES: Record<string, string> = {
  vault_mount: '{path}',
  vault_aws_secret_backend: '{path=aws}',
  vault_database_secrets_mount: '{path}',
  vault_kubernetes_secret_backend: '{path}',
}

const AUTH_METHODS: Record<string, string> = {
  vault_auth_backend: '{path|type}',
  vault_github_auth_backend: '{path=github}',
  vault_jwt_auth_backend: '{path=jwt}',
  vault_ldap_auth_backend: '{path=ldap}',
}

/** Mounts that the provider cannot be trusted to look for. Vault itself refuses a path that is in use. */
const OTHER_ENGINES = ['ad', 'azure', 'gcp', 'kmip', 'ldap', 'rabbitmq', 'terraform_cloud']
const OTHER_METHODS = ['gcp', 'oci', 'okta', 'saml']

const ENGINE = { claimPrefix: 'sys/mounts/', holdsPrefix: '', takesAlong: 'all its secrets, keys, roles and leases' }
const METHOD = { claimPrefix: 'sys/auth/', holdsPrefix: 'auth/', takesAlong: 'all its roles, users and tokens' }

const BARE: Record<string, Named['bare']> = {
  vault_kubernetes_secret_backend: { resource: 'vault_mount', types: ['kubernetes'] },
  vault_github_auth_backend: { resource: 'vault_auth_backend', types: ['github'] },
  vault_jwt_auth_backend: { resource: 'vault_auth_backend', types: ['jwt', 'oidc'] },
}

const under = (claimPrefix: string, id = '{name}'): Named => ({ kind: 'named', id, claimPrefix })

const inEngine = (id: string, attribute = 'backend'): Named => ({
  ...under('', id),
  parent: { attribute, types: Object.keys(SECRETS_ENGINES) },
})

const inAuth = (method: string, rest: string): Named => ({
  ...under('', `auth/{backend=${method}}/${rest}`),
  parent: { attribute: 'backend', types: Object.keys(AUTH_METHODS) },
})

const mounts = (ids: Record<string, string>, kind: typeof ENGINE): Record<string, Named> =>
  mapValues(ids, (id, type) => ({ kind: 'named', id, bare: BARE[type], ...kind }))

const unclassified = (types: string[], more: Omit<Identity, 'kind'>): Record<string, Identity> =>
  Object.fromEntries(types.map((type) => [`vault_${type}`, { kind: 'unclassified', mayOutlast: true, ...more }]))

/** Vault takes the create of a name that exists for an update of that object. */
const byName = (what: string): Identity => ({
  kind: 'assigned',
  byName: { source: `vault_identity_${what}`, argument: `${what}_name`, missing: /no Identity \w+ found/i },
})

/** A deleted secret keeps its metadata. A time to come is that of `delete_version_after`. */
function isDeletedVersion({ metadata }: Properties): boolean {
  return (
    child(metadata, 'destroyed') === 'true' ||
    Date.parse(String(child(metadata, 'deletion_time'))) <= Date.now() + CLOCK_SKEW_MS
  )
}

/**
 * The provider leaves `default` out of a token's policies, and lists those that it has inherited as if they were asked for.
 * Vault never changes which policies a token has.
 */
function withPoliciesAsAsked({ policies }: Properties, inputs: Properties): Properties {
  const spellings = spellingsOfPolicies(inputs)
  const hasDefault = spellings.has('default') && inputs.no_default_policy !== true
  const live = spellings.size === 0 ? [] : [...[policies ?? []].flat(), ...(hasDefault ? ['default'] : [])]
  return { policies: live.flatMap((name) => spellings.get(String(name)) ?? [name]) }
}

/** What a token asks for, by the name that Vault writes for it. */
function spellingsOfPolicies({ policies }: Properties): Map<string, unknown[]> {
  return Map.groupBy([policies ?? []].flat(), (name) => String(name).trim().toLowerCase())
}

function contradictionInToken(inputs: Properties): string | undefined {
  const names = spellingsOfPolicies(inputs)
  if (names.has('')) return 'policies: has a blank name, which Vault would drop; remove it'
  if (names.has('root') && names.size > 1)
    return 'policies: lists "root", beside which Vault would drop all others; keep one of the two'
  if (inputs.no_default_policy !== true || !names.has('default')) return undefined
  return 'policies: lists "default", which no_default_policy would take away; remove one of the two'
}

const WRITES_ANYWHERE = 'it can write to any path in Vault; for a secret, use vault_kv_secret_v2'
const READS_ANYWHERE = "it can read any path in Vault, the target's own token too; use the data source for KV version 2"
const REACHES_HOST = "it names a file or a program on Vault's host"
const LOGS_IN = 'it logs in, and a request carries no credentials'
const NAMES_TARGET = "it takes a cluster's address and token, which a request does not carry"

export const VAULT: Rules = {
  identities: {
    ...mounts(SECRETS_ENGINES, ENGINE),
    ...mounts(AUTH_METHODS, METHOD),
    ...unclassified(
      OTHER_ENGINES.map((name) => `${name}_secret_backend`),
      ENGINE,
    ),
    ...unclassified(
      OTHER_METHODS.map((name) => `${name}_auth_backend`),
      METHOD,
    ),
    ...unclassified(
      ['entity_policies', 'group_policies', 'group_member_entity_ids', 'group_member_group_ids'].map(
        (name) => `identity_${name}`,
      ),
      { isShared: ({ exclusive }) => exclusive === false },
    ),
    ...unclassified(['pki_secret_backend_root_cert', 'pki_secret_backend_root_sign_intermediate'], {
      idSuffix: 'serial_number',
    }),
    ...unclassified(['pki_secret_backend_intermediate_cert_request'], { idSuffix: 'key_id' }),
    vault_policy: { ...under('sys/policies/acl/'), isGone: ({ policy }) => !policy },
    vault_password_policy: { ...under('sys/policies/password/'), missing: /Vault response was nil/ },
    vault_quota_rate_limit: under('sys/quotas/rate-limit/'),
    vault_token_auth_backend_role: under('', 'auth/token/roles/{role_name}'),

    vault_approle_auth_backend_role: inAuth('approle', 'role/{role_name}'),
    vault_aws_auth_backend_role: inAuth('aws', 'role/{role}'),
    vault_cert_auth_backend_role: { ...inAuth('cert', 'certs/{name}'), readRaw: ['allowed_common_names'] },
    vault_jwt_auth_backend_role: { ...inAuth('jwt', 'role/{role_name}'), readRaw: ['claim_mappings'] },
    vault_kubernetes_auth_backend_config: { ...inAuth('kubernetes', 'config'), mayOutlast: true },
    vault_kubernetes_auth_backend_role: { ...inAuth('kubernetes', 'role/{role_name}'), readRaw: ['audience'] },
    vault_ldap_auth_backend_group: inAuth('ldap', 'groups/{groupname}'),
    vault_ldap_auth_backend_user: inAuth('ldap', 'users/{username}'),

    vault_kv_secret_v2: {
      ...inEngine('{mount}/data/{name}', 'mount'),
      readByDataSource: 'data_json',
      isGone: isDeletedVersion,
    },
    vault_aws_secret_backend_role: inEngine('{backend}/roles/{name}'),
    vault_consul_secret_backend_role: {
      ...inEngine('{backend}/roles/{name}'),
      readRaw: ['consul_policies', 'consul_roles', 'node_identities', 'service_identities'],
    },
    vault_database_secret_backend_connection: inEngine('{backend}/config/{name}'),
    vault_database_secret_backend_role: inEngine('{backend}/roles/{name}'),
    vault_database_secret_backend_static_role: inEngine('{backend}/static-roles/{name}'),
    vault_nomad_secret_role: inEngine('{backend}/role/{role}'),
    vault_pki_secret_backend_role: {
      ...inEngine('{backend}/roles/{name}'),
      readRaw: [
        'allowed_domains',
        'allowed_serial_numbers',
        'ext_key_usage',
        'ext_key_usage_oids',
        'key_usage',
        'policy_identifiers',
      ],
    },
    vault_ssh_secret_backend_role: inEngine('{backend}/roles/{name}'),
    vault_transit_secret_backend_key: inEngine('{backend}/keys/{name}'),

    vault_identity_oidc_key: under('identity/oidc/key/'),
    vault_identity_oidc_role: under('identity/oidc/role/'),
    vault_identity_entity: byName('entity'),
    vault_identity_group: byName('group'),
    vault_identity_entity_alias: { kind: 'assigned' },
    vault_approle_auth_backend_role_secret_id: { kind: 'assigned', credential: 'secret_id' },
    vault_token: {
      kind: 'assigned',
      credential: 'client_token',
      whyNoImport: "Vault does not give its secret again, so nothing tells it from the target's own token",
      corrected: withPoliciesAsAsked,
      contradiction: contradictionInToken,
    },
    vault_pki_secret_backend_cert: { kind: 'assigned', mayOutlast: true, idSuffix: 'serial_number' },
    vault_pki_secret_backend_sign: { kind: 'assigned', mayOutlast: true, idSuffix: 'serial_number' },
  },
  refusedResources: {
    vault_generic_endpoint: WRITES_ANYWHERE,
    vault_generic_secret: WRITES_ANYWHERE,
    vault_kv_secret: WRITES_ANYWHERE,
    vault_audit: REACHES_HOST,
    vault_managed_keys: REACHES_HOST,
    vault_plugin: REACHES_HOST,
    vault_plugin_runtime: REACHES_HOST,
    vault_raft_snapshot_agent_config: REACHES_HOST,
    vault_approle_auth_backend_login: LOGS_IN,
    vault_aws_auth_backend_login: LOGS_IN,
    vault_consul_secret_backend: NAMES_TARGET,
    vault_nomad_secret_backend: NAMES_TARGET,
  },
  refusedDataSources: {
    vault_generic_secret: READS_ANYWHERE,
    vault_kv_secret: READS_ANYWHERE,
    vault_kv_secrets_list: READS_ANYWHERE,
  },
  refusedAttributes: {
    ca_path: `is refused: ${REACHES_HOST}`,
    disable_read: 'is refused: stackhand has to read what it manages',
  },
  secretAttributes: ['client_key', 'secret_id', 'plaintext', 'decoded_value', 'tag_value'],
  // The provider's own examples put a password in these.
  secretAttributesIn: {
    vault_database_secret_backend_connection: ['connection_url', 'data'],
    vault_database_secrets_mount: ['connection_url', 'data'],
  },
  codeAttributes: ['policy'],
  faultIn,
  faultOnServer,
  mountAttributes: ['backend', 'mount'],
  place: ['namespace'],
  server: ['address', 'namespace'],
  witness: { source: 'vault_generic_secret', arguments: { path: 'auth/token/lookup-self' } },
  rawSource: 'vault_generic_secret',
  credentialsLastMs: ({ max_lease_ttl_seconds: seconds }) => (Number(seconds) || 1200) * 1000,
}
