import { describeProblem } from '../../core/input/problems.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Properties, unique } from '../../core/util/json.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import { withdraw } from '../../services/requests/withdraw.ts'
import { submitRequest } from '../../services/use-cases.ts'
import { requestAt } from './read-stack-file.ts'
import type { RepoContext } from './repo-context.ts'
import { callerOf, recordOf } from './repo-context.ts'
import type { StackChange, StackFile } from './stack-files.ts'
import type { Branch, Candidate, Pull, StackRun } from './sync-tasks.ts'

/** Why requests are being sent. */
export interface Trigger {
  state: Branch | Pull | Candidate
  sha: string
  /** Those who may not approve them. */
  authors: string[]
  askedBy?: string
}

type Order = Properties & { action: 'plan' | 'apply' | 'destroy' }

const MOST_PROBLEMS = 20

/** Sends one stack's request through intake, as any other trigger does. */
export async function send(
  repo: RepoContext,
  trigger: Trigger,
  file: StackFile,
  order: Order,
  needsApproval?: string,
): Promise<StackRun> {
  const { state, sha, askedBy } = trigger
  const { stack, path, conflictsWith } = file
  const series = state.kind === 'pull' ? `${repo.name}#${state.number}` : repo.name
  const origin = `${series} at ${sha.slice(0, 12)}${askedBy ? `, asked by ${askedBy}` : ''}`
  const caller = callerOf(repo, powersOf(repo, trigger, file))
  const once = [state.epoch, state.round, sha, stack, order.action].join(' ')
  try {
    if (conflictsWith) throw new StackhandError('conflict', `${conflictsWith} feeds the same stack; rename one of them`)
    const fields = { ...order, reason: origin }
    const body =
      order.action === 'destroy'
        ? { value: { stack, ...(file.target && { target: file.target }), ...fields } }
        : await requestAt(repo, sha, file, fields)
    const submission = { parse: () => body, once, needsApproval, origin, syncLease: repo.lease, isFromFile: true }
    const sent = order.action === 'plan' ? submission : { ...submission, series }
    return { stack, sha, request: (await submitRequest({ ...caller, operation: origin }, sent)).id }
  } catch (error) {
    if (!(error instanceof StackhandError) || ['lease_lost', 'unavailable'].includes(error.code)) throw error
    if (error.retryAfter) throw new ServiceError(error.message, { retryAfterMs: error.retryAfter * 1000 })
    if (order.action === 'destroy' && error.code === 'not_found')
      return { stack, sha, note: 'There is nothing to destroy.' }
    const problems = error.problems?.slice(0, MOST_PROBLEMS).map(describeProblem) ?? [error.message]
    return { stack, sha, problems: problems.map((problem) => `${path}: ${problem}`) }
  }
}

export async function planChange(repo: RepoContext, trigger: Trigger, change: StackChange): Promise<StackRun> {
  if (!change.isDeleted) return send(repo, trigger, change.file, { action: 'plan' })
  const note = 'Its file is deleted. A merge asks for approval to destroy it.'
  return { stack: change.file.stack, sha: trigger.sha, note }
}

/** The pull requests that requests came from, which `send` names at the start of the reason. */
export function pullsBehind(records: RequestRecord[]): number[] {
  return unique(records.flatMap(({ reason }) => /^\S+#(\d+) /.exec(reason ?? '')?.[1] ?? []).map(Number))
}

/** Ends those that have not begun. One that is running is left to finish, since half a change is worse. */
export async function withdrawRuns(repo: RepoContext, runs: StackRun[]): Promise<void> {
  for (const run of runs) {
    const record = await recordOf(repo, run)
    if (record && ['queued', 'awaiting_approval'].includes(record.status)) await withdraw(callerOf(repo), record)
  }
}

function powersOf({ repository }: RepoContext, { state, authors }: Trigger, file: StackFile): Omit<Principal, 'name'> {
  const principal = { groups: repository.groups, authors: unique(authors) }
  const role = file.role ?? repository.role
  if (state.kind === 'branch') return { ...principal, roles: [role] }
  const ownRole = file.unmergedRole ?? repository.unmergedRole
  return ownRole ? { ...principal, roles: [ownRole] } : { ...principal, roles: [role], unmerged: true }
}
