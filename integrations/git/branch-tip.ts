import { milliseconds } from '../../core/util/duration.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import type { SyncContext } from '../common/sync-context.ts'
import { compare } from './history.ts'
import type { RepoContext } from './repo-context.ts'
import type { Branch, Push } from './sync-tasks.ts'

/** A branch that is not known yet is followed from before its first delivered push, or else from its tip. */
export async function findStart(repo: RepoContext, state: Branch, tip: string, pushes: Push[]): Promise<void> {
  if (state.head && !state.isAssumed) return
  if (pushes.length === 0) {
    Object.assign(state, { head: state.head ?? tip, isAssumed: true })
    return
  }
  const { before = '' } = pushes.find((push) => !pushes.some(({ after }) => after === push.before)) ?? {}
  const start = /[^0]/.test(before) && (await repo.files.hasCommit(before)) ? before : undefined
  if (!state.head || !start || (await compare(repo.host, start, state.head))?.status === 'ahead') state.head = start
  state.isAssumed = undefined
}

export async function isAnyForced({ host }: RepoContext, pushes: Push[]): Promise<boolean> {
  for (const { before, after, isForced } of pushes) {
    if (isForced ?? (/[^0]/.test(before) && (await compare(host, before, after))?.status !== 'ahead')) return true
  }
  return false
}

/** An older tip than before may come from a replica that lags. It counts once a forced push is delivered, or if it stays. */
export async function requireRewound(
  repo: RepoContext,
  { state, save }: SyncContext<Branch, unknown>,
  sha: string,
  pushes: Push[],
): Promise<void> {
  if (await isAnyForced(repo, pushes)) return
  if (state.behind?.sha !== sha) state.behind = { sha, since: Date.now() }
  if (Date.now() - state.behind.since >= milliseconds(repo.settings.pollInterval)) return
  await save()
  throw new ServiceError(
    `${repo.host.title} gives an older tip of ${repo.name} than before, and no forced push was delivered`,
  )
}
