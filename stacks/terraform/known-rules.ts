import { type KnownProvider, knownProvider, type ProviderConfig } from '../../core/config/providers.ts'
import { mapValues } from '../../core/util/json.ts'
import { type Identity, type Named, NO_CREDENTIAL, type Rules } from './rules.ts'
import { VAULT } from './vault-rules.ts'

/** The types whose objects a built-in resource manages. Their claims would not meet, so each is refused. */
export const COVERED: Record<string, string> = {
  consul_acl_policy: 'consul:AclPolicy',
  consul_acl_role: 'consul:AclRole',
  consul_acl_role_policy_attachment: 'consul:AclRole',
  consul_acl_token: 'consul:AclToken',
  consul_acl_token_policy_attachment: 'consul:AclToken',
  consul_acl_token_role_attachment: 'consul:AclToken',
  consul_agent_service: 'consul:Service',
  consul_catalog_entry: 'consul:CatalogEntry',
  consul_key_prefix: 'consul:KeyPrefix',
  consul_keys: 'consul:Keys',
  consul_node: 'consul:Node',
  consul_prepared_query: 'consul:PreparedQuery',
  consul_service: 'consul:Service',
  cpln_domain: 'cpln:Domain',
  cpln_domain_route: 'cpln:Domain',
  kubernetes_certificate_signing_request: 'kubernetes:certificates.k8s.io/v1beta1:CertificateSigningRequest',
  kubernetes_certificate_signing_request_v1: 'kubernetes:certificates.k8s.io/v1:CertificateSigningRequest',
  nomad_acl_auth_method: 'nomad:AclAuthMethod',
  nomad_acl_binding_rule: 'nomad:AclBindingRule',
  nomad_acl_policy: 'nomad:AclPolicy',
  nomad_acl_role: 'nomad:AclRole',
  nomad_acl_token: 'nomad:AclToken',
  nomad_csi_volume: 'nomad:ExternalVolume',
  nomad_csi_volume_registration: 'nomad:Volume',
  nomad_external_volume: 'nomad:ExternalVolume',
  nomad_job: 'nomad:Job',
  nomad_namespace: 'nomad:Namespace',
  nomad_node_pool: 'nomad:NodePool',
  nomad_quota_specification: 'nomad:QuotaSpecification',
  nomad_scheduler_config: 'nomad:SchedulerConfig',
  nomad_sentinel_policy: 'nomad:SentinelPolicy',
  nomad_variable: 'nomad:Variable',
  nomad_volume: 'nomad:Volume',
}

const configEntry = (kind: string): Named => ({ kind: 'named', id: '{name}', claimPrefix: `config/${kind}/` })

const CONSUL: Rules = {
  identities: {
    consul_config_entry: { kind: 'named', id: '{kind}/{name}', claimPrefix: 'config/' },
    consul_config_entry_service_defaults: configEntry('service-defaults'),
    consul_config_entry_service_intentions: configEntry('service-intentions'),
    consul_config_entry_service_resolver: configEntry('service-resolver'),
    consul_config_entry_service_router: configEntry('service-router'),
    consul_config_entry_service_splitter: configEntry('service-splitter'),
    consul_acl_auth_method: { kind: 'named', id: '{name}', takesAlong: 'all its binding rules and tokens' },
    consul_acl_binding_rule: {
      kind: 'assigned',
      parent: { attribute: 'auth_method', types: ['consul_acl_auth_method'] },
    },
    consul_intention: { kind: 'assigned' },
  },
  refusedDataSources: {
    consul_keys: 'use consul:getKeys, for which a role says which keys it may read',
    consul_key_prefix: 'use consul:getKeyPrefix, for which a role says which keys it may read',
  },
  refusedAttributes: {
    token: NO_CREDENTIAL,
    pgp_key: 'is refused, since it can name an address to call; use consul:getAclTokenSecretId',
  },
  // They hold a service account's token, a client's secret or a private key.
  secretAttributesIn: {
    consul_acl_auth_method: ['config', 'config_json'],
    consul_certificate_authority: ['config', 'config_json'],
  },
  faultIn: (attribute, text) =>
    /^(kind|name)$/.test(attribute) && /\/|^\.\.?$/.test(text) ? 'cannot hold "/", nor be "." or ".."' : undefined,
  place: ['partition', 'namespace'],
  server: ['address'],
  witness: { source: 'consul_nodes', arguments: {} },
}

const local = (types: string[], more = {}): Rules['identities'] =>
  Object.fromEntries(types.map((type) => [type, { kind: 'local', ...more }]))

const RANDOM: Rules = {
  identities: {
    ...local(['id', 'integer', 'pet', 'shuffle', 'string', 'uuid', 'uuid4', 'uuid7'].map((name) => `random_${name}`)),
    ...local(['random_bytes', 'random_password'], { hasSecretId: true }),
  },
}

const TLS: Rules = {
  identities: local(['tls_cert_request', 'tls_locally_signed_cert', 'tls_private_key', 'tls_self_signed_cert']),
  refusedAttributes: { url: 'is refused: a request names no address to call; give the certificate as content' },
}

export const KNOWN_RULES: Record<KnownProvider, Rules> = { vault: VAULT, consul: CONSUL, random: RANDOM, tls: TLS }

/** What we ship for a provider, with the identities that its config adds. */
export function rulesFor(config: Pick<ProviderConfig, 'source' | 'identities'>): Rules {
  const known = knownProvider(config)
  const added = mapValues(
    config.identities,
    (id): Identity => (id === 'assigned' || id === 'local' ? { kind: id } : { kind: 'named', id }),
  )
  const shipped = known && KNOWN_RULES[known]
  const identities = { ...added, ...shipped?.identities }
  // The config may classify a type of which we know only other things.
  for (const [type, identity] of Object.entries(added))
    if (identities[type]?.kind === 'unclassified') identities[type] = { ...identities[type], ...identity }
  return { ...shipped, identities }
}
