import { z } from 'zod'
import { grantSchema } from '../access/roles.ts'
import { duration } from '../duration.ts'
import { GROUP_NAME, GROUP_RULE, IDENTITIES, PRINCIPAL_NAME } from '../identity.ts'
import { parseHttpUrl } from './allow-list.ts'

const PRINCIPAL_RULE = "must be letters, digits, '_', '.', '@' or '-'"

const plainName = z.string().regex(/^[a-z0-9][a-z0-9._-]{0,99}$/, "must be lower-case letters, digits, '-', '_' or '.'")
const names = z.array(z.string()).default([])
const groups = z.array(z.string().regex(GROUP_NAME, GROUP_RULE)).default([])
const patterns = z.array(z.string().min(1)).min(1).default(['*'])
const time = z.iso.datetime({ offset: true, error: 'must be a time such as 2030-12-24T00:00:00Z' })

const person = z.strictObject({
  roles: names,
  groups,
  slack: z.string().optional(),
  github: z.string().optional(),
  email: z.string().optional(),
})

/** Keys come over TLS, unless they come from this machine. */
export function isTrustworthy(text: string): boolean {
  const url = parseHttpUrl(text)
  return url !== undefined && (url.protocol === 'https:' || /^(127\.[\d.]+|localhost|\[::1\])$/.test(url.hostname))
}

const keyUrl = z.string().refine(isTrustworthy, 'must be an https URL')

const issuer = z
  .strictObject({
    issuer: keyUrl,
    audience: z.string().min(1),
    jwksUrl: keyUrl.optional(),
    principals: z
      .array(
        z.strictObject({
          name: z.string().regex(PRINCIPAL_NAME, PRINCIPAL_RULE),
          claims: z
            .record(z.string(), z.string())
            .refine(
              (claims) => Object.values(claims).some((pattern) => /[^*]/.test(pattern)),
              'needs a claim to match, or anyone whom the issuer knows would get in',
            ),
          roles: names,
          groups,
        }),
      )
      .default([]),
    people: z
      .strictObject({ claim: z.string().min(1), is: z.enum(IDENTITIES), groupsClaim: z.string().optional() })
      .optional(),
  })
  .refine(
    ({ principals, people }) => principals.length > 0 || people,
    'needs "principals" or "people", or nobody gets in',
  )

const rule = z
  .strictObject({
    name: z.string().min(1),
    when: z.string().min(1),
    deny: z.string().min(1).optional(),
    approvals: z.strictObject({ count: z.int().min(1).default(1), role: z.string().optional() }).optional(),
  })
  .refine(({ deny, approvals }) => !deny !== !approvals, 'needs either "deny" with a message, or "approvals"')

const freeze = z
  .strictObject({
    reason: z.string().min(1),
    targets: patterns,
    stacks: patterns,
    from: time.optional(),
    until: time.optional(),
    cron: z.string().optional(),
    for: duration.optional(),
    timezone: z.string().default('UTC'),
  })
  .refine(
    (entry) => (entry.cron ? entry.for && !entry.from && !entry.until : !entry.for),
    'takes "from" and "until", or "cron" and "for"',
  )
  .refine(({ from, until }) => !(Date.parse(from ?? '') >= Date.parse(until ?? '')), {
    path: ['until'],
    message: 'is not after "from"',
  })

const template = z.strictObject({ source: z.string().min(1), fixed: z.record(z.string(), z.string()).default({}) })

/** The sections of the config that say who may do what. */
export const guardSections = {
  people: z.record(z.string().regex(PRINCIPAL_NAME, PRINCIPAL_RULE), person).default({}),
  oidc: z.array(issuer).default([]),
  roles: z.record(plainName, z.array(grantSchema).min(1)).default({}),
  policy: z.array(rule).default([]),
  freezes: z.array(freeze).default([]),
  templates: z.record(plainName, template).default({}),
  secrets: z.record(plainName, z.string()).default({}),
}

export type Issuer = z.output<typeof issuer>
export type Rule = z.output<typeof rule>
export type ScheduledFreeze = z.output<typeof freeze>
export type TemplateSource = z.output<typeof template>
