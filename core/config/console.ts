import { z } from 'zod'
import { duration, parseDuration } from '../duration.ts'
import { isTrustworthy } from './guards.ts'

const provider = z.strictObject({
  issuer: z.string().refine(isTrustworthy, 'must be an https URL'),
  clientId: z.string().min(1),
  clientSecret: z.string().min(1).optional().describe('Left out for a public client'),
  label: z.string().min(1).default('single sign-on').describe('Completes "Sign in with"'),
  scopes: z.array(z.string().regex(/^\S+$/, 'must be one word')).default(['email']),
  emailClaim: z.string().min(1).default('email'),
  groupsClaim: z.string().min(1).default('groups'),
  roles: z.record(z.string(), z.array(z.string())).default({}).describe("By the provider's name for a group"),
})

export const consoleSchema = z.strictObject({
  session: duration
    .refine(
      (text) => !(parseDuration(text) < 1000 || parseDuration(text) > parseDuration('30d')),
      'must be from 1s to 30d',
    )
    .default('8h'),
  oidc: provider.optional(),
})

export type SignInProvider = z.output<typeof provider>
