import { z } from 'zod'
import { duration, parseDuration } from '../duration.ts'

/** How large a document may become while it is read and evaluated. */
export interface DocumentLimits {
  nesting: number
  /** Values and characters that YAML aliases may add. */
  aliasExpansion: number
  /** Characters that references and functions may copy, since variables can double one another. */
  interpolation: number
}

export const USUAL_DOCUMENT: DocumentLimits = { nesting: 64, aliasExpansion: 4_000_000, interpolation: 32_000_000 }

/** The most that a config can allow. A client, which cannot know the server's config, checks against these. */
export const LARGEST_DOCUMENT: DocumentLimits = { nesting: 256, aliasExpansion: 32_000_000, interpolation: 256_000_000 }

const count = z.int().min(1)
const period = duration.refine((text) => parseDuration(text) !== 0, 'must be longer than 0')
const documentLimit = (name: keyof DocumentLimits): z.ZodDefault<z.ZodInt> =>
  count.max(LARGEST_DOCUMENT[name]).default(USUAL_DOCUMENT[name])

export const limitsSchema = z.strictObject({
  bodyBytes: count.max(64 * 1024 * 1024).default(4 * 1024 * 1024),
  resources: count.default(5000),
  nesting: documentLimit('nesting'),
  aliasExpansion: documentLimit('aliasExpansion'),
  interpolation: documentLimit('interpolation'),
  openRequests: count.default(5000),
  requestsPerMinute: count.default(3000),
  concurrency: count.max(256).default(8),
  lease: period.default('15s'),
  queued: period.default('24h'),
  approval: period.default('24h'),
  run: period.default('2h'),
  retry: z.array(duration).default(['2s', '5s', '15s', '30s', '1m', '2m']),
  shutdown: duration.default('15s'),
})

export const retentionSchema = z.strictObject({
  requests: period.default('30d'),
  idempotency: period.default('7d'),
  audit: period.default('365d'),
  leftBehind: period.default('365d'),
  revisions: count.default(50),
})

export type Limits = z.output<typeof limitsSchema>
export type Retention = z.output<typeof retentionSchema>
