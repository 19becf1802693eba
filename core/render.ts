import { structuredPatch } from 'diff'
import type { DriftSettings } from './drift/schedule.ts'
import { unicodeEscape } from './json.ts'
import { shortType } from './pulumi.ts'
import type { Change, Difference, Op, RequestRecord } from './record.ts'

export type Tone = 'added' | 'removed' | 'changed' | 'quiet' | 'strong'
/** Colours a piece of text, for whichever medium shows it. */
export type Paint = (tone: Tone, text: string) => string

const LOOK: Record<Op, { sign: string; tone: Tone; done: string }> = {
  create: { sign: '+', tone: 'added', done: 'created' },
  import: { sign: '=', tone: 'added', done: 'imported' },
  update: { sign: '~', tone: 'changed', done: 'updated' },
  replace: { sign: '±', tone: 'removed', done: 'replaced' },
  delete: { sign: '-', tone: 'removed', done: 'deleted' },
}

/** Users' text, with whatever could steer a terminal or reorder a line written out. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, unicodeEscape)
}

export function renderChanges(changes: Change[], paint: Paint): string[] {
  return changes.flatMap(({ op, type, name, diff, overwritesEdit }) => {
    const { sign, tone } = LOOK[op]
    const heading = `${paint(tone, `${sign} ${op}`)} ${paint('strong', printable(name))} ${paint('quiet', shortType(type))}`
    const warning = overwritesEdit ? ` ${paint('removed', '(overwrites a manual edit)')}` : ''
    return [
      heading + warning,
      ...diff.flatMap((difference) => renderDifference(difference, paint)).map((line) => `    ${line}`),
    ]
  })
}

/** Such as "2 to create, 1 to delete", or "2 created, 1 deleted". */
export function summarize(changes: Change[], done: boolean): string {
  const counts = Object.entries(LOOK).flatMap(([op, look]) => {
    const count = changes.filter((change) => change.op === op).length
    return count === 0 ? [] : `${count} ${done ? look.done : `to ${op}`}`
  })
  return counts.join(', ') || 'no changes'
}

/** Such as "apply of shop: succeeded", and "2 created" where there is more to say. */
export function describeResult({ action, stack, status, changes }: RequestRecord): [title: string, summary?: string] {
  const title = `${action} of ${stack}: ${status.replace('_', ' ')}`
  if (action === 'release' || (status !== 'succeeded' && changes.length === 0)) return [title]
  if (action === 'check')
    return [title, changes.length > 0 ? `drifted (a repair has ${summarize(changes, false)})` : 'in sync']
  return [title, summarize(changes, action !== 'plan' && ['succeeded', 'failed', 'cancelled'].includes(status))]
}

/** A change to a stack's `ttl` or `drift`. */
export function describeSetting({ path, from, to }: Difference): string {
  if (path === 'ttl') return `${to ?? 'none'}${from ? ` (it was to expire at ${from})` : ''}`
  const [before, after] = [from, to].map((settings) => describeWatch(settings as DriftSettings | undefined))
  return from ? `${after} (it was: ${before})` : String(after)
}

export function describeWatch(settings: DriftSettings | null | undefined): string {
  if (!settings) return 'no settings'
  const { schedule, timezone, remediate } = settings
  return [remediate ? 'repair' : 'report', schedule && `schedule ${schedule}`, timezone].filter(Boolean).join(', ')
}

function renderDifference({ path, from, to }: Difference, paint: Paint): string[] {
  const label = printable(path)
  const texts = [from, to].every((value) => value === undefined || typeof value === 'string')
  if (texts && [from, to].some((value) => String(value).includes('\n'))) {
    return [`${label}:`, ...renderLines(String(from ?? ''), String(to ?? ''), paint).map((line) => `  ${line}`)]
  }
  const show = (value: unknown): string => printable(JSON.stringify(value))
  if (from === undefined) return [paint('added', `+ ${label}: ${show(to ?? null)}`)]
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
