import { z } from 'zod'
import { type DocumentLimits, LARGEST_DOCUMENT, USUAL_DOCUMENT } from '../input/limits.ts'
import { byteSize } from '../util/byte-size.ts'
import { duration, parseDuration } from '../util/duration.ts'

const count = z.int().min(1)
const period = duration.refine((text) => parseDuration(text) !== 0, 'must be longer than 0')
const documentLimit = (name: Exclude<keyof DocumentLimits, 'resources'>): z.ZodDefault<z.ZodInt> =>
  count.max(LARGEST_DOCUMENT[name]).default(USUAL_DOCUMENT[name])

export const limitsSchema = z.strictObject({
  bodyBytes: count
    .max(64 * 1024 * 1024)
    .default(4 * 1024 * 1024)
    .describe('The largest request body that is accepted, in bytes'),
  resources: count.default(5000).describe('How many resources one stack may have, counting each instance of a loop'),
  nesting: documentLimit('nesting').describe('How deeply a document, or any value in it, may be nested'),
  aliasExpansion: documentLimit('aliasExpansion').describe('How many values and characters YAML aliases may add'),
  interpolation: documentLimit('interpolation').describe(
    'How many characters references, loops and functions may copy',
  ),
  openRequests: count.default(5000).describe('How many unfinished requests one caller may have'),
  requestsPerMinute: count.default(3000).describe('How many requests, valid or not, one caller may send in a minute'),
  storage: byteSize
    .default('1GiB')
    .describe("How much one caller's requests, rollouts and large stacks may take up in Redis"),
  concurrency: count
    .max(256)
    .default(8)
    .describe('How many requests a worker runs at once on each target, not counting checks or those that only wait'),
  lease: period.default('15s').describe('How long a stack stays locked after its worker has died'),
  queued: period.default('24h').describe('How long a request may wait for a worker'),
  approval: period.default('24h').describe('How long a request may wait for approval, and its canaries for promotion'),
  run: period.default('2h').describe('How long all attempts at a request may take together'),
  retry: z
    .array(duration)
    .default(['2s', '5s', '15s', '30s', '1m', '2m'])
    .describe('The pauses between attempts while a target cannot be reached'),
  shutdown: duration.default('15s').describe('How long a worker that is stopping lets its changes run'),
})

export const retentionSchema = z.strictObject({
  requests: period
    .default('30d')
    .describe(
      'How long a finished request is kept. It stays longer while its callback is still being tried. One that changed nothing goes sooner if its caller nears `limits.storage`',
    ),
  idempotency: period.default('7d').describe('How long an `Idempotency-Key` is kept, up to `requests`'),
  audit: period.default('365d').describe('How long an entry of the audit log is kept'),
  leftBehind: period
    .default('365d')
    .describe('How long a stack can take back, without `import`, an object that it has let go of'),
  revisions: count.default(50).describe("How many of a stack's latest revisions are kept"),
})

export type Limits = z.output<typeof limitsSchema>
export type Retention = z.output<typeof retentionSchema>
