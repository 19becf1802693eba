import { describeProblem } from '../../core/input/problems.ts'
import { driftStatusOf } from '../../core/model/drift-status.ts'
import { describeOverride } from '../../core/model/operation.ts'
import { shortType } from '../../core/model/pulumi.ts'
import { type DriftView, isFinal, isSettled, type RequestRecord, type StackView } from '../../core/model/record.ts'
import { changeLines, pageOf, summaryLines } from '../../core/render/summary.ts'
import { describeResult, printable } from '../../core/render/text.ts'
import type { ErrorCode, StackhandError } from '../../core/util/errors.ts'
import { shorten } from '../../core/util/shorten.ts'
import type { Answer } from './tool.ts'

// Answers are plain lines, since each one takes room in the agent's context.

const MOST_CHARACTERS = 8000
const MOST_PROBLEMS = 20
const LONGEST_LINE = 2000

type Line = string | false | null | undefined

const ADVICE: Partial<Record<ErrorCode, string>> = {
  invalid_document: "find_types gives a type's properties, and find_templates a template's parameters.",
  stale_plan: 'Call plan again, read it, and apply with its digest.',
  forbidden: 'Your role does not allow this. Ask the user; another way of asking will not help.',
  policy_denied: 'Change the request so that it keeps the rule, or ask the user.',
  unavailable: 'To send a change again safely, give the same idempotencyKey.',
}

/** As many lines as fit, from line `from`. Nothing is left out without saying how to read it: by `readOn`. */
export function paged(lines: Line[], from = 1, readOn = 'call again'): Answer {
  const pieces = new RegExp(`.{1,${LONGEST_LINE}}`, 'gu')
  const all = lines.flatMap((line) => (line && printable(line).match(pieces)) || [])
  let room = MOST_CHARACTERS
  const shown = all.slice(from - 1).filter((line) => {
    room -= line.length + 1
    return room >= 0
  })
  const next = from + shown.length
  if (next <= all.length) shown.push(`… ${all.length - next + 1} more lines: ${readOn} with from: ${next}`)
  return { text: shown.join('\n') || `There are only ${all.length} lines.` }
}

export function explain({ code, message, problems, retryAfter }: StackhandError): Answer {
  const lines = problems?.map(describeProblem) ?? [message]
  const more = lines.length > MOST_PROBLEMS && `and ${lines.length - MOST_PROBLEMS} more`
  const advice = ADVICE[code] ?? (retryAfter !== undefined && `Try again in ${retryAfter} s.`)
  const text = [`error: ${code}`, ...lines.slice(0, MOST_PROBLEMS), more, advice].filter(Boolean).join('\n')
  return { text: shorten(printable(text), MOST_CHARACTERS), isError: true }
}

export function aboutRequest(record: RequestRecord, publicUrl: string | undefined, from?: number): Answer {
  const { id, status, action, plan, target, requester, reason, decision } = record
  // The summary tells of a rejection that has a reason.
  const isEnded = status === 'cancelled' || (status === 'rejected' && !decision?.reason)
  const lines = [
    describeResult(record).join(', '),
    `request ${id} on ${target}, asked by ${requester}${reason ? `: ${JSON.stringify(reason)}` : ''}`,
    action === 'plan' && status === 'succeeded' && `digest: ${plan}`,
    decision && isEnded && `${status} by ${decision.by}`,
    nextStep(record, publicUrl),
    ...summaryLines(withoutDigest(record)),
  ]
  return paged(lines, from, 'call read_request')
}

/** The error names the current digest, with which an agent could apply a plan that it has never been shown. */
function withoutDigest(record: RequestRecord): RequestRecord {
  if (record.error?.code !== 'stale_plan') return record
  return { ...record, error: { ...record.error, message: 'it would not do what the plan with that digest showed' } }
}

function nextStep({ id, status, error }: RequestRecord, publicUrl: string | undefined): Line {
  if (isFinal(status)) return error && ADVICE[error.code]
  if (!isSettled(status)) return 'It has not ended. Call wait; do not send it again.'
  const page = pageOf(publicUrl, 'requests', id)
  return `A person has to decide${page ? ` at ${page}` : ''}. Tell the user, then call wait.`
}

export function stackLine({ name, target, owner, revision, template, drift }: StackView): string {
  const made = template ? `, from the template ${template.name}` : ''
  return `${name}: revision ${revision} on ${target}, owned by ${owner}${made}, ${driftStatusOf(drift)}`
}

export function stackLines(stack: StackView): Line[] {
  const values = (kind: string, named: object = {}): string[] =>
    Object.entries(named).map(([name, value]) => `${kind} ${name} = ${JSON.stringify(value)}`)
  return [
    stackLine(stack),
    stack.expiresAt && `expires at ${stack.expiresAt}`,
    ...stack.overrides.map(describeOverride),
    ...values('parameter', stack.template?.parameters),
    ...values('output', stack.outputs),
    ...stack.resources.map(({ name, type, id }) => `resource ${name} ${shortType(type)} ${id}`),
  ]
}

export function driftLines(drift: DriftView): Line[] {
  const { stack, status, watched, checkedAt, cause, snoozedUntil, repairStopped, changes } = drift
  return [
    `${stack}: ${status}, ${checkedAt ? `as checked at ${checkedAt}` : 'never checked'}`,
    !watched && 'It is not watched, so nothing is known of it since.',
    cause,
    snoozedUntil && `snoozed until ${snoozedUntil}`,
    repairStopped,
    changes.length > 0 && 'A repair would do this:',
    ...changeLines(changes),
  ]
}
