import { z } from 'zod'
import { duration, parseDuration } from '../util/duration.ts'
import { groups, httpsUrl } from './fields.ts'

const secret = z.string().min(1)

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

const shared = {
  webhookSecret: secret.describe("The webhook's secret, by which deliveries are verified"),
  previousWebhookSecret: secret.optional().describe('The old secret, which is still accepted while you rotate it'),
  pollInterval: duration
    .refine((text) => !(parseDuration(text) < 1000), 'must be at least 1s')
    .default('5m')
    .describe('How often workers look at each branch and its pull requests, in case a webhook was lost'),
}

export const gitHubSchema = z.strictObject({
  ...shared,
  apiUrl: httpsUrl
    .default('https://api.github.com')
    .describe("The API's URL. For Enterprise Server, it ends in `/api/v3`"),
  app: z
    .strictObject({ id: z.int().describe("The App's ID"), privateKey: secret.describe('Its private key, as PEM') })
    .optional(),
  token: secret.optional().describe('An access token, to use instead of a GitHub App'),
  repositories: z.record(z.string().regex(/^[\w.-]+\/[\w.-]+$/, 'must be OWNER/NAME'), repository),
})

/** A hook of any name, for a host other than GitHub. */
export const gitHostSchema = z.strictObject({
  host: z.enum(['gitea', 'forgejo', 'gitlab']).describe('The kind of server'),
  apiUrl: httpsUrl.describe("The API's URL. It ends in `/api/v1` for Gitea and Forgejo, and in `/api/v4` for GitLab"),
  token: secret.describe("An access token of stackhand's account there"),
  ...shared,
  repositories: z.record(z.string().regex(/^[\w.-]+(\/[\w.-]+)+$/, 'must be OWNER/NAME'), repository),
})

export type GitHubSettings = z.output<typeof gitHubSchema>
export type GitHostSettings = z.output<typeof gitHostSchema>
export type GitHook = GitHubSettings & { host: GitHostSettings['host'] | 'github' }
export type Repository = z.output<typeof repository>
export type Mapping = Repository['previews'][number]

/** Names on git hosts ignore case. Gives the name as the config spells it. */
export function repositoryNamed({ repositories }: GitHook, name: string): [string, Repository] | undefined {
  return Object.entries(repositories).find(([known]) => known.toLowerCase() === name.toLowerCase())
}

/** Keeps what is stored for one hook apart from the others'. GitHub's has always been stored without a prefix. */
export const storedName = (hook: string, name: string): string => (hook === 'github' ? name : `${hook}:${name}`)
