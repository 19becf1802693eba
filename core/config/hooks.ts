import { z } from 'zod'
import { duration } from '../util/duration.ts'
import { groups, httpsUrl } from './fields.ts'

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

const mapping = {
  path: z.string().min(1).describe("A request file, from the repository's root. One `*` may stand for `{name}`"),
  stack: z.string().min(1).describe('The stack to apply the file to, whatever the file says'),
  target: z.string().optional().describe('The target to use, whatever the file says'),
  values: z.record(z.string(), z.string()).default({}).describe("Overrides the file's variables or parameters"),
  role: z.string().optional().describe("Overrides the repository's `role` for this file"),
  unmergedRole: z.string().optional().describe("Overrides the repository's `unmergedRole` for this file"),
}

const repository = z.strictObject({
  id: z
    .int()
    .optional()
    .describe("The repository's ID, so that no other can take its name. By default, the first one seen"),
  branch: z.string().min(1).default('main').describe('The branch whose pushes are applied'),
  role: z.string().describe('The role with which merged files are applied'),
  unmergedRole: z
    .string()
    .optional()
    .describe(
      'The role for files in open pull requests. By default it is `role` without `data`, `import`, `reveal` and named secrets, and `/stackhand apply` then needs an approving review',
    ),
  groups: groups.describe('The teams that its requests belong to'),
  stacks: z.array(z.strictObject(mapping)).default([]),
  previews: z
    .array(z.strictObject({ ...mapping, ttl: duration.optional().describe('How long a preview lives') }))
    .default([]),
})

const github = z.strictObject({
  webhookSecret: secret.describe('The secret with which GitHub signs its webhooks'),
  previousWebhookSecret: secret.optional().describe('The old secret, which is still accepted while you rotate it'),
  apiUrl: httpsUrl
    .default('https://api.github.com')
    .describe("The API's URL. For Enterprise Server, it ends in `/api/v3`"),
  app: z
    .strictObject({ id: z.int().describe("The App's ID"), privateKey: secret.describe('Its private key, as PEM') })
    .optional(),
  token: secret.optional().describe('An access token, to use instead of a GitHub App'),
  repositories: z.record(z.string().regex(/^[\w.-]+\/[\w.-]+$/, 'must be OWNER/NAME'), repository),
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

export const hooksSchema = z.object({ slack: slack.optional(), github: github.optional() }).catchall(source)

export type SlackSettings = z.output<typeof slack>
export type GitHubSettings = z.output<typeof github>
export type Repository = z.output<typeof repository>
export type Mapping = Repository['previews'][number]
export type Source = z.output<typeof source>

export interface Hooks {
  slack?: SlackSettings
  github?: GitHubSettings
}

/** The senders that are configured rather than coded. */
export function sourcesOf({ slack: _, github: __, ...sources }: Hooks): Record<string, Source> {
  return sources
}

/** Names on GitHub ignore case. Gives the name as the config spells it. */
export function repositoryNamed({ repositories }: GitHubSettings, name: string): [string, Repository] | undefined {
  return Object.entries(repositories).find(([known]) => known.toLowerCase() === name.toLowerCase())
}

/** The secret in use, and during a rotation the one before. */
export function secretsOf(current: string, previous: string | undefined): string[] {
  return previous === undefined ? [current] : [current, previous]
}
