import { z } from 'zod'
import { NAME, NAME_RULE } from '../model/identity.ts'
import { duration } from '../util/duration.ts'
import { parseHttpUrl } from './allow-list.ts'
import { consoleSchema } from './console.ts'
import { headerValue, httpUrl } from './fields.ts'
import { guardSections } from './guards.ts'
import { type Hooks, hooksSchema } from './hooks.ts'
import { limitsSchema, retentionSchema } from './limits.ts'
import { notifyRoute } from './notify.ts'
import { providersSchema } from './providers.ts'
import { target } from './target.ts'

const allowedUrl = z.string().refine((text) => {
  const url = parseHttpUrl(text)
  return url !== undefined && url.search === '' && !text.includes('*')
}, 'must be an http or https URL without a password, query or wildcard, such as https://ci.example.com/hooks/')

const wake = z.strictObject({
  url: httpUrl.describe('The URL that is sent a POST when a worker is needed'),
  targets: z.array(z.string()).min(1).optional().describe('The targets that it starts workers for. By default, all'),
  headers: z
    .record(z.string().regex(/^[\w-]+$/), headerValue)
    .default({})
    .describe('Headers to send with the POST, such as a token'),
  body: z.string().optional().describe('The body, instead of `{"type":"worker.wanted","data":{"targets":[…]}}`'),
  every: duration.default('30s').describe('How long to wait for the worker before calling again'),
})

export const configSchema = z.strictObject({
  publicUrl: z
    .string()
    .refine((text) => {
      const url = parseHttpUrl(text)
      return url?.href === `${url?.origin}/`
    }, 'must be an http or https URL without a path, such as https://stackhand.example.com')
    .optional()
    .describe('Where people reach the console, for links and sign-in'),
  state: z
    .strictObject({
      backend: z
        .string()
        .regex(/^(file|s3):\/\/./, 'must be a file:// or s3:// URL')
        .default('file://.stackhand/state')
        .describe("Where the stacks' state is kept, as a `file://` or `s3://` URL"),
    })
    .prefault({}),
  providers: providersSchema,
  targets: z
    .record(z.string().regex(NAME, NAME_RULE), target)
    .refine((targets) => Object.keys(targets).length > 0, 'needs at least one target'),
  callbacks: z
    .strictObject({
      allow: z.array(allowedUrl).default([]).describe("A callback's URL must start with one of these URLs"),
      timeout: duration.default('15s').describe('How long one attempt to deliver a callback may take'),
      retry: z
        .array(duration)
        .default(['5s', '30s', '5m', '30m', '2h', '5h', '10h', '14h'])
        .describe('The pauses between the attempts to deliver a callback'),
    })
    .prefault({}),
  console: consoleSchema.prefault({}),
  ...guardSections,
  limits: limitsSchema.prefault({}),
  retention: retentionSchema.prefault({}),
  wake: z.array(wake).default([]),
  hooks: (hooksSchema as z.ZodType<Hooks, object>).prefault({}),
  notify: z.array(notifyRoute).default([]),
})

export type Config = z.output<typeof configSchema>
