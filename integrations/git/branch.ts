import { UNKNOWN_AUTHORS } from '../../core/model/identity.ts'
import { isFinal } from '../../core/model/record.ts'
import { unique } from '../../core/util/json.ts'
import type { SyncContext } from '../common/sync-context.ts'
import { namesOf } from './authors.ts'
import { findStart, isAnyForced, requireRewound } from './branch-tip.ts'
import { compare } from './history.ts'
import { originsOf } from './origins.ts'
import { type RepoContext, recordOf, waitForApi } from './repo-context.ts'
import { send, type Trigger } from './send.ts'
import { changedStacks, type StackFile, stackFilesAt } from './stack-files.ts'
import { type Branch, type BranchEvent, commitTask, type Push, pullTask, type StackRun } from './sync-tasks.ts'

type Task = SyncContext<Branch, BranchEvent>
type Retry = Extract<BranchEvent, { kind: 'retry' }>
type Rerun = Extract<BranchEvent, { kind: 'rerun' }>

/** Applies what has changed up to the branch's tip, and never any other commit, whichever deliveries came. */
export async function followBranch(repo: RepoContext, task: Task): Promise<void> {
  const { state, inbox, save } = task
  const pushes = inbox.filter((event) => event.kind === 'push')
  await forgetApplied(repo, state)
  // Some stacks may have been sent for it. If the tip has undone their change, only this way is that seen.
  if (state.next) await advance(repo, task, state.next, pushes)
  const tip = await repo.host.tip(repo.repository.branch)
  await findStart(repo, state, tip, pushes)
  if (tip !== state.head) await advance(repo, task, tip, pushes)
  state.behind = undefined
  await save()
  const pushesToTip = pushes.filter(({ after }) => after === tip)
  if (pushes.some(({ before }) => before === tip) && !(await isAnyForced(repo, pushesToTip))) {
    waitForApi(repo, `the latest push to ${repo.name}`)
  }
  for (const event of inbox) {
    if (event.kind === 'retry') await retry(repo, state, tip, event)
    if (event.kind === 'rerun') await rerun(repo, state, tip, event)
    await save({ handled: 1 })
  }
}

async function advance(repo: RepoContext, task: Task, sha: string, pushes: Push[]): Promise<void> {
  const { state, save } = task
  const span = state.head ? await compare(repo.host, state.head, sha) : undefined
  if (span?.status === 'behind' && !state.next) await requireRewound(repo, task, sha, pushes)
  const from = state.head && (await repo.files.hasCommit(state.head)) ? state.head : undefined
  const changes = await changedStacks(repo, from, sha)
  state.next = sha
  await save()
  const stacks = changes.map(({ file }) => file.stack)
  const { pulls, authors } =
    stacks.length > 0 ? await originsOf(repo, task, { sha, span, pushes, stacks }) : { pulls: [], authors: [] }
  const trigger = { state, sha, authors }
  const runs: StackRun[] = []
  for (const { file, isDeleted } of changes) runs.push(await change(repo, trigger, file, isDeleted))
  await report(repo, state, sha, runs, pulls)
  Object.assign(state, { head: sha, next: undefined, unlinked: undefined, isAssumed: undefined })
  await save()
}

async function retry(
  repo: RepoContext,
  state: Branch,
  sha: string,
  { stacks, pull, authors, by }: Retry,
): Promise<void> {
  const trigger = { state, sha, authors, askedBy: by.login }
  const runs: StackRun[] = []
  for (const file of await stackFilesAt(repo, sha)) {
    if (stacks.includes(file.stack)) runs.push(await change(repo, trigger, file, false))
  }
  await report(repo, state, sha, runs, pull ? [pull] : [])
}

/** Applies again the stacks for which a commit's check has failed, unless a later commit has changed them. */
async function rerun(repo: RepoContext, state: Branch, tip: string, { sha, by }: Rerun): Promise<void> {
  const stacks: string[] = []
  for (const one of state.unapplied?.filter((one) => one.sha === sha) ?? []) {
    const record = await recordOf(repo, one)
    if (!record || isFinal(record.status)) stacks.push(one.stack)
  }
  if (stacks.length > 0 && (await repo.host.canWrite(by))) {
    return retry(repo, state, tip, { kind: 'retry', stacks, authors: namesOf(by), by })
  }
  const reason = stacks.length > 0 ? 'it takes write permission on the repository' : 'nothing is left to apply for it'
  const event = `${repo.name}: re-run at ${sha.slice(0, 7)}`
  await repo.store.receipts.add({ source: repo.hook, outcome: 'ignored', event, by: by.login, reason })
}

/** A file holds every earlier change to it too, so the authors of one that was never applied still count. */
async function change(
  repo: RepoContext,
  trigger: Trigger & { state: Branch },
  file: StackFile,
  isDeleted: boolean,
): Promise<StackRun> {
  const { unapplied = [] } = trigger.state
  const { stack } = file
  const authors = unique([...trigger.authors, ...(unapplied.find((one) => one.stack === stack)?.authors ?? [])])
  const why = isDeleted ? 'its file was deleted' : undefined
  const run = await send(repo, { ...trigger, authors }, file, { action: isDeleted ? 'destroy' : 'apply' }, why)
  const left = run.request || run.problems ? [{ stack, request: run.request, sha: run.sha, authors }] : []
  trigger.state.unapplied = [...unapplied.filter((one) => one.stack !== stack), ...left]
  return run
}

async function forgetApplied({ store }: RepoContext, state: Branch): Promise<void> {
  const { unapplied = [] } = state
  const areDone = await Promise.all(
    unapplied.map(async ({ stack, request, authors }) => {
      if (!request) return false
      const found = await store.requests.unlessPruned(request, 'none')
      if (!found || found.record.status === 'succeeded') return true
      // Nobody can approve a change by unknown authors, so it is someone's own request that gets the stack past it.
      const stored = authors.includes(UNKNOWN_AUTHORS) && (await store.stacks.brief(stack))
      const revision = stored && (await store.stacks.revision(stored))
      return revision && !revision.authority?.authors && revision.createdAt > found.record.createdAt
    }),
  )
  state.unapplied = unapplied.filter((_, index) => !areDone[index])
}

async function report(
  { name, store, hook }: RepoContext,
  state: Branch,
  sha: string,
  runs: StackRun[],
  pulls: number[],
): Promise<void> {
  const event = `${name} at ${sha.slice(0, 7)}`
  if (runs.length === 0) {
    await store.receipts.add({ source: hook, outcome: 'ignored', event, reason: 'it changes no stack' })
  } else {
    // There is no request to tell of these, and a commit status has no room for them.
    const reason = runs.flatMap(({ problems = [] }) => problems).join('; ')
    if (reason) await store.receipts.add({ source: hook, outcome: 'refused', event, reason })
    await store.syncTasks.post(commitTask(hook, state, sha, runs))
    for (const pull of pulls) await store.syncTasks.post(pullTask(hook, name, pull), { kind: 'merged', runs })
  }
  state.round++
}
