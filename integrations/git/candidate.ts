import type { SyncContext } from '../common/sync-context.ts'
import type { RepoContext } from './repo-context.ts'
import { reportCommit } from './report.ts'
import { planChange } from './send.ts'
import { changedStacks } from './stack-files.ts'
import { type Candidate, requestsOf, type StackRun } from './sync-tasks.ts'

/** Plans what a merge queue is about to merge, as the unmerged code that it still is, and reports the check. */
export async function checkCandidate(
  repo: RepoContext,
  state: Candidate,
  save: SyncContext<Candidate>['save'],
): Promise<'over' | undefined> {
  if (!state.runs) {
    const runs: StackRun[] = []
    for (const change of await changedStacks(repo, state.base, state.sha)) {
      runs.push(await planChange(repo, { state, sha: state.sha, authors: [] }, change))
    }
    state.runs = runs
    await save({ watches: requestsOf(runs) })
  }
  return reportCommit(repo, state, save)
}
