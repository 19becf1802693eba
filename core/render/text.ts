import { structuredPatch } from 'diff'
import type { OwnDrift } from '../model/drift-schedule.ts'
import { shortType } from '../model/pulumi.ts'
import type { AuditEntry, Change, Difference, Op, RequestRecord } from '../model/record.ts'
import { unicodeEscape, unique } from '../util/json.ts'
import { someNames } from '../util/shorten.ts'

export type Tone = 'added' | 'removed' | 'changed' | 'quiet' | 'strong'
/** Colours a piece of text, for whichever medium shows it. */
export type Paint = (tone: Tone, text: string) => string

/** What happens to a resource. To `forget` one is a delete that leaves its object where it is. */
export type Effect = Op | 'forget'

const LOOK: Record<Effect, { sign: string; tone: Tone; done: string; ahead?: string }> = {
  create: { sign: '+', tone: 'added', done: 'created' },
  import: { sign: '=', tone: 'added', done: 'imported' },
  update: { sign: '~', tone: 'changed', done: 'updated' },
  replace: { sign: '±', tone: 'removed', done: 'replaced' },
  delete: { sign: '-', tone: 'removed', done: 'deleted' },
  restart: { sign: '↻', tone: 'changed', done: 'restarted' },
  scale: { sign: '↕', tone: 'changed', done: 'scaled' },
  dispatch: { sign: '→', tone: 'added', done: 'dispatched' },
  forget: { sign: '○', tone: 'changed', done: 'kept', ahead: 'to be kept' },
}

/** The path of a difference that deletes an object which the stack never declared. */
export const STRAY = '(deletes)'

/** After a line this long, an object's name would be missed, or cut off. */
const LONG_LINE = 120
const FEW_OBJECTS = 3

export function effectOf({ op, kept }: Pick<Change, 'op' | 'kept'>): Effect {
  return op === 'delete' && kept ? 'forget' : op
}

/** The objects that leave the stack and stay in place, where that is not so of the whole resource. */
export function keptObjectsOf({ diff }: Pick<Change, 'diff'>): string[] {
  return unique(diff.flatMap(({ kept, object }) => (kept && object) || []))
}

export function destroys(change: Pick<Change, 'op' | 'kept'>): boolean {
  return ['delete', 'replace'].includes(effectOf(change))
}

/** Users' text, with whatever could steer a terminal or reorder a line written out. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, unicodeEscape)
}

export function renderChanges(changes: Change[], paint: Paint): string[] {
  return changes.flatMap((change) => {
    const { op, type, name, diff, kept, overwritesEdit } = change
    const effect = effectOf(change)
    const { sign, tone } = LOOK[effect]
    const heading = `${paint(tone, `${sign} ${effect}`)} ${paint('strong', printable(name))} ${paint('quiet', shortType(type))}`
    const warning = overwritesEdit ? ` ${paint('removed', '(overwrites a manual edit)')}` : ''
    const staying = kept ? ` (${op === 'replace' ? 'the old object is kept' : 'kept: it stays where it is'})` : ''
    return [
      heading + staying + warning,
      ...diff
        .flatMap((difference) => renderDifference(difference, paint, effect === 'forget'))
        .map((line) => `    ${line}`),
    ]
  })
}

/** Such as "2 to create, 1 to delete", or "2 created, 1 deleted". */
export function summarize(changes: Pick<Change, 'op' | 'kept'>[], done: boolean): string {
  const counts = Object.entries(LOOK).flatMap(([op, look]) => {
    const count = changes.filter((change) => effectOf(change) === op).length
    return count === 0 ? [] : `${count} ${done ? look.done : (look.ahead ?? `to ${op}`)}`
  })
  return counts.join(', ') || 'no changes'
}

/** Such as "delete flags (2 of its objects kept)". */
export function describeAudited(change: NonNullable<AuditEntry['changes']>[number]): string {
  const { op, name, kept, keptObjects } = change
  const whole = kept && (op === 'replace' ? 'the old object is kept' : 'kept')
  const remark = whole || (keptObjects && `${keptObjects} of its objects kept`)
  return `${effectOf(change)} ${name}${remark ? ` (${remark})` : ''}`
}

/** The objects of an audit entry, why they were changed, and who approved it. */
export function describeGrounds({ objects = [], reason, approvers }: AuditEntry): string[] {
  return [
    objects.length > 0 && `objects: ${someNames(objects, FEW_OBJECTS)}`,
    reason && `reason: ${reason.replace(/\s+/g, ' ')}`,
    approvers && `approved by ${approvers.join(', ')}`,
  ].flatMap((part) => part || [])
}

/** Such as "apply of shop: succeeded", and "2 created" where there is more to say. */
export function describeResult({ action, stack, status, changes }: RequestRecord): [title: string, summary?: string] {
  const title = `${action} of ${stack}: ${status.replace('_', ' ')}`
  if (action === 'release' || (status !== 'succeeded' && changes.length === 0)) return [title]
  if (action === 'check')
    return [title, changes.length > 0 ? `drifted (a repair has ${summarize(changes, false)})` : 'in sync']
  return [title, summarize(changes, action !== 'plan' && ['succeeded', 'failed', 'cancelled'].includes(status))]
}

/** A change to a stack's `ttl`, or to how it is watched. */
export function describeSetting({ path, from, to }: Difference): string {
  if (path === 'ttl') return `${to ?? 'none'}${from ? ` (it was to expire at ${from})` : ''}`
  if (path === 'snooze') return `for ${to}`
  if (path === 'callback') return `drift is reported to ${to} (it was: ${from})`
  if (path === 'ignoreChanges') return printable(`edits are no longer drift in ${[to].flat().join(', ')}`)
  const [before, after] = [from, to].map((settings) => describeWatch(settings as OwnDrift))
  return from !== undefined && from !== null ? `${after} (it was: ${before})` : String(after)
}

export function describeWatch(settings: OwnDrift | null): string {
  if (settings === false) return 'not watched'
  if (!settings) return 'the default'
  const { schedule, timezone, remediate, follow } = settings
  return [remediate ? 'repair' : 'report', follow && 'follow', schedule && `schedule ${schedule}`, timezone]
    .filter(Boolean)
    .join(', ')
}

function renderDifference(difference: Difference, paint: Paint, isForgotten: boolean): string[] {
  const { path, object, from, to, kept } = difference
  const remarks = [object !== (to ?? from) && object, kept && 'kept'].filter(Boolean).join(', ')
  const remark = remarks && ` (${printable(remarks).replaceAll('\n', '\\n')})`
  const render = (label: string): string[] =>
    kept || isForgotten
      ? [paint('quiet', `${LOOK.forget.sign} ${label}: ${show(from)}`)]
      : renderValues(label, difference, paint)
  const label = printable(path)
  const [line = '', ...more] = render(label)
  const isShort = more.length === 0 && JSON.stringify([path, from, to]).length < LONG_LINE
  if (!remark) return [line, ...more]
  return isShort ? [line + paint('quiet', remark)] : render(label + remark)
}

function show(value: unknown): string {
  return printable(JSON.stringify(value ?? null))
}

function renderValues(label: string, { from, to }: Difference, paint: Paint): string[] {
  const texts = [from, to].every((value) => value === undefined || typeof value === 'string')
  if (texts && [from, to].some((value) => String(value).includes('\n'))) {
    return [`${label}:`, ...renderLines(String(from ?? ''), String(to ?? ''), paint).map((line) => `  ${line}`)]
  }
  if (from === undefined) return [paint('added', `+ ${label}: ${show(to)}`)]
  if (to === undefined) return [paint('removed', `- ${label}: ${show(from)}`)]
  return [`${paint('changed', '~')} ${label}: ${paint('removed', show(from))} -> ${paint('added', show(to))}`]
}

function renderLines(from: string, to: string, paint: Paint): string[] {
  const whole = (sign: string, text: string): string[] => text.split('\n').map((line) => sign + line)
  const hunks = structuredPatch('', '', from, to, '', '', { context: 2, maxEditLength: 2000 })?.hunks
  const lines = hunks?.flatMap((hunk, index) => [...(index > 0 ? [' …'] : []), ...hunk.lines]) ?? [
    ...whole('-', from),
    ...whole('+', to),
  ]
  const tones: Record<string, Tone> = { '+': 'added', '-': 'removed' }
  return lines
    .filter((line) => !line.startsWith('\\') || (from !== '' && to !== '' && from.endsWith('\n') !== to.endsWith('\n')))
    .map((line) => paint(tones[line.charAt(0)] ?? 'quiet', printable(`${line.charAt(0)} ${line.slice(1)}`)))
}

export function describeSuperseded(later: string, inSeries: boolean): string {
  return `the later request ${later} ${inSeries ? 'is for a newer commit' : 'has changed the stack'}`
}
