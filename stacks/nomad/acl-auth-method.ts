import { z } from 'zod'
import { refused } from '../../core/input/shape.ts'
import { duration } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { flag, secretText, text, textMap, textSet } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { nomadName } from './name.ts'
import { storedAt, wireFormat } from './stored.ts'

const leeway = duration.default('0s')
const unread = secretText.default('').meta({ writeOnly: true })
const onServer = (instead: string): z.ZodOptional<z.ZodNever> =>
  refused(`is refused: a request names no file on a server; give the content as ${instead}, with fn::readFile`)

const assertion = z.strictObject({
  keySource: z.enum(['nomad', 'private_key', 'client_secret']),
  audiences: textSet.describe('The discovery URL by default'),
  keyAlgorithm: text.describe('`RS256` by default, and `HS256` for a client secret'),
  extraHeaders: textMap,
  privateKey: z
    .strictObject({
      pemKey: unread,
      pemCert: text,
      keyId: text,
      keyIdHeader: text.describe('`kid` with a `keyId` by default, and `x5t#S256` with a certificate'),
      pemKeyFile: onServer('pemKey'),
      pemCertFile: onServer('pemCert'),
    })
    .optional(),
})

const inputs = z.strictObject({
  name: nomadName,
  type: z.enum(['OIDC', 'JWT']),
  tokenLocality: z.enum(['local', 'global']),
  maxTokenTtl: duration,
  tokenNameFormat: z
    .string()
    .min(1)
    .default('${auth_method_type}-${auth_method_name}')
    .describe('Write each `${` as `$${`'),
  default: flag,
  config: z.strictObject({
    oidcDiscoveryUrl: text,
    oidcClientId: text,
    oidcClientSecret: unread,
    oidcClientAssertion: assertion.optional(),
    oidcEnablePkce: flag,
    oidcDisableUserinfo: flag,
    oidcScopes: textSet,
    allowedRedirectUris: textSet,
    discoveryCaPems: textSet,
    jwtValidationPubKeys: textSet,
    jwksUrl: text,
    jwksCaCert: text,
    boundAudiences: textSet,
    boundIssuers: textSet,
    signingAlgs: textSet,
    expirationLeeway: leeway,
    notBeforeLeeway: leeway,
    clockSkewLeeway: leeway,
    claimMappings: textMap,
    listClaimMappings: textMap,
    verboseLogging: flag,
  }),
})

type Assertion = z.output<typeof assertion>

const wire = wireFormat(inputs, {
  maxTokenTtl: 'MaxTokenTTL',
  audiences: 'Audience',
  keyId: 'KeyID',
  keyIdHeader: 'KeyIDHeader',
  oidcDiscoveryUrl: 'OIDCDiscoveryURL',
  oidcClientId: 'OIDCClientID',
  oidcClientSecret: 'OIDCClientSecret',
  oidcClientAssertion: 'OIDCClientAssertion',
  oidcEnablePkce: 'OIDCEnablePKCE',
  oidcDisableUserinfo: 'OIDCDisableUserInfo',
  oidcScopes: 'OIDCScopes',
  allowedRedirectUris: 'AllowedRedirectURIs',
  discoveryCaPems: 'DiscoveryCaPem',
  jwtValidationPubKeys: 'JWTValidationPubKeys',
  jwksUrl: 'JWKSURL',
  jwksCaCert: 'JWKSCACert',
  boundIssuers: 'BoundIssuer',
})

/** What Nomad shows in the place of a secret. */
const REDACTED = 'redacted'

const claimFor = claimsById('acl-auth-method', (name) => `the Nomad ACL auth method "${name}"`)

export const aclAuthMethod = defineResource({
  type: 'nomad:index/aclAuthMethod:AclAuthMethod',
  description: 'A way to log in, by OIDC or JWT. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/acl/auth-method', claimFor, wire.decode),

  async write({ desired, found }, { api }) {
    const { config } = desired.inputs
    if ([config.oidcClientSecret, config.oidcClientAssertion?.privateKey?.pemKey].includes(REDACTED)) {
      const message = 'Nomad does not give its secrets back, so ignoreChanges cannot keep them; declare them'
      throw new StackhandError('invalid_document', message)
    }
    const path = found ? route`/v1/acl/auth-method/${desired.id}` : '/v1/acl/auth-method'
    await api.upsert(path, wire.encode(desired.inputs))
  },

  diff: {
    normalize(wanted, { inputs: live }, { config: before }) {
      const { oidcClientSecret, oidcClientAssertion: now, oidcDiscoveryUrl } = live.config
      const unmasked = (value: string, written = ''): string => (value === REDACTED && written) || value
      const privateKey = now?.privateKey && {
        ...now.privateKey,
        pemKey: unmasked(now.privateKey.pemKey, before.oidcClientAssertion?.privateKey?.pemKey),
      }
      const config = {
        ...live.config,
        oidcClientSecret: unmasked(oidcClientSecret, before.oidcClientSecret),
        oidcClientAssertion:
          now && withoutDefaults({ ...now, privateKey }, wanted.config.oidcClientAssertion, oidcDiscoveryUrl),
      }
      return { ...live, config }
    },
  },
})

/** Empties what Nomad has filled in by itself, where `wanted` leaves it to Nomad. */
function withoutDefaults(live: Assertion, wanted: Assertion | undefined, discoveryUrl: string): Assertion {
  const { audiences, keyAlgorithm, keySource, privateKey: key } = live
  const usualAlgorithm = keySource === 'client_secret' ? 'HS256' : 'RS256'
  const usualHeader = key?.keyId ? 'kid' : 'x5t#S256'
  return {
    ...live,
    audiences: !wanted?.audiences.length && sameJson(audiences, [discoveryUrl]) ? [] : audiences,
    keyAlgorithm: !wanted?.keyAlgorithm && keyAlgorithm === usualAlgorithm ? '' : keyAlgorithm,
    privateKey:
      key && !wanted?.privateKey?.keyIdHeader && key.keyIdHeader === usualHeader ? { ...key, keyIdHeader: '' } : key,
  }
}
