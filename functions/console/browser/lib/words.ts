import type { RequestRecord } from '../../../../core/model/record.ts'
import { describeResult } from '../../../../core/render/text.ts'

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1)
}

/** "Awaiting approval" for `awaiting_approval`. */
export function label(code: string): string {
  return capital(code.replaceAll('_', ' '))
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`
}

/** Such as "5 min ago" or "in 8 h". */
export function relativeTime(at: string, now = Date.now()): string {
  const ms = Date.parse(at) - now
  const [unit, size] = UNITS.find(([, one]) => Math.abs(ms) >= one * (one > 60_000 ? 1.5 : 1)) ?? []
  if (!size) return ms > 5000 ? 'in under a minute' : 'just now'
  const amount = `${Math.round(Math.abs(ms) / size)} ${unit}`
  return ms > 0 ? `in ${amount}` : `${amount} ago`
}

/** What there is to say about a request in one line. */
export function gistOf(record: RequestRecord): string {
  const { status, decision } = record
  if (status === 'rejected' && decision) return [`by ${decision.by}`, decision.reason].filter(Boolean).join(': ')
  const isOnlySettings = record.changes.length === 0 && record.settings.length > 0
  return record.error?.message ?? record.waiting?.message ?? (isOnlySettings ? '' : (describeResult(record)[1] ?? ''))
}
