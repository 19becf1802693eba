import { isFinal } from '../../core/model/record.ts'
import { pageOf } from '../../core/render/summary.ts'
import { printable } from '../../core/render/text.ts'
import { FORK_DIGITS } from './commands.ts'
import type { Verdict } from './host.ts'
import { fenced, hasFailed, render, type Shown } from './markdown.ts'
import { writeCheck, writeComment } from './publish.ts'
import type { RepoContext } from './repo-context.ts'
import { recordOf } from './repo-context.ts'
import type { Candidate, Commit, Pull, StackRun } from './sync-tasks.ts'

type Save = () => Promise<void>

export async function reportPull(repo: RepoContext, state: Pull, save: Save): Promise<void> {
  const { phase, sha, refusal } = state
  const show = (runs: StackRun[]): Promise<Shown[]> => withRecords(repo, runs)
  const [plans, applies, previews] = [await show(state.plans), await show(state.applies), await show(state.previews)]
  const sections = [
    { title: 'After the merge', runs: await show(state.merged) },
    { title: 'Applied from this pull request', runs: applies },
    { title: 'Plan', runs: plans },
    { title: 'Preview', runs: previews },
  ]
  const isPlanned = phase === 'open' && plans.every((plan) => !isOpen(plan))
  const advice = adviceOn(repo, state, { isPlanned: isPlanned && !plans.some(hasFailed), applies })
  const intro = [...(refusal ? [fenced([printable(refusal)])] : []), ...(advice ? [advice] : [])]
  const text = render(intro, sections, repo.config.publicUrl)

  // One may be refused, as a comment on a locked pull request is, without holding up the other.
  const comment = async (): Promise<void> => {
    if (text || state.comment) {
      state.comment = await writeComment(repo.host, state, text || 'It changes no stack.')
    }
    if (isPlanned) state.shownAt ??= state.comment?.at
  }
  const check = async (): Promise<void> => {
    if (!sha || (phase !== 'open' && phase !== 'unasked' && state.check?.isComplete !== false)) return
    const counted = [...plans, ...applies.filter((apply) => counts(apply, plans)), ...previews]
    // A check belongs to its commit, which another pull request may have too, so closing this one must not pass it.
    const unplanned: Verdict =
      phase === 'unasked'
        ? { state: 'pending', title: 'Waiting for /stackhand plan' }
        : { state: 'failure', title: 'It was never planned' }
    const atHead = counted.filter((run) => run.sha === sha)
    const verdict = plans.some(({ isUnasked }) => isUnasked) ? unplanned : verdictOn(atHead)
    // A plan that has been pruned may have failed, so the check stays as it is.
    if (verdict.state === 'success' && plans.some(({ request, record }) => request && !record)) return
    const url = pageAbout(repo, atHead)
    state.check = await writeCheck(repo.host, { ...verdict, sha, text, url, pull: state.number }, state.check)
  }
  const results = await Promise.allSettled([comment(), check()])
  await save()
  for (const result of results) if (result.status === 'rejected') throw result.reason
}

export async function reportCommit(
  repo: RepoContext,
  state: Commit | Candidate,
  save: Save,
): Promise<'over' | undefined> {
  const runs = await withRecords(repo, state.runs ?? [])
  const text = render([], [{ title: state.kind === 'commit' ? 'Changes' : 'Plan', runs }], repo.config.publicUrl)
  const check = { ...verdictOn(runs), sha: state.sha, text, url: pageAbout(repo, runs) }
  state.check = await writeCheck(repo.host, check, state.check)
  await save()
  return state.check.isComplete ? 'over' : undefined
}

function adviceOn(
  { repository }: RepoContext,
  { phase, sha = '', plans }: Pull,
  { isPlanned, applies }: { isPlanned: boolean; applies: Shown[] },
): string | undefined {
  const commit = sha.slice(0, FORK_DIGITS)
  if (phase === 'unasked') {
    const verbs = [...(plans.length > 0 ? ['plan'] : []), ...(repository.previews.length > 0 ? ['preview'] : [])]
    const commands = verbs.map((verb) => `\`/stackhand ${verb} ${commit}\``).join(' or ')
    return (
      commands && `Nothing from a fork runs unasked. With write permission, read the change and comment ${commands}.`
    )
  }
  const made = applies.filter(({ record }) => record && record.changes.length > 0 && record.attempts.length > 0)
  if (phase === 'closed' && made.length > 0) {
    return '⚠️ This was closed without a merge. What was applied from it stays until the branch changes those stacks.'
  }
  if (made.some(({ stack }) => !plans.some((plan) => plan.stack === stack))) {
    return '⚠️ This no longer changes a stack that was applied from it, so a merge does not undo that.'
  }
  if (!isPlanned || !plans.some(({ request }) => request) || applies.some((run) => run.sha === sha)) return undefined
  const first = repository.unmergedRole ? '' : 'have this commit approved in a review, and '
  return `A merge applies this. To apply it first, ${first}comment \`/stackhand apply ${commit}\`.`
}

const isOpen = ({ record }: Shown): boolean => record !== undefined && !isFinal(record.status)

/** One that was refused, or ended before the latest plan, would block the merge with no way out but a new commit. */
function counts(apply: Shown, plans: Shown[]): boolean {
  const plannedAt = plans.find(({ stack }) => stack === apply.stack)?.record?.createdAt ?? ''
  return apply.record !== undefined && (isOpen(apply) || apply.record.createdAt >= plannedAt)
}

function verdictOn(runs: Shown[]): Verdict {
  const [open, failed] = [runs.filter(isOpen), runs.filter(hasFailed)]
  if (open.length > 0) {
    const waits = open.every(({ record }) => record?.status === 'awaiting_approval')
    if (waits) return { state: 'pending', title: 'Waiting for approval' }
    if (open.every(({ record }) => record?.status === 'awaiting_promotion'))
      return { state: 'pending', title: 'Waiting for promotion' }
    const isScheduled = open.every(({ record }) => record?.waiting?.reason === 'scheduled')
    return { state: 'pending', title: isScheduled ? 'Scheduled' : 'Running' }
  }
  if (failed.length > 0) return { state: 'failure', title: `${failed.length} of ${runs.length} did not succeed` }
  return {
    state: 'success',
    title: runs.length > 0 ? `${runs.length} of ${runs.length} succeeded` : 'No stack is changed',
  }
}

function pageAbout({ config }: RepoContext, runs: Shown[]): string | undefined {
  const { record } = runs.find(isOpen) ?? runs.find(hasFailed) ?? runs[0] ?? {}
  return record && pageOf(config.publicUrl, 'requests', record.id)
}

function withRecords(repo: RepoContext, runs: StackRun[]): Promise<Shown[]> {
  return Promise.all(runs.map(async (run) => ({ ...run, record: await recordOf(repo, run) })))
}
