import { z } from 'zod'
import { duration } from '../util/duration.ts'

const PERMISSIONS = [
  'read',
  'plan',
  'check',
  'apply',
  'set',
  'rollback',
  'destroy',
  'release',
  'operate',
  'resources',
  'data',
  'import',
  'reveal',
  'approve',
  'cancel',
  'redeliver',
  'freeze',
  'break-glass',
  'audit',
  'tokens',
] as const

export type Permission = (typeof PERMISSIONS)[number]

const pattern = z
  .string()
  .min(1)
  .refine((text) => !/[{}]/.test(text.replace(/\{(team|user)\}/g, '')), 'the only placeholders are {team} and {user}')

const none = z.array(pattern).default([])

export const grantSchema = z.strictObject({
  permissions: z.array(z.enum(PERMISSIONS)).min(1).describe('The permissions that the grant gives'),
  stacks: z.array(pattern).min(1).describe('The names of the stacks that it applies to'),
  targets: z.array(pattern).default(['*']).describe('The targets that it applies to'),
  own: z.boolean().default(false).describe('Limits the grant to stacks that its holder created'),
  templates: none.describe('The templates that it may use'),
  set: none.describe('The parameters or variables that `set` may change'),
  types: none.describe('The resource types and data sources allowed, such as `consul:Keys` or `nomad:get*`'),
  nomadNamespaces: none.describe('The Nomad namespaces that resources and data sources may use'),
  consulPrefixes: none.describe('The Consul key prefixes that resources and data sources may use'),
  secrets: none.describe('The named secrets that it may use'),
  maxTtl: duration.optional().describe('How long a new stack lives at most'),
  maxStacks: z.int().min(0).optional().describe('How many stacks the principal may own'),
})

export type Grant = z.output<typeof grantSchema>

/** The lists in a grant that say what a request may use. */
export type Scope = 'templates' | 'set' | 'types' | 'nomadNamespaces' | 'consulPrefixes' | 'secrets'

const ALL = ['*']
const ANY_RESOURCE = { templates: ALL, set: ALL, types: ALL, nomadNamespaces: ALL, consulPrefixes: ALL }
const CHANGING: Permission[] = ['read', 'plan', 'check', 'apply', 'set', 'rollback', 'destroy']

const everywhere = (grant: Partial<Grant>): Grant[] => [grantSchema.parse({ stacks: ALL, ...grant })]

export const BUILT_IN_ROLES: Record<string, Grant[]> = {
  admin: everywhere({ permissions: [...PERMISSIONS], ...ANY_RESOURCE, secrets: ALL }),
  operator: everywhere({
    permissions: [...CHANGING, 'release', 'operate', 'resources', 'data', 'import', 'cancel', 'redeliver', 'freeze'],
    ...ANY_RESOURCE,
  }),
  approver: everywhere({ permissions: ['read', 'approve'] }),
  requester: everywhere({ permissions: [...CHANGING, 'reveal'], own: true, templates: ALL, set: ALL, maxStacks: 10 }),
  viewer: everywhere({ permissions: ['read'] }),
}

export function roleNames(configured: Record<string, unknown>): string[] {
  return [...Object.keys(BUILT_IN_ROLES), ...Object.keys(configured)]
}
