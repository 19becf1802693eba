import { z } from 'zod'

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 }
const PART = /(\d+(?:\.\d+)?)(ns|us|µs|ms|s|m|h|d)/g
/** The config's limits are read for each request, and nearly all have this form. */
const USUAL = /^(\d{1,6})(ms|[smhd])$/

/** Milliseconds in a Go duration such as `1h30m`, with `d` for days as well; NaN if it is none. */
export function parseDuration(text: string): number {
  if (text === '0') return 0
  const usual = USUAL.exec(text)
  if (usual) return Number(usual[1]) * (UNIT_MS[usual[2] as string] as number)
  if (text === '' || text.length > 64 || text.replace(PART, '') !== '') return Number.NaN
  const parts = [...text.matchAll(PART)].map(([, amount, unit = '']) => Number(amount) * (UNIT_MS[unit] ?? 0))
  const sum = parts.reduce((a, b) => a + b)
  // To the nanosecond, so that `1.1s` and `1100ms` are equal in spite of binary fractions.
  return Number(sum.toFixed(6))
}

/** Whole milliseconds, as Redis and timers want them. */
export function milliseconds(text: string): number {
  return Math.ceil(parseDuration(text))
}

export const duration = z
  .string()
  .refine((text) => !Number.isNaN(parseDuration(text)), 'must be a duration such as 30s, 5m or 1h30m')
  .meta({ compare: 'duration' })
