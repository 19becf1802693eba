import { z } from 'zod'
import type { Problems } from '../input/problems.ts'

const time = z.iso.datetime({ offset: true, error: 'must be a time with its zone, such as 2031-01-01T22:00:00+01:00' })

export function isTime(text: string): boolean {
  return time.safeParse(text).success
}

export const windowFields = {
  notBefore: time.optional().describe('It is planned and approved now, and changes nothing before this time'),
  notAfter: time.optional().describe('It expires unless it has begun by this time'),
}

/** When a change may begin. */
export interface Window {
  notBefore?: string
  notAfter?: string
}

/** For a sender who means "now", and whose clock or delivery is a little behind. */
const GRACE_MS = 300_000

/** Refuses a window that is empty whatever the time. */
export function checkWindow({ notBefore = '', notAfter = '' }: Window, problems: Problems): void {
  if (Date.parse(notAfter) <= Date.parse(notBefore)) problems.add(['notAfter'], 'must be later than notBefore')
}

/** The window to store for a request that is sent now, in UTC. A plan runs at once, so it gets none. */
export function acceptWindow(request: Window & { action: string }, problems: Problems, now = Date.now()): Window {
  if (request.notBefore === undefined && request.notAfter === undefined) return {}
  const [opens, closes] = [Date.parse(request.notBefore ?? ''), Date.parse(request.notAfter ?? '')]
  const past = `is in the past: it is ${new Date(now).toISOString()} now`
  if (closes <= now) problems.add(['notAfter'], past)
  // With no end, a wrong date would run the change at once, which is what its sender wanted to avoid.
  if (Number.isNaN(closes) && opens < now - GRACE_MS)
    problems.add(['notBefore'], `${past}; leave it out to run at once`)
  const stored = (ms: number): string | undefined =>
    Number.isNaN(ms) || request.action === 'plan' ? undefined : new Date(ms).toISOString()
  return { notBefore: stored(opens), notAfter: stored(closes) }
}

/** Such as "from 2031-01-01T21:00:00Z until 2031-01-01T22:30:00Z". It is empty if there is no window. */
export function describeWindow({ notBefore, notAfter }: { [End in keyof Window]?: string | null }): string {
  return [notBefore && `from ${notBefore}`, notAfter && `until ${notAfter}`]
    .filter(Boolean)
    .join(' ')
    .replaceAll('.000Z', 'Z')
}
