import { z } from 'zod'
import { duration } from '../duration.ts'
import { GROUP_NAME, GROUP_RULE } from '../identity.ts'
import { isTrustworthy } from './guards.ts'

const secret = z.string().min(1)
const apiUrl = z.string().refine(isTrustworthy, 'must be an https URL')
const groups = z.array(z.string().regex(GROUP_NAME, GROUP_RULE)).default([])
const header = z.string().regex(/^[\w-]+$/, "must be a header's name")
const expression = z.string().min(1)
const longSecret = z.string().min(16, 'must be at least 16 characters; make one with "openssl rand -hex 32"')

const slack = z.strictObject({
  signingSecret: secret,
  previousSigningSecret: secret.optional(),
  botToken: secret,
  team: z.string().regex(/^[TE][A-Z0-9]+$/, "must be the workspace's ID, such as T0123ABCD"),
  apiUrl: apiUrl.default('https://slack.com/api/'),
  accessHelp: z.string().max(500).optional().describe('Told to whoever is not listed under people'),
})

const mapping = {
  path: z.string().min(1),
  stack: z.string().min(1),
  target: z.string().optional(),
  values: z.record(z.string(), z.string()).default({}).describe("Override the file's variables or parameters"),
  role: z.string().optional(),
  unmergedRole: z.string().optional(),
}

const repository = z.strictObject({
  id: z.int().optional().describe('Keeps another repository from inheriting the name'),
  branch: z.string().min(1).default('main'),
  role: z.string(),
  unmergedRole: z.string().optional(),
  groups,
  stacks: z.array(z.strictObject(mapping)).default([]),
  previews: z.array(z.strictObject({ ...mapping, ttl: duration.optional() })).default([]),
})

const github = z.strictObject({
  webhookSecret: secret,
  previousWebhookSecret: secret.optional(),
  apiUrl: apiUrl.default('https://api.github.com'),
  app: z.strictObject({ id: z.int(), privateKey: secret }).optional(),
  token: secret.optional(),
  repositories: z.record(z.string().regex(/^[\w.-]+\/[\w.-]+$/, 'must be OWNER/NAME'), repository),
})

const source = z.strictObject({
  scheme: z.enum(['standard', 'hmac', 'bearer', 'gitlab']),
  secret: longSecret,
  previousSecret: longSecret.optional(),
  hmac: z
    .strictObject({
      header,
      algorithm: z.enum(['sha1', 'sha256', 'sha512']).default('sha256'),
      encoding: z.enum(['hex', 'base64']).default('hex'),
      prefix: z.string().default(''),
      timestampHeader: header.optional().describe('Then what is signed is TIMESTAMP.BODY'),
    })
    .optional(),
  role: z.string(),
  groups,
  each: expression.optional(),
  when: expression.optional(),
  key: expression.optional(),
  request: expression,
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
