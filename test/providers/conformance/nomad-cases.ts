import { generateKeyPairSync } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect } from 'vitest'
import { makeCertificates } from '../../support/certificates.ts'
import { jobFile } from '../../support/documents.ts'
import { scratchFolder } from '../../support/stackhand.ts'

/** For an object at one path, whose description is what gets changed behind our back. */
function describedAt(api, pathOf, writeTo = pathOf) {
  return {
    fetch: (id) => api.get(pathOf(id)),
    erase: (id) => api.delete(pathOf(id)),
    tamper: async (id) => api.put(writeTo(id), { ...(await api.get(pathOf(id))), Description: 'by hand' }),
    drift: [{ path: 'description', from: 'by hand', to: 'one' }],
  }
}

const NODE_READ = 'node { policy = "read" }'
const addPolicies = (api, ...names) =>
  Promise.all(names.map((Name) => api.put(`/v1/acl/policy/${Name}`, { Name, Rules: NODE_READ })))

function rsaPair() {
  const encoding = (type) => ({ type, format: 'pem' })
  return generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: encoding('spki'),
    privateKeyEncoding: encoding('pkcs1'),
  })
}

const ENTERPRISE_NAMESPACE = ['quota', 'nodePoolConfig', 'vaultConfig', 'consulConfig']

export const NOMAD_CASES = [
  {
    type: 'nomad:Namespace',
    on: 'nomad',
    leaves: ENTERPRISE_NAMESPACE,
    make: (name, api) => ({
      ...describedAt(api, (id) => `/v1/namespace/${id}`),
      full: { name, description: 'one', meta: { a: '1' }, capabilities: { enabledTaskDrivers: ['exec', 'docker'] } },
      stored: { Description: 'one', Meta: { a: '1' }, Capabilities: { EnabledTaskDrivers: ['exec', 'docker'] } },
      respelled: { 'capabilities.enabledTaskDrivers': ['docker', 'exec'] },
      got: { name, meta: { a: '1' } },
      changes: [
        { description: 'two' },
        { meta: { b: 'other' } },
        { 'capabilities.enabledTaskDrivers': ['java'], 'capabilities.disabledTaskDrivers': ['qemu'] },
        { 'capabilities.enabledNetworkModes': ['bridge'], 'capabilities.disabledNetworkModes': ['host'] },
        { '^name': `${name}-b` },
      ],
      minimal: ({ name }) => ({ name }),
      emptied: { Description: '', Capabilities: { EnabledTaskDrivers: expect.toSatisfy((list) => !list?.length) } },
    }),
  },
  {
    type: 'nomad:Namespace',
    on: 'nomad-enterprise',
    leaves: { only: ENTERPRISE_NAMESPACE },
    async make(name, api) {
      for (const Name of [name, `${name}-b`])
        await api.put('/v1/quota', { Name, Limits: [{ Region: 'global', RegionLimit: {} }] })
      const lists = ENTERPRISE_NAMESPACE.slice(1)
      return {
        ...describedAt(api, (id) => `/v1/namespace/${id}`),
        erase: undefined,
        full: { name, description: 'one', quota: name, nodePoolConfig: { alloweds: ['a', 'b'] } },
        stored: { Quota: name, NodePoolConfiguration: { Default: 'default', Allowed: ['a', 'b'] } },
        got: { quota: name },
        changes: [
          { quota: `${name}-b` },
          ...lists.map((field) => ({ [field]: { default: `${field}-1`, alloweds: [`${field}-1`, `${field}-2`] } })),
          ...lists.map((field) => ({ [field]: { denieds: [`${field}-3`] } })),
        ],
        minimal: ({ name, quota }) => ({ name, quota }),
        emptied: { VaultConfiguration: { Default: 'default', Denied: null } },
      }
    },
  },
  {
    type: 'nomad:AclPolicy',
    on: 'nomad',
    make: (name, api) => ({
      ...describedAt(api, (id) => `/v1/acl/policy/${id}`),
      full: { name, description: 'one', rulesHcl: NODE_READ, jobAcl: { jobId: 'web' } },
      stored: { Rules: NODE_READ, JobACL: { Namespace: 'default', JobID: 'web' } },
      respelled: { rulesHcl: '\nnode {\n\tpolicy="read"\n}\n', 'jobAcl.namespace': 'default' },
      got: { rulesHcl: NODE_READ },
      changes: [
        { description: 'two' },
        { rulesHcl: 'node { policy = "deny" }' },
        { jobAcl: { namespace: 'blue', jobId: 'api', group: 'main', task: 'work' } },
        { '^name': `${name}-b` },
      ],
      minimal: ({ name, rulesHcl }) => ({ name, rulesHcl }),
      emptied: { Description: '', JobACL: null },
    }),
  },
  {
    type: 'nomad:AclRole',
    on: 'nomad',
    async make(name, api) {
      const [a, b] = [{ name: `${name}-a` }, { name: `${name}-b` }]
      await addPolicies(api, a.name, b.name)
      return {
        ...describedAt(api, (id) => `/v1/acl/role/${id}`),
        full: { name, description: 'one', policies: [a, b] },
        stored: { Name: name, Description: 'one', Policies: [{ Name: a.name }, { Name: b.name }] },
        respelled: { policies: [b, a] },
        got: { name, policies: [a, b] },
        changes: [
          { description: 'two' },
          { name: `${name}-new` },
          { policies: [b], shows: { Policies: [{ Name: b.name }] } },
        ],
        minimal: ({ policies }) => ({ policies }),
        emptied: { Name: `${name}-new`, Description: '' },
      }
    },
  },
  {
    type: 'nomad:AclToken',
    on: 'nomad',
    async make(name, api) {
      await addPolicies(api, name)
      const role = await api.put('/v1/acl/role', { Name: name, Policies: [{ Name: name }] })
      const path = (id) => `/v1/acl/token/${id}`
      return {
        ...describedAt(api, path),
        tamper: async (id) => api.put(path(id), { ...(await api.get(path(id))), Name: 'by hand' }),
        drift: [{ path: 'name', from: 'by hand', to: name }],
        full: { name, type: 'client', policies: ['a', 'b'], expirationTtl: '1h' },
        stored: { Name: name, Type: 'client', Policies: ['a', 'b'], ExpirationTTL: '1h0m0s' },
        respelled: { policies: ['b', 'a'], expirationTtl: '1h0m0s' },
        got: { name, secretId: '[secret]' },
        changes: [
          { name: `${name}-new` },
          { policies: ['third'] },
          { roles: [{ id: role.ID, name }] },
          { type: 'management', policies: [], roles: [] },
          { '^global': true, shows: { Global: true } },
          { '^expirationTtl': '2h' },
        ],
        minimal: () => ({ type: 'management' }),
        emptyingReplaces: true,
        emptied: { Name: '', Global: false, ExpirationTime: null },
      }
    },
  },
  {
    type: 'nomad:AclAuthMethod',
    on: 'nomad',
    async make(name, api) {
      const [first, second] = [rsaPair(), rsaPair()]
      const authority = readFileSync((await makeCertificates(scratchFolder())).ca.cert, 'utf8')
      const path = (id) => `/v1/acl/auth-method/${id}`
      const oidc = {
        oidcDiscoveryUrl: 'https://login.invalid/',
        oidcClientId: 'nomad',
        allowedRedirectUris: ['https://a.invalid/'],
      }
      const assertion = 'config.oidcClientAssertion'
      const inConfig = (Config) => ({ Config })
      return {
        ...describedAt(api, path),
        tamper: async (id) => api.put(path(id), { ...(await api.get(path(id))), MaxTokenTTL: '5m' }),
        drift: [{ path: 'maxTokenTtl', from: '5m0s', to: '1h' }],
        full: {
          name,
          type: 'OIDC',
          tokenLocality: 'local',
          maxTokenTtl: '1h',
          config: {
            ...oidc,
            oidcClientSecret: 'hunter2',
            oidcScopes: ['a', 'b'],
            clockSkewLeeway: '90s',
            oidcClientAssertion: { keySource: 'nomad' },
          },
        },
        stored: {
          MaxTokenTTL: '1h0m0s',
          Config: {
            OIDCClientID: 'nomad',
            OIDCClientSecret: 'redacted',
            OIDCClientAssertion: { KeyAlgorithm: 'RS256' },
          },
        },
        respelled: {
          maxTokenTtl: '60m',
          'config.oidcScopes': ['b', 'a'],
          'config.clockSkewLeeway': '1m30s',
          [`${assertion}.keyAlgorithm`]: 'RS256',
        },
        got: { type: 'OIDC', config: { oidcClientId: 'nomad', oidcClientSecret: '[secret]' } },
        changes: [
          { tokenLocality: 'global', maxTokenTtl: '2h', tokenNameFormat: 'by-$${value.user}' },
          { default: true, shows: { Default: true } },
          { default: false, shows: { Default: false } },
          {
            'config.oidcDiscoveryUrl': 'https://sso.invalid/',
            'config.oidcClientId': 'other',
            'config.oidcScopes': ['groups'],
          },
          { 'config.oidcClientSecret': 'correct horse', shows: false },
          {
            'config.oidcEnablePkce': true,
            'config.oidcDisableUserinfo': true,
            'config.verboseLogging': true,
            shows: inConfig({ OIDCEnablePKCE: true, OIDCDisableUserInfo: true, VerboseLogging: true }),
          },
          {
            'config.allowedRedirectUris': ['https://b.invalid/'],
            'config.discoveryCaPems': [authority],
            'config.signingAlgs': ['ES256'],
          },
          { 'config.boundAudiences': ['audience'], 'config.boundIssuers': ['issuer'] },
          { 'config.expirationLeeway': '11s', 'config.notBeforeLeeway': '12s', 'config.clockSkewLeeway': '13s' },
          { 'config.claimMappings': { email: 'mail' }, 'config.listClaimMappings': { groups: 'teams' } },
          { [`${assertion}.audiences`]: ['https://token.invalid/'], [`${assertion}.extraHeaders`]: { team: 'shop' } },
          {
            [assertion]: {
              keySource: 'private_key',
              keyAlgorithm: 'RS512',
              privateKey: { pemKey: first.privateKey, keyId: 'first' },
            },
            shows: inConfig({
              OIDCClientAssertion: { KeyAlgorithm: 'RS512', PrivateKey: { KeyID: 'first', KeyIDHeader: 'kid' } },
            }),
          },
          {
            [`${assertion}.privateKey`]: { pemKey: second.privateKey, pemCert: authority, keyIdHeader: 'x5t' },
            shows: inConfig({ OIDCClientAssertion: { PrivateKey: { PemCert: authority, KeyIDHeader: 'x5t' } } }),
          },
          { type: 'JWT', config: { jwtValidationPubKeys: [first.publicKey] } },
          { config: { jwksUrl: 'https://keys.invalid/', jwksCaCert: authority } },
          { '^name': `${name}-b` },
        ],
        minimal: ({ tokenNameFormat: _, ...rest }) => ({ ...rest, config: { jwksUrl: rest.config.jwksUrl } }),
        emptied: { TokenNameFormat: '${auth_method_type}-${auth_method_name}', Config: { JWKSCACert: '' } },
      }
    },
  },
  {
    type: 'nomad:AclBindingRule',
    on: 'nomad',
    async make(name, api) {
      for (const Name of [name, `${name}-b`]) {
        const Config = { JWKSURL: 'https://keys.invalid/' }
        await api.put('/v1/acl/auth-method', { Name, Type: 'JWT', TokenLocality: 'local', MaxTokenTTL: '1h', Config })
      }
      return {
        ...describedAt(api, (id) => `/v1/acl/binding-rule/${id}`),
        full: {
          authMethod: name,
          bindType: 'role',
          bindName: '$${value.team}',
          description: 'one',
          selector: 'ops in list.groups',
        },
        stored: { AuthMethod: name, BindType: 'role', BindName: '${value.team}', Selector: 'ops in list.groups' },
        got: { authMethod: name },
        changes: [
          { description: 'two' },
          { bindType: 'policy', bindName: 'readers' },
          { selector: 'dev in list.groups' },
          { '^authMethod': `${name}-b` },
        ],
        minimal: ({ authMethod }) => ({ authMethod, bindType: 'management' }),
        emptyingReplaces: true,
        emptied: { BindName: '', Description: '', Selector: '' },
      }
    },
  },
  {
    type: 'nomad:Variable',
    on: 'nomad',
    async make(name, api) {
      await api.put(`/v1/namespace/${name}`, { Name: name })
      const at = (id) => `/v1/var/${id.replace('@', '?namespace=')}`
      return {
        fetch: (id) => api.get(at(id)),
        erase: (id) => api.delete(at(id)),
        tamper: (id) => api.put(at(id), { Items: { user: 'shop-user', extra: 'by hand' } }),
        drift: [{ path: 'items.extra', from: '[secret]' }],
        full: { path: `${name}/db`, items: { user: 'shop-user' } },
        stored: { Namespace: 'default', Items: { user: 'shop-user' } },
        respelled: { items: undefined, itemsWo: '{ "user": "shop-user" }' },
        got: { items: { user: '[secret]' } },
        changes: [
          { items: { password: 'hunter2' } },
          { items: undefined, itemsWo: '{"token":"letmein"}', shows: { Items: { token: 'letmein' } } },
          { itemsWoVersion: 2, shows: false },
          { '^path': `${name}/other` },
          { '^namespace': name },
        ],
        minimal: ({ path, namespace }) => ({ path, namespace, items: { only: 'this one' } }),
        emptied: { Items: expect.toSatisfy((items) => Object.keys(items).join() === 'only') },
      }
    },
  },
  {
    type: 'nomad:NodePool',
    on: 'nomad',
    leaves: ['schedulerConfig'],
    make: (name, api) => ({
      ...describedAt(api, (id) => `/v1/node/pool/${id}`),
      full: { name, description: 'one', meta: { a: '1' } },
      stored: { Description: 'one', Meta: { a: '1' } },
      respelled: { nodeIdentityTtl: '1d' },
      got: { name, description: 'one' },
      changes: [
        { description: 'two', meta: { b: 'other' } },
        { nodeIdentityTtl: '2h', shows: { NodeIdentityTTL: 7200e9 } },
        { '^name': `${name}_b` },
      ],
      minimal: ({ name }) => ({ name }),
      emptied: { Description: '', NodeIdentityTTL: 86400e9 },
    }),
  },
  {
    type: 'nomad:NodePool',
    on: 'nomad-enterprise',
    leaves: { only: ['schedulerConfig'] },
    make: (name, api) => ({
      ...describedAt(api, (id) => `/v1/node/pool/${id}`),
      full: { name, description: 'one', schedulerConfig: { schedulerAlgorithm: 'spread' } },
      stored: { SchedulerConfiguration: { SchedulerAlgorithm: 'spread' } },
      got: { schedulerConfig: { schedulerAlgorithm: 'spread' } },
      changes: [
        { 'schedulerConfig.schedulerAlgorithm': 'binpack' },
        {
          'schedulerConfig.memoryOversubscription': 'disabled',
          shows: { SchedulerConfiguration: { MemoryOversubscriptionEnabled: false } },
        },
      ],
      minimal: ({ name }) => ({ name }),
      emptied: { SchedulerConfiguration: null },
    }),
  },
  {
    type: 'nomad:SchedulerConfig',
    on: 'nomad',
    make(_name, api) {
      const path = '/v1/operator/scheduler/configuration'
      const fetch = async () => (await api.get(path)).SchedulerConfig
      const preempting = (kind, field, on) => ({
        [`preemptionConfig.${kind}_scheduler_enabled`]: on,
        shows: { PreemptionConfig: { [`${field}SchedulerEnabled`]: on } },
      })
      return {
        fetch,
        tamper: async () => api.put(path, { ...(await fetch()), SchedulerAlgorithm: 'binpack' }),
        drift: [{ path: 'schedulerAlgorithm', from: 'binpack', to: 'spread' }],
        full: { schedulerAlgorithm: 'spread', preemptionConfig: {} },
        stored: { SchedulerAlgorithm: 'spread', PreemptionConfig: { SystemSchedulerEnabled: true } },
        got: { schedulerAlgorithm: 'spread' },
        changes: [
          { schedulerAlgorithm: 'binpack' },
          { memoryOversubscriptionEnabled: true, shows: { MemoryOversubscriptionEnabled: true } },
          preempting('batch', 'Batch', true),
          preempting('service', 'Service', true),
          preempting('sysbatch', 'SysBatch', true),
          preempting('system', 'System', false),
        ],
        minimal: () => ({}),
        emptied: {
          MemoryOversubscriptionEnabled: false,
          PreemptionConfig: { SystemSchedulerEnabled: true, BatchSchedulerEnabled: false },
        },
        importOp: 'create',
        afterDestroy: async () => expect(await fetch()).toMatchObject({ SchedulerAlgorithm: 'binpack' }),
      }
    },
  },
  {
    type: 'nomad:Job',
    on: 'nomad',
    make(name, api) {
      const file = (id) => `variable "motd" { default = "none" }\n${jobFile(id, { task: 'env { MOTD = var.motd }' })}`
      const fetch = async (id) => [await api.get(`/v1/job/${id}`)].find((job) => !job?.Stop)
      const settings = [
        'policyOverride',
        'preserveCounts',
        'purgeOnDestroy',
        'readAllocationIds',
        'rerunIfDead',
        'detach',
      ]
      const asJson = JSON.stringify({
        ID: `${name}-b`,
        Type: 'service',
        TaskGroups: [
          {
            Name: 'json',
            Count: 1,
            Tasks: [{ Name: 't', Driver: 'raw_exec', Config: { command: '/bin/sleep', args: ['600'] } }],
          },
        ],
      })
      return {
        fetch,
        erase: (id) => api.delete(`/v1/job/${id}?purge=true`),
        tamper: async (id) => api.put('/v1/jobs', { Job: { ...(await fetch(id)), Priority: 70 } }),
        drift: [{ path: 'jobspec.Priority', from: '70', to: '50' }],
        full: { jobspec: file(name), hcl2: { vars: { motd: 'hello' } } },
        stored: { ID: name, TaskGroups: [{ Tasks: [{ Env: { MOTD: 'hello' } }] }] },
        respelled: { jobspec: `# a comment\n${file(name).replaceAll('\n', '\n\n  ')}` },
        importId: (id) => `${id}@default`,
        got: { name, type: 'service' },
        changes: [
          { 'hcl2.vars': { motd: 'goodbye' } },
          {
            'hcl2.vars': {},
            'hcl2.varFiles': ['motd = "filed"'],
            shows: { TaskGroups: [{ Tasks: [{ Env: { MOTD: 'filed' } }] }] },
          },
          {
            ...Object.fromEntries(settings.map((field) => [field, true])),
            'hcl2.enabled': true,
            'hcl2.allowFs': false,
            shows: false,
          },
          { '^jobspec': file(`${name}-b`), shows: { ID: `${name}-b` } },
          { jobspec: asJson, json: true, hcl2: {}, shows: { TaskGroups: [{ Name: 'json' }] } },
          { deregisterOnDestroy: false, deregisterOnIdChange: false, shows: false },
        ],
        minimal: () => ({ jobspec: file(`${name}-b`) }),
        emptied: { TaskGroups: [{ Tasks: [{ Env: { MOTD: 'none' } }] }] },
      }
    },
  },
  {
    type: 'nomad:QuotaSpecification',
    on: 'nomad-enterprise',
    make(name, api) {
      const limit = 'limits[0].regionLimit'
      const amounts = {
        cpu: 1,
        cores: 2,
        memoryMb: 3,
        memoryMaxMb: 4,
        devices: [{ name: 'fpga', count: 5 }],
        storage: { variablesMb: 6, hostVolumesMb: -1 },
      }
      const Amounts = {
        CPU: 1,
        Cores: 2,
        MemoryMB: 3,
        MemoryMaxMB: 4,
        Devices: [{ Name: 'fpga', Count: 5 }],
        Storage: { VariablesMB: 6, HostVolumesMB: -1 },
      }
      const [here, there] = [
        { region: 'global', regionLimit: { cpu: 500 } },
        { region: 'eu', regionLimit: { memoryMb: 256 } },
      ]
      return {
        ...describedAt(
          api,
          (id) => `/v1/quota/${id}`,
          () => '/v1/quota',
        ),
        full: { name, description: 'one', limits: [here, there] },
        stored: {
          Limits: expect.arrayContaining([
            expect.objectContaining({ Region: 'global', RegionLimit: expect.objectContaining({ CPU: 500 }) }),
          ]),
        },
        respelled: { limits: [there, { ...here, regionLimit: { cpu: 500, cores: 0 } }] },
        got: { name, description: 'one' },
        changes: [
          { description: 'two' },
          { limits: [{ region: 'global', regionLimit: amounts }], shows: { Limits: [{ RegionLimit: Amounts }] } },
          {
            [`${limit}.nodePools`]: [{ nodePool: 'default', ...amounts }],
            shows: { Limits: [{ RegionLimit: { NodePools: [{ NodePool: 'default', ...Amounts }] } }] },
          },
          { '^name': `${name}-b` },
        ],
        minimal: ({ name }) => ({ name, limits: [{ region: 'global', regionLimit: {} }] }),
        emptied: { Description: '', Limits: [{ RegionLimit: { CPU: 0, MemoryMB: 0 } }] },
      }
    },
  },
  {
    type: 'nomad:SentinelPolicy',
    on: 'nomad-enterprise',
    make: (name, api) => ({
      ...describedAt(api, (id) => `/v1/sentinel/policy/${id}`),
      full: {
        name,
        description: 'one',
        scope: 'submit-job',
        enforcementLevel: 'advisory',
        policy: 'main = rule { true }',
      },
      stored: { Scope: 'submit-job', EnforcementLevel: 'advisory', Policy: 'main = rule { true }' },
      respelled: { policy: '\nmain = rule { true }\n' },
      got: { scope: 'submit-job' },
      changes: [
        { description: 'two', policy: 'main = rule { 1 == 1 }' },
        { scope: 'submit-csi-volume', enforcementLevel: 'soft-mandatory' },
        { '^name': `${name}-b` },
      ],
      minimal: ({ description: _, ...rest }) => rest,
      emptied: { Description: '' },
    }),
  },
]
