import { z } from 'zod'
import { duration } from '../duration.ts'
import { PRINCIPAL_NAME, ROLES } from '../identity.ts'
import { refused } from '../input/shape.ts'
import { parseCallbackUrl } from './allow-list.ts'

export const NAME = /^[a-z0-9][a-z0-9._-]{0,99}$/
export const NAME_RULE =
  "must be up to 100 lower-case letters, digits, '-', '_' or '.', starting with a letter or digit"

const NOT_YET = 'is not available in this version of stackhand'

const address = z.string().refine((text) => {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`)
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password
}, 'must be an http or https address without a password, such as https://cluster.example.com:4646')

const headerValue = z.string().regex(/^[\x20-\x7e]*$/, 'must be one line of printable ASCII')

const connection = {
  address,
  cluster: z.string().min(1).optional().describe('Names the cluster for claims, so that its address may change'),
  httpAuth: z.string().optional().describe('user:password for a proxy in front of the server'),
  headers: z.array(z.strictObject({ name: z.string().regex(/^[\w-]+$/), value: headerValue })).optional(),
  tlsServerName: z.string().optional(),
  caFile: z.string().optional(),
  caPath: z.string().optional(),
  caPem: z.string().optional(),
  certFile: z.string().optional(),
  certPem: z.string().optional(),
  keyFile: z.string().optional(),
  keyPem: z.string().optional(),
}

const nomadSettings = z.strictObject({
  ...connection,
  secretId: headerValue.optional(),
  region: z.string().optional(),
  skipVerify: z.boolean().optional(),
})

const consulSettings = z.strictObject({
  ...connection,
  token: headerValue.optional(),
  scheme: z.enum(['http', 'https']).optional(),
  datacenter: z.string().optional(),
  namespace: z.string().optional(),
  insecureHttps: z.boolean().optional(),
})

const target = z.strictObject({
  nomad: nomadSettings.optional(),
  consul: consulSettings.optional(),
  kubernetes: refused(NOT_YET),
  cpln: refused(NOT_YET),
  approval: z.enum(['never', 'destructive', 'always']).default('never'),
})

const allowedUrl = z.string().refine((text) => {
  const url = parseCallbackUrl(text)
  return url !== undefined && url.search === '' && !text.includes('*')
}, 'must be an http or https URL without a password, query or wildcard, such as https://ci.example.com/hooks/')

const person = z.strictObject({
  roles: z.array(z.enum(Object.keys(ROLES))).default([]),
  slack: z.string().optional(),
  github: z.string().optional(),
  email: z.string().optional(),
})

export const configSchema = z.strictObject({
  state: z
    .strictObject({
      backend: z
        .string()
        .regex(/^file:\/\/./, 'must be a file:// URL; other backends are not available in this version of stackhand')
        .default('file://.stackhand/state'),
    })
    .prefault({}),
  targets: z
    .record(z.string().regex(NAME, NAME_RULE), target)
    .refine((targets) => Object.keys(targets).length > 0, 'needs at least one target'),
  callbacks: z
    .strictObject({
      allow: z.array(allowedUrl).default([]),
      timeout: duration.default('15s'),
      retry: z.array(duration).default(['5s', '30s', '5m', '30m', '2h', '5h', '10h', '14h']),
    })
    .prefault({}),
  people: z
    .record(z.string().regex(PRINCIPAL_NAME, "must be letters, digits, '_', '.', '@' or '-'"), person)
    .default({}),
  limits: z
    .strictObject({
      concurrency: z.int().min(1).max(256).default(8),
      lease: duration.default('15s'),
      approval: duration.default('24h'),
    })
    .prefault({}),
  hooks: refused(NOT_YET),
  roles: refused(NOT_YET),
  policy: refused(NOT_YET),
  templates: refused(NOT_YET),
  notify: refused(NOT_YET),
  retention: refused(NOT_YET),
})

export type Config = z.output<typeof configSchema>
export type TargetConfig = z.output<typeof target>
export type NomadSettings = z.output<typeof nomadSettings>
export type ConsulSettings = z.output<typeof consulSettings>

export const PACKAGES = ['nomad', 'consul'] as const
export type PackageName = (typeof PACKAGES)[number]
