import { z } from 'zod'
import { IDENTITIES, PRINCIPAL_NAME } from '../model/identity.ts'
import { ruleSchema } from '../model/policy.ts'
import { grantSchema } from '../model/roles.ts'
import { duration } from '../util/duration.ts'
import { groups, httpsUrl, patterns } from './fields.ts'

const PRINCIPAL_RULE = "must be letters, digits, '_', '.', '@' or '-'"

const plainName = z.string().regex(/^[a-z0-9][a-z0-9._-]{0,99}$/, "must be lower-case letters, digits, '-', '_' or '.'")
const names = z.array(z.string()).default([])
const time = z.iso.datetime({ offset: true, error: 'must be a time such as 2030-12-24T00:00:00Z' })

const person = z.strictObject({
  roles: names.describe('The roles to give, either built in or defined under `roles`'),
  groups: groups.describe('The teams that the person belongs to'),
  slack: z.string().optional().describe("The person's Slack member ID"),
  github: z.string().optional().describe("The person's GitHub user ID or login"),
  accounts: z
    .record(z.string(), z.string().min(1))
    .optional()
    .describe("The person's user ID or login on each git host, by the name of its hook"),
  email: z.string().optional().describe("The address that the person's identity provider or git commits carry"),
})

export const trustEmails = z
  .boolean()
  .default(false)
  .describe('Accepts an email address that comes without `email_verified`. Set it only if people cannot pick their own')

const issuer = z
  .strictObject({
    issuer: httpsUrl.describe("The issuer's URL, exactly as its tokens have it in the claim `iss`"),
    audience: z.string().min(1).describe('The value that a token must have in the claim `aud`'),
    jwksUrl: httpsUrl.optional().describe("Where the issuer's public keys are. By default, this is discovered"),
    trustEmails,
    principals: z
      .array(
        z.strictObject({
          name: z.string().regex(PRINCIPAL_NAME, PRINCIPAL_RULE).describe('The name that such a caller goes by'),
          claims: z
            .record(z.string(), z.string())
            .refine(
              (claims) => Object.values(claims).some((pattern) => /[^*]/.test(pattern)),
              'needs a claim to match, or anyone whom the issuer knows would get in',
            )
            .describe('The claims that a token must all match. A value may contain `*`'),
          roles: names.describe('The roles to give, either built in or defined under `roles`'),
          groups: groups.describe('The teams that the caller belongs to'),
        }),
      )
      .default([]),
    people: z
      .strictObject({
        claim: z.string().min(1).describe('The claim whose value is looked up under `people`'),
        is: z.enum(IDENTITIES).describe('The field of `people` that the claim is compared with'),
        groupsClaim: z.string().optional().describe("The claim that lists the person's teams"),
      })
      .optional(),
  })
  .refine(
    ({ principals, people }) => principals.length > 0 || people,
    'needs "principals" or "people", or nobody gets in',
  )

const freeze = z
  .strictObject({
    reason: z.string().min(1).describe('Why changes are held. Each waiting request shows it'),
    targets: patterns.describe('The targets to freeze. A name may contain `*`'),
    stacks: patterns.describe('The stacks to freeze. A name may contain `*`'),
    from: time.optional().describe('When a single freeze begins, as a time with its offset'),
    until: time.optional().describe('When a single freeze ends, as a time with its offset'),
    cron: z.string().optional().describe('A cron line that says when a recurring freeze begins'),
    for: duration.optional().describe('How long a recurring freeze lasts each time'),
    timezone: z.string().default('UTC').describe('The time zone in which `cron` is read'),
  })
  .refine(
    (entry) => (entry.cron ? entry.for && !entry.from && !entry.until : !entry.for),
    'takes "from" and "until", or "cron" and "for"',
  )
  .refine(({ from, until }) => !(Date.parse(from ?? '') >= Date.parse(until ?? '')), {
    path: ['until'],
    message: 'is not after "from"',
  })

const template = z.strictObject({
  source: z.string().min(1).describe("The template's text, usually written as `{ file: PATH }`"),
  files: z
    .record(z.string(), z.string())
    .optional()
    .describe('The files that the template reads, in base64. stackhand fills this in, so leave it out'),
  fixed: z
    .record(z.string(), z.unknown().meta({ textOrData: true }))
    .default({})
    .describe('Values for parameters, which no request can override'),
})

/** The sections of the config that say who may do what. */
export const guardSections = {
  people: z.record(z.string().regex(PRINCIPAL_NAME, PRINCIPAL_RULE), person).default({}),
  oidc: z.array(issuer).default([]),
  roles: z.record(plainName, z.array(grantSchema).min(1)).default({}),
  policy: z.array(ruleSchema).default([]),
  freezes: z.array(freeze).default([]),
  templates: z.record(plainName, template).default({}),
  secrets: z.record(plainName, z.string()).default({}).describe('What `fn::namedSecret` gives. Only workers read them'),
}

export type Issuer = z.output<typeof issuer>
