import { z } from 'zod'
import { duration } from '../duration.ts'

export const PERMISSIONS = [
  'read',
  'plan',
  'check',
  'apply',
  'set',
  'rollback',
  'destroy',
  'release',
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
  permissions: z.array(z.enum(PERMISSIONS)).min(1),
  stacks: z.array(pattern).min(1),
  targets: z.array(pattern).default(['*']),
  own: z.boolean().default(false),
  templates: none,
  set: none,
  types: none,
  nomadNamespaces: none,
  consulPrefixes: none,
  secrets: none,
  maxTtl: duration.optional(),
  maxStacks: z.int().min(0).optional(),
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
    permissions: [...CHANGING, 'release', 'resources', 'data', 'import', 'cancel', 'redeliver', 'freeze'],
    ...ANY_RESOURCE,
  }),
  approver: everywhere({ permissions: ['read', 'approve'] }),
  requester: everywhere({ permissions: [...CHANGING, 'reveal'], own: true, templates: ALL, set: ALL, maxStacks: 10 }),
  viewer: everywhere({ permissions: ['read'] }),
}

export function roleNames(configured: Record<string, unknown>): string[] {
  return [...Object.keys(BUILT_IN_ROLES), ...Object.keys(configured)]
}
