import { generateKeyPairSync } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { makeCertificates } from '../../support/certificates.ts'
import { PLUGINS, startCsiPlugins } from '../../support/csi/start.ts'
import { jobFile } from '../../support/documents.ts'
import { scratchFolder } from '../../support/stackhand.ts'

const NODE_READ = 'node { policy = "read" }'
const ACCESS = ['nodePoolConfig', 'vaultConfig', 'consulConfig']
const NEVER_WITHOUT = ['left out', 'emptied', 'removed']

const at = (api, path, writeTo?) => ({
  fetch: (id) => api.get(`${path}/${id}`),
  put: (id, object) => api.put(writeTo ?? `${path}/${id}`, object),
})

function bothEditions(type, enterprise, make) {
  return [
    { type, on: 'nomad', leaves: enterprise, make: (name, api) => make(name, api, false) },
    { type, on: 'nomad-enterprise', leaves: { only: enterprise }, make: (name, api) => make(name, api, true) },
  ]
}

async function addPolicies(api, name) {
  const names = [`${name}-a`, `${name}-b`]
  for (const Name of names) await api.put(`/v1/acl/policy/${Name}`, { Name, Rules: NODE_READ })
  return names
}

async function authMethod(_name, api) {
  const pem = (type) => ({ type, format: 'pem' })
  const keys = [1, 2].map(() =>
    generateKeyPairSync('rsa', {
      modulusLength: 2048,
      publicKeyEncoding: pem('spki'),
      privateKeyEncoding: pem('pkcs1'),
    }),
  )
  const made = await makeCertificates(scratchFolder())
  const certificates = [made.ca.cert, made.server.cert].map((file) => readFileSync(file, 'utf8'))
  const urls = ['https://one.invalid/', 'https://two.invalid/']
  const config = {
    oidcDiscoveryUrl: 'https://login.invalid/',
    oidcClientId: 'nomad',
    oidcClientSecret: 'a-client-secret-of-at-least-32-bytes',
    allowedRedirectUris: urls,
  }
  const [assertion, key] = ['config.oidcClientAssertion', 'config.oidcClientAssertion.privateKey']
  const withKey = { [`${assertion}.keySource`]: 'private_key' }
  const masked = { stored: (secret) => secret && 'redacted', byHand: false }
  return {
    ...at(api, '/v1/acl/auth-method'),
    // Nomad would take its own mask for a secret.
    put(id, method) {
      const { PrivateKey } = method.Config.OIDCClientAssertion ?? {}
      method.Config.OIDCClientSecret &&= config.oidcClientSecret
      if (PrivateKey) PrivateKey.PemKey = keys[0].privateKey
      return api.put(`/v1/acl/auth-method/${id}`, method)
    },
    base: (name) => ({ name, type: 'OIDC', tokenLocality: 'local', maxTokenTtl: '1h', config }),
    within: { [assertion]: { keySource: 'nomad' }, [key]: { pemKey: keys[0].privateKey, keyId: 'first' } },
    names: { discoveryCaPems: 'DiscoveryCaPem', boundIssuers: 'BoundIssuer', audiences: 'Audience' },
    fields: {
      maxTokenTtl: { values: ['2m', '3m'], skips: ['emptied'] },
      'config.oidcDiscoveryUrl': { values: urls, skips: NEVER_WITHOUT },
      'config.oidcClientId': { skips: NEVER_WITHOUT },
      'config.oidcClientSecret': {
        ...masked,
        values: ['first-secret', 'second-secret'],
        with: { [assertion]: { keySource: 'nomad' } },
      },
      'config.allowedRedirectUris': { skips: NEVER_WITHOUT },
      'config.discoveryCaPems': { values: certificates.map((one) => [one]) },
      'config.jwtValidationPubKeys': { values: keys.map(({ publicKey }) => [publicKey]) },
      'config.jwksUrl': { values: urls },
      'config.jwksCaCert': { values: certificates },
      'config.signingAlgs': { values: [['RS256', 'ES256'], ['RS512']] },
      [`${assertion}.keySource`]: { values: ['nomad', 'client_secret'] },
      [`${assertion}.audiences`]: { stored: (all) => (all?.length ? all : [config.oidcDiscoveryUrl]) },
      [`${assertion}.keyAlgorithm`]: { values: ['RS384', 'RS512'], stored: (name) => name || 'RS256' },
      [key]: { with: withKey, skips: NEVER_WITHOUT },
      [`${key}.pemKey`]: {
        ...masked,
        with: withKey,
        values: keys.map(({ privateKey }) => privateKey),
        skips: NEVER_WITHOUT,
      },
      [`${key}.pemCert`]: { with: { ...withKey, [`${key}.keyId`]: '' }, values: certificates, skips: NEVER_WITHOUT },
      [`${key}.keyId`]: { with: withKey, skips: NEVER_WITHOUT },
      [`${key}.keyIdHeader`]: {
        with: { ...withKey, [`${key}.keyId`]: '', [`${key}.pemCert`]: certificates[0] },
        values: ['x5t', 'x5t#S256'],
        stored: (header) => header || 'x5t#S256',
      },
    },
  }
}

async function volume(api, own) {
  await startCsiPlugins()
  const writer = { accessMode: 'single-node-writer', attachmentMode: 'file-system' }
  const topologies = [{ segments: { rack: 'r1' } }]
  const segments = { values: [{ rack: 'r1' }], skips: ['emptied'] }
  return {
    base: (name) => ({ volumeId: name, name, pluginId: PLUGINS[0], capabilities: [writer], ...own.base?.(name) }),
    fetch: (id) => api.get(`/v1/volume/csi/${id}`),
    put: (id, object) => api.put(`/v1/volume/csi/${id}`, { Volumes: [object] }),
    within: { 'topologyRequest.required': { topologies }, ...own.within?.(topologies) },
    names: {
      capabilities: 'RequestedCapabilities',
      topologyRequest: 'RequestedTopologies',
      topologies: '',
      capacityMin: 'RequestedCapacityMin',
      capacityMax: 'RequestedCapacityMax',
    },
    unsent: ['secrets', ...(own.unsent ?? [])],
    fields: {
      secrets: { values: [{ key: 'first-secret' }, { key: 'second-secret' }] },
      'mountOptions.mountFlags': { stored: (flags) => (flags?.length ? ['[REDACTED]'] : []) },
      'topologyRequest.required.topologies.segments': segments,
      ...own.fields(segments, writer),
    },
  }
}

export const NOMAD_FIELDS = [
  ...bothEditions('nomad:Namespace', ['quota', ...ACCESS], async (name, api, enterprise) => {
    const quotas = enterprise ? [`${name}-a`, `${name}-b`] : []
    for (const Name of quotas) await api.put('/v1/quota', { Name, Limits: [{ Region: 'global', RegionLimit: {} }] })
    return {
      ...at(api, '/v1/namespace'),
      base: (name) => ({ name }),
      names: {
        ...Object.fromEntries(ACCESS.map((block) => [block, `${block}uration`])),
        alloweds: 'Allowed',
        denieds: 'Denied',
      },
      fields: { quota: { values: quotas } },
    }
  }),
  ...bothEditions('nomad:NodePool', ['schedulerConfig'], (_name, api) => ({
    ...at(api, '/v1/node/pool'),
    // Nomad gives nanoseconds, and takes only text.
    put: (id, pool) => api.put(`/v1/node/pool/${id}`, { ...pool, NodeIdentityTTL: `${pool.NodeIdentityTTL}ns` }),
    base: (name) => ({ name }),
    names: { schedulerConfig: 'SchedulerConfiguration' },
    fields: {
      'schedulerConfig.memoryOversubscription': {
        read: (pool) =>
          ({ true: 'enabled', false: 'disabled' })[pool.SchedulerConfiguration?.MemoryOversubscriptionEnabled],
      },
    },
  })),
  {
    type: 'nomad:AclPolicy',
    on: 'nomad',
    make: (_name, api) => ({
      ...at(api, '/v1/acl/policy'),
      base: (name) => ({ name, rulesHcl: NODE_READ }),
      names: { rulesHcl: 'Rules' },
      within: { jobAcl: { jobId: 'no-such-job' } },
      fields: {
        rulesHcl: { values: [NODE_READ, 'node { policy = "deny" }'], skips: ['emptied'] },
        jobAcl: { with: { rulesHcl: 'quota { policy = "read" }' }, values: [{}, { jobId: 'no-such-job' }] },
        'jobAcl.jobId': { with: { 'jobAcl.namespace': 'no-such-namespace' } },
        'jobAcl.task': { with: { 'jobAcl.group': 'main' } },
      },
    }),
  },
  {
    type: 'nomad:AclRole',
    on: 'nomad',
    async make(name, api) {
      const policies = await addPolicies(api, name)
      return {
        ...at(api, '/v1/acl/role'),
        base: (name) => ({ name, policies: [{ name: policies[0] }] }),
        fields: { name: { values: policies, skips: NEVER_WITHOUT }, 'policies.name': { values: policies } },
      }
    },
  },
  {
    type: 'nomad:AclToken',
    on: 'nomad',
    async make(name, api) {
      const roles = []
      for (const Name of await addPolicies(api, name))
        roles.push(await api.put('/v1/acl/role', { Name, Policies: [{ Name }] }))
      return {
        ...at(api, '/v1/acl/token'),
        base: (name) => ({ name, type: 'client', policies: ['any'] }),
        within: { roles: [{ id: roles[0].ID }] },
        unsent: ['roles.name'],
        fields: {
          // The other type takes no policies, so the conformance suite changes the two together.
          type: { values: ['client'] },
          policies: { with: { roles: [{ id: roles[0].ID }] } },
          'roles.id': { values: roles.map(({ ID }) => ID) },
          expirationTtl: { values: ['1h', '2h'] },
        },
      }
    },
  },
  { type: 'nomad:AclAuthMethod', on: 'nomad', make: authMethod },
  {
    type: 'nomad:AclBindingRule',
    on: 'nomad',
    async make(name, api) {
      const methods = [name, `${name}-b`]
      for (const Name of methods) {
        const Config = { JWKSURL: 'https://keys.invalid/' }
        await api.put('/v1/acl/auth-method', { Name, Type: 'JWT', TokenLocality: 'local', MaxTokenTTL: '1h', Config })
      }
      return {
        ...at(api, '/v1/acl/binding-rule'),
        base: (name) => ({ authMethod: methods[0], bindType: 'role', bindName: name }),
        fields: {
          authMethod: { values: methods },
          description: { byHand: 'not emptied' },
          selector: { values: ['ops in list.groups', 'dev in list.groups'], byHand: 'not emptied' },
        },
      }
    },
  },
  {
    type: 'nomad:Variable',
    on: 'nomad',
    make: (_name, api) => ({
      base: (path) => ({ path, items: { user: 'shop-user' } }),
      fetch: (_id, { path }) => api.get(`/v1/var/${path}`),
      put: (_id, { Items }, { path }) => api.put(`/v1/var/${path}`, { Items }),
      unsent: ['itemsWoVersion'],
      fields: {
        items: {
          values: [
            { a: 'first-item', c: 'third-item' },
            { a: 'second-item', b: '' },
          ],
        },
        itemsWo: {
          with: { items: {} },
          values: ['{"a":"first-item"}', '{"b":""}'],
          read: ({ Items }) => JSON.stringify(Items),
        },
      },
    }),
  },
  {
    type: 'nomad:SchedulerConfig',
    on: 'nomad',
    make: (_name, api) => ({
      single: true,
      base: () => ({}),
      fetch: async () => (await api.get('/v1/operator/scheduler/configuration')).SchedulerConfig,
      put: (_id, config) => api.put('/v1/operator/scheduler/configuration', config),
    }),
  },
  {
    type: 'nomad:Job',
    on: 'nomad',
    // What is inside a job has a sweep of its own.
    leaves: ['jobspec', 'json', 'hcl2.allowFs'],
    make: (_name, api) => ({
      base: (name) => ({
        jobspec: `variable "motd" { default = "none" }\n${jobFile(name, { type: 'batch', top: 'parameterized {}\nmeta { motd = var.motd }' })}`,
        detach: true,
      }),
      fetch: (id) => api.get(`/v1/job/${id}`),
      put: (_id, Job) => api.put('/v1/jobs', { Job }),
      unsent: [
        'hcl2.enabled',
        'detach',
        'preserveCounts',
        'rerunIfDead',
        'policyOverride',
        'deregisterOnDestroy',
        'deregisterOnIdChange',
        'purgeOnDestroy',
        'readAllocationIds',
      ],
      fields: {
        'hcl2.vars': {
          values: [{ motd: 'one' }, { motd: '' }],
          read: ({ Meta }) => Meta,
          stored: (vars) => ({ motd: 'none', ...vars }),
          shownAs: 'jobspec.Meta',
        },
        'hcl2.varFiles': {
          values: [['motd = "one"'], ['motd = "one"', 'motd = "two"']],
          read: ({ Meta }) => Meta,
          stored: (files) => ({ motd: files?.at(-1)?.split('"')[1] ?? 'none' }),
          shownAs: 'jobspec.Meta',
        },
      },
    }),
  },
  {
    type: 'nomad:Volume',
    on: 'nomad',
    make: (_name, api) =>
      volume(api, {
        base: (name) => ({ externalId: name }),
        unsent: ['deregisterOnDestroy'],
        fields: (_segments, writer) => {
          const short = (field) => ({
            with: { capabilities: [], ...writer },
            read: (live) => live.RequestedCapabilities[0][field],
          })
          return {
            accessMode: short('AccessMode'),
            attachmentMode: short('AttachmentMode'),
            context: { byHand: 'not emptied' },
          }
        },
      }),
  },
  {
    type: 'nomad:ExternalVolume',
    on: 'nomad',
    make: (_name, api) =>
      volume(api, {
        within: (topologies) => ({ 'topologyRequest.preferred': { topologies } }),
        fields(segments) {
          // A volume never shrinks, and Nomad never forgets a size.
          const size = {
            values: ['2097152', '4194304'],
            stored: Number,
            skips: ['set again', 'removed'],
            byHand: false,
          }
          return { capacityMin: size, capacityMax: size, 'topologyRequest.preferred.topologies.segments': segments }
        },
      }),
  },
  {
    type: 'nomad:QuotaSpecification',
    on: 'nomad-enterprise',
    make: (_name, api) => ({
      ...at(api, '/v1/quota', '/v1/quota'),
      base: (name) => ({ name, limits: [{ region: 'global', regionLimit: {} }] }),
      within: {
        'limits.regionLimit.devices': [{ name: 'fpga' }],
        'limits.regionLimit.nodePools': [{ nodePool: 'default' }],
        'limits.regionLimit.nodePools.devices': [{ name: 'fpga' }],
      },
    }),
  },
  {
    type: 'nomad:SentinelPolicy',
    on: 'nomad-enterprise',
    make: (_name, api) => ({
      ...at(api, '/v1/sentinel/policy'),
      base: (name) => ({ name, scope: 'submit-job', enforcementLevel: 'advisory', policy: 'main = rule { true }' }),
      fields: { policy: { values: ['main = rule { 1 == 1 }', 'main = rule { 2 == 2 }'] } },
    }),
  },
]
