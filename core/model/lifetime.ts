import { milliseconds } from '../util/duration.ts'
import { StackhandError } from '../util/errors.ts'
import type { Difference } from './record.ts'
import type { ChangeRequest, TemplateUse } from './request.ts'
import type { Grant } from './roles.ts'
import { isTime } from './window.ts'

export interface Lifetime {
  /** Left out when the expiry stays as it is. */
  change?: { expiresAt: string | null; difference: Difference; isEarlier: boolean }
  note?: string
}

interface LifetimeContext {
  /** Nothing for a new stack. */
  stack: { createdAt: string; expiresAt?: string | null } | undefined
  template: TemplateUse | undefined
  /** The template that the stack had before. */
  previous: string | undefined
  grants: Grant[]
}

/** What a request does to a stack's expiry. A maximum counts from the stack's creation, or it could be extended for ever. */
export function lifetimeOf(
  request: ChangeRequest,
  { stack, template, previous, grants }: LifetimeContext,
  now = Date.now(),
): Lifetime {
  const limit = tightest(template, grants)
  const isFresh = !stack || (!stack.expiresAt && template !== undefined && template.name !== previous)
  const ttl = request.ttl === undefined && isFresh ? defaultTtl(template, limit) : request.ttl
  const from = stack?.expiresAt ?? undefined
  if (ttl === undefined || (ttl === null && !from && !limit)) return {}
  if (limit && (ttl === null || milliseconds(ttl) > milliseconds(limit.most))) {
    const message = `${limit.by} allows a ttl of at most ${limit.most}`
    throw new StackhandError('forbidden', message, { problems: [{ path: 'ttl', message }] })
  }
  if (ttl === null)
    return { change: { expiresAt: null, difference: { path: 'ttl', from, to: null }, isEarlier: false } }

  const end = limit ? (stack ? Date.parse(stack.createdAt) : now) + milliseconds(limit.most) : Number.POSITIVE_INFINITY
  const wanted = isTime(ttl) ? Date.parse(ttl) : now + milliseconds(ttl)
  if (wanted <= now || wanted > now + milliseconds('3650d')) {
    const message = 'must be a time within the next 3650 days'
    throw new StackhandError('invalid_document', `ttl: ${message}`, { problems: [{ path: 'ttl', message }] })
  }
  const cut =
    limit && wanted > end ? `${limit.by} lets the stack live until ${new Date(end).toISOString()} at most` : undefined
  // A request that only extends must not seem to have worked, while a new version of a preview should still go out.
  if (cut && !request.document && !request.template && !request.set) throw new StackhandError('forbidden', cut)
  if (cut && end <= Math.max(now, Date.parse(from ?? '') || 0)) return { note: `its expiry stays: ${cut}` }
  const at = Math.min(wanted, end)
  const isEarlier = stack !== undefined && (!from || at < Date.parse(from))
  return {
    change: { expiresAt: new Date(at).toISOString(), difference: { path: 'ttl', from, to: ttl }, isEarlier },
    note: cut,
  }
}

/** The time beyond which the holder of these grants cannot extend a stack, if there is one. */
export function latestExpiry(
  { createdAt }: { createdAt: string },
  template: TemplateUse | undefined,
  grants: Grant[],
): string | null {
  const limit = tightest(template, grants)
  return limit ? new Date(Date.parse(createdAt) + milliseconds(limit.most)).toISOString() : null
}

/** The warning comes an hour before the expiry, or a quarter of the time that is left if that is less. */
export function warningTime(expiresAt: string): number {
  return Date.parse(expiresAt) - Math.min(milliseconds('1h'), (Date.parse(expiresAt) - Date.now()) / 4)
}

function defaultTtl(template: TemplateUse | undefined, limit: { most: string } | undefined): string | undefined {
  const ttl = template?.ttl
  return ttl === undefined || (limit && milliseconds(limit.most) < milliseconds(ttl)) ? limit?.most : ttl
}

/** The template's maximum holds for everyone; of a person's grants, the most generous counts. */
function tightest(template: TemplateUse | undefined, grants: Grant[]): { most: string; by: string } | undefined {
  const length = (most: string | undefined): number =>
    most === undefined ? Number.POSITIVE_INFINITY : milliseconds(most)
  const [ofRole] = grants.map(({ maxTtl }) => maxTtl).sort((a, b) => length(b) - length(a) || 0)
  const limits = [
    { most: template?.maxTtl, by: `the template "${template?.name}"` },
    { most: grants.every(({ maxTtl }) => maxTtl !== undefined) ? ofRole : undefined, by: 'your role' },
  ]
  return limits
    .flatMap(({ most, by }) => (most === undefined ? [] : { most, by }))
    .sort((a, b) => length(a.most) - length(b.most))[0]
}
