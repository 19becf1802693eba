import { z } from 'zod'
import { filterValues, isPlainObject, mapValues } from '../util/json.ts'
import { groups, httpsUrl } from './fields.ts'
import { type GitHook, type GitHubSettings, gitHostSchema, gitHubSchema } from './git-hooks.ts'

const secret = z.string().min(1)
const header = z.string().regex(/^[\w-]+$/, "must be a header's name")
const expression = z.string().min(1)
const longSecret = z.string().min(16, 'must be at least 16 characters; make one with "openssl rand -hex 32"')

const slack = z.strictObject({
  signingSecret: secret.describe("The signing secret on the Slack app's Basic Information page"),
  previousSigningSecret: secret.optional().describe('The old secret, which is still accepted while you rotate it'),
  botToken: secret.describe("The Slack app's bot token, which begins with `xoxb-`"),
  team: z
    .string()
    .regex(/^[TE][A-Z0-9]+$/, "must be the workspace's ID, such as T0123ABCD")
    .describe('The ID of the Slack workspace or Enterprise Grid that may send commands'),
  apiUrl: httpsUrl.default('https://slack.com/api/').describe("The URL of Slack's API. Change it for GovSlack"),
  accessHelp: z.string().max(500).optional().describe('What to tell a user who is not listed under `people`'),
})

const source = z.strictObject({
  scheme: z.enum(['standard', 'hmac', 'bearer', 'gitlab']).describe('How a delivery is verified'),
  secret: longSecret.describe('The secret that is shared with the sender, of at least 16 characters'),
  previousSecret: longSecret.optional().describe('The old secret, which is still accepted while you rotate it'),
  hmac: z
    .strictObject({
      header: header.describe('The header that holds the signature'),
      algorithm: z.enum(['sha1', 'sha256', 'sha512']).default('sha256').describe("The signature's hash function"),
      encoding: z.enum(['hex', 'base64']).default('hex').describe('How the signature is encoded'),
      prefix: z.string().default('').describe('The text before the signature, such as `sha256=`'),
      timestampHeader: header.optional().describe('A header with a timestamp, if TIMESTAMP.BODY is signed'),
    })
    .optional(),
  role: z.string().describe("The role with which the sender's requests are made"),
  groups: groups.describe('The teams that its requests belong to'),
  each: expression.optional().describe('A CEL expression for a list. Each item makes its own request'),
  when: expression.optional().describe("A CEL condition that says whether to act. `current` has the stack's values"),
  key: expression.optional().describe('A CEL expression. Deliveries with the same result count as one'),
  request: expression.describe("A CEL expression that gives the request. `current` has the stack's values"),
})

export const hooksSchema = z.object({ slack: slack.optional(), github: gitHubSchema.optional() }).catchall(source)

export type SlackSettings = z.output<typeof slack>
export type Source = z.output<typeof source>

export interface Hooks {
  slack?: SlackSettings
  github?: GitHubSettings
}

const isGitHost = (hook: unknown): boolean => isPlainObject(hook) && ('host' in hook || 'repositories' in hook)

/** A hook of the user's naming is a git host or a sender, and what it is checked against depends on which. */
export function hooksSchemaFor(written: unknown): z.ZodType<Hooks, object> {
  const { slack: _, github: __, ...named } = isPlainObject(written) ? written : {}
  return hooksSchema.extend(mapValues(filterValues(named, isGitHost), () => gitHostSchema)) as z.ZodType<Hooks, object>
}

/** The senders that are configured rather than coded. */
export function sourcesOf({ slack: _, github: __, ...named }: Hooks): Record<string, Source> {
  return filterValues(named as Record<string, Source>, (hook) => !isGitHost(hook))
}

export function gitHooksOf({ slack: _, github, ...named }: Hooks): Record<string, GitHook> {
  const others = filterValues(named as Record<string, GitHook>, isGitHost)
  return isGitHost(github) && github ? { github: { ...github, host: 'github' }, ...others } : others
}

/** The secret in use, and during a rotation the one before. */
export function secretsOf(current: string, previous: string | undefined): string[] {
  return previous === undefined ? [current] : [current, previous]
}
