import { gitHooksOf } from '../../core/config/hooks.ts'
import type { Config } from '../../core/config/schema.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { unique } from '../../core/util/json.ts'
import { unless } from '../../core/util/service-error.ts'
import { listRequests } from '../../services/requests/list.ts'
import { ownStackNames } from '../../services/stacks/own.ts'
import type { Store } from '../../store/store.ts'
import type { ListedPull } from './host.ts'
import { requireSameRepository } from './identity.ts'
import { callerOf, principalName, type RepoContext } from './repo-context.ts'
import { pullsBehind } from './send.ts'
import { branchTask, type Poll, type Pull, pollTask, pullTask } from './sync-tasks.ts'

// A host does not deliver a webhook again by itself, so one that comes during a restart is lost.

/** Schedules a look at each repository whose time has come. Every worker calls it, and only one does that. */
export async function schedulePolls({ syncTasks }: Store, { hooks }: Config): Promise<void> {
  for (const [hook, { pollInterval, repositories }] of Object.entries(gitHooksOf(hooks))) {
    if (!(await syncTasks.pauseUnlessPaused(`poll:${hook}`, milliseconds(pollInterval)))) continue
    for (const name of Object.keys(repositories)) await syncTasks.post(pollTask(hook, name))
  }
}

/** Schedules the tasks of the branch, and of each pull request that has a preview, a request that waits or a new head. */
export async function poll(repo: RepoContext, state: Poll, save: () => Promise<void>): Promise<void> {
  const { store, hook, name, repository } = repo
  await requireSameRepository(repo, await repo.host.id())
  await store.syncTasks.post(branchTask(hook, name, repository.branch))
  // A repository may have pull requests turned off.
  const open = (await repo.host.openPulls().catch(unless(403, 404))) ?? []
  const numbers = [await withPreviews(repo), await withWaitingRequests(repo), await withNewHeads(repo, open, state)]
  for (const number of unique(numbers.flat())) {
    await store.syncTasks.post(pullTask(hook, name, number), { kind: 'review' })
  }
  state.seenUntil = Math.max(state.seenUntil ?? 0, ...open.map(({ updatedAt }) => Date.parse(updatedAt)))
  await save()
}

/** The first poll finds none, so that connecting a repository makes no preview for each pull request that lies about. */
async function withNewHeads(repo: RepoContext, open: ListedPull[], { seenUntil }: Poll): Promise<number[]> {
  const numbers: number[] = []
  for (const { number, branch, head, updatedAt } of open) {
    if (seenUntil === undefined || Date.parse(updatedAt) <= seenUntil || branch !== repo.repository.branch) continue
    const { state } = await repo.store.syncTasks.peek<Pull, unknown>(pullTask(repo.hook, repo.name, number))
    if (state.sha !== head || state.phase === 'closed') numbers.push(number)
  }
  return numbers
}

async function withPreviews(repo: RepoContext): Promise<number[]> {
  const patterns = repo.repository.previews.map(
    ({ stack }) => new RegExp(`^${stack.replaceAll('.', '\\.').replaceAll('{number}', '([1-9]\\d{0,8})')}$`),
  )
  const names = patterns.length > 0 ? await ownStackNames(callerOf(repo)) : []
  return names.flatMap((name) => patterns.flatMap((pattern) => pattern.exec(name)?.[1] ?? [])).map(Number)
}

async function withWaitingRequests(repo: RepoContext): Promise<number[]> {
  const filter = { requester: principalName(repo), action: 'apply' as const, limit: 200, brief: true }
  const pages = (['queued', 'awaiting_approval'] as const).map((status) =>
    listRequests(callerOf(repo), { ...filter, status }),
  )
  return pullsBehind((await Promise.all(pages)).flatMap(({ items }) => items))
}
