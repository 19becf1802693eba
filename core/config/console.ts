import { z } from 'zod'
import { duration, parseDuration } from '../util/duration.ts'
import { httpsUrl } from './fields.ts'
import { trustEmails } from './guards.ts'

const provider = z.strictObject({
  issuer: httpsUrl.describe("The identity provider's URL, from which its endpoints are discovered"),
  clientId: z.string().min(1).describe('The client ID that the provider gave to stackhand'),
  clientSecret: z.string().min(1).optional().describe("The client's secret. Leave it out for a public client"),
  label: z.string().min(1).default('single sign-on').describe('What follows "Sign in with" on the sign-in button'),
  scopes: z
    .array(z.string().regex(/^\S+$/, 'must be one word'))
    .default(['email'])
    .describe('The scopes to request in addition to `openid`'),
  emailClaim: z.string().min(1).default('email').describe("The claim that holds the person's email address"),
  trustEmails,
  groupsClaim: z.string().min(1).default('groups').describe("The claim that lists the person's groups"),
  roles: z.record(z.string(), z.array(z.string())).default({}).describe("Maps a provider's group to its roles"),
})

export const consoleSchema = z.strictObject({
  session: duration
    .refine(
      (text) => !(parseDuration(text) < 1000 || parseDuration(text) > parseDuration('30d')),
      'must be from 1s to 30d',
    )
    .default('8h')
    .describe('How long a sign-in lasts, up to 30 days'),
  oidc: provider.optional(),
})

export type SignInProvider = z.output<typeof provider>
