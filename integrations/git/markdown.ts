import type { RequestRecord } from '../../core/model/record.ts'
import { pageOf, signOf, summaryLines } from '../../core/render/summary.ts'
import { describeResult, printable } from '../../core/render/text.ts'
import { shorten } from '../../core/util/shorten.ts'
import type { StackRun } from './sync-tasks.ts'

// Users' text stands only in fenced blocks, where it cannot mention, link or format.

export interface Shown extends StackRun {
  record?: RequestRecord
}

export interface Section {
  title: string
  runs: Shown[]
}

/** A host may take no more than 65,535. */
const MOST_BYTES = 60_000
const MOST_RUNS = 60
/** For a run's heading, note and links. */
const BYTES_AROUND = 800
const LONGEST_LINE = 500

export const hasFailed = ({ problems, record }: Shown): boolean =>
  problems !== undefined || ['failed', 'rejected', 'cancelled', 'expired'].includes(record?.status ?? '')

export function render(intro: string[], sections: Section[], publicUrl: string | undefined): string {
  const all = sections.flatMap(({ runs }) => runs)
  const listed = all.toSorted((a, b) => Number(hasFailed(b)) - Number(hasFailed(a))).slice(0, MOST_RUNS)
  const room = MOST_BYTES - Buffer.byteLength(intro.join('\n\n')) - listed.length * BYTES_AROUND
  const summaries = fitted(new Map(listed.map((run) => [run, linesOf(run)])), room)
  const parts = sections.flatMap(({ title, runs }) => {
    const shown = runs.flatMap((run) => (summaries.has(run) ? about(run, summaries.get(run) ?? [], publicUrl) : []))
    return shown.length > 0 ? [`### ${title}`, ...shown] : []
  })
  const more = all.length - listed.length
  return [...intro, ...parts, ...(more > 0 ? [`✂️ ${more} more do not fit here.`] : [])].join('\n\n')
}

export function fenced(lines: string[], language = ''): string {
  const text = lines.join('\n')
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}${language}\n${text}\n${fence}`
}

function linesOf({ problems = [], record }: Shown): string[] {
  return record ? summaryLines(record) : problems.flatMap((problem) => printable(problem).split('\n'))
}

/** Short summaries are whole, and the long ones share the rest. */
function fitted(summaries: Map<Shown, string[]>, bytes: number): Map<Shown, string[]> {
  const sizeOf = (lines: string[]): number => Buffer.byteLength(lines.join('\n'))
  const fit = new Map<Shown, string[]>()
  let left = bytes
  for (const [run, whole] of [...summaries].sort(([, a], [, b]) => sizeOf(a) - sizeOf(b))) {
    const share = left / (summaries.size - fit.size)
    let used = 0
    const lines = whole
      .map((line) => shorten(line, LONGEST_LINE).replace(/`{10,}/g, '```…'))
      .filter((line) => {
        used += Buffer.byteLength(line) + 1
        return used <= share
      })
    left -= sizeOf(lines)
    fit.set(run, lines.length < whole.length ? [...lines, `✂️ ${whole.length - lines.length} more lines`] : lines)
  }
  return fit
}

function about(run: Shown, lines: string[], publicUrl: string | undefined): string[] {
  const { stack, sha, note, record, problems } = run
  // A name that comes from a file's may be anything.
  const name = `\`${shorten(stack.replace(/[^\w.-]/g, '?'), 100)}\``
  const status = record?.status.replace('_', ' ')
  const summary = record && describeResult(record)[1]
  const heading = record
    ? `${signOf(record)} ${record.action} of ${name}: ${status}${summary ? `, ${summary}` : ''}`
    : `${problems ? '❌' : 'ℹ️'} ${name}${problems ? ': refused' : ''}`
  const url = record && pageOf(publicUrl, 'requests', record.id)
  const whole = record && (url ? `[open](${url})` : `\`stackhand logs ${record.id}\``)
  return [
    [`**${heading}**`, sha.slice(0, 7), whole].filter(Boolean).join(' · '),
    ...(note ? [`> ${note}`] : []),
    ...(lines.length > 0 ? [fenced(lines, 'diff')] : []),
  ]
}
