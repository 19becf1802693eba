import { UNKNOWN_AUTHORS } from '../../core/model/identity.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { unique } from '../../core/util/json.ts'
import { unless } from '../../core/util/service-error.ts'
import { listRequests } from '../../services/requests/list.ts'
import { Postponed, type SyncContext } from '../common/sync-context.ts'
import { authorsIn, authorsOf, namesOf } from './authors.ts'
import { compare, type Span } from './history.ts'
import type { GitCommit, PullRequest } from './host.ts'
import type { RepoContext } from './repo-context.ts'
import { callerOf, principalName } from './repo-context.ts'
import { pullsBehind } from './send.ts'
import { type Account, type Branch, type Pull, type PullEvent, type Push, pullTask, pushersOf } from './sync-tasks.ts'

/** What has come to the branch, up to `sha`. It has no `span` if the branch is new, or its old tip is gone. */
export interface Arrival {
  sha: string
  span: Span | undefined
  pushes: Push[]
  stacks: string[]
}

interface Trace {
  /** The merged pull requests that brought it. */
  pulls: number[]
  authors: string[]
  /** The commits that no pull request accounts for. */
  unlinked: GitCommit[]
}

/** Each costs a call. Of the commits that do not look merged, only the latest are asked for their pull request. */
const MOST_TRACED = { merged: 300, other: 30, plans: 20 }
const WAIT_MS = { merged: 30_000, other: 5000, between: 2000 }

const isMerge = ({ parents }: GitCommit): boolean => parents.length > 1

/**
 * Who wrote what has come to the branch. A host may link a commit to its pull request some seconds late, and until then a
 * merge looks like a direct push, so this postpones the task while a link may yet come.
 */
export async function originsOf(
  repo: RepoContext,
  { state, save }: SyncContext<Branch, unknown>,
  arrival: Arrival,
): Promise<Omit<Trace, 'unlinked'>> {
  const { sha, span, pushes } = arrival
  const { pulls, authors, unlinked } = await trace(repo, arrival)
  const pushersOfCommit = (commit: GitCommit): Account[] =>
    pushes.filter(({ after }) => after === commit.sha).map(({ by }) => by)
  const isOwnPush = (commit: GitCommit): boolean =>
    commit.author?.id !== undefined && pushersOfCommit(commit).every(({ id }) => id === commit.author?.id)

  // A branch that has only been moved back has no new commit to link.
  if (unlinked.length > 0 && span?.status !== 'behind') {
    const since = state.unlinked?.sha === sha ? state.unlinked.since : Date.now()
    const firstPause = Math.min(milliseconds(repo.config.callbacks.retry[0] ?? '0'), WAIT_MS.other)
    const isLikely = unlinked.some((commit) => commit.isByHost || isMerge(commit) || !isOwnPush(commit))
    const leftMs = since + (isLikely ? WAIT_MS.merged : firstPause) - Date.now()
    if (leftMs > 0) {
      state.unlinked = { sha, since }
      await save()
      throw new Postponed(Math.min(leftMs, WAIT_MS.between))
    }
  }
  // Without a pull request, the host itself commits only what someone edits in the browser, and that is their own push.
  const isLost = unlinked.some((commit) =>
    commit.isByHost
      ? isMerge(commit) || !isOwnPush(commit)
      : commit.author?.id === undefined && !pushes.some((push) => brings(push, commit, span)),
  )
  return {
    pulls,
    authors: unique([
      ...authors,
      ...namesOf(...unlinked.flatMap(pushersOfCommit)),
      ...authorsOf(unlinked),
      // Whoever only merges has written nothing by that.
      ...(span?.commits ?? []).flatMap((commit) => (isMerge(commit) ? [] : commit.writers)),
      ...(isLost || (state.head && !span?.isWhole) ? [UNKNOWN_AUTHORS] : []),
    ]),
  }
}

function brings({ before, after }: Push, { sha }: GitCommit, span: Span | undefined): boolean {
  const placeOf = (wanted: string): number => span?.commits.findIndex((commit) => commit.sha === wanted) ?? -1
  return after === sha || (placeOf(before) < placeOf(sha) && placeOf(sha) < placeOf(after))
}

async function trace(repo: RepoContext, { sha, span, pushes, stacks }: Arrival): Promise<Trace> {
  const found: Trace = { pulls: [], authors: [], unlinked: [] }
  const [explained, counted] = [new Set<string>(), new Set<number>()]
  const count = async (pull: PullRequest): Promise<void> => {
    if (counted.has(pull.number)) return
    counted.add(pull.number)
    const task = pullTask(repo.hook, repo.name, pull.number)
    const { state, inbox } = await repo.store.syncTasks.peek<Pull, PullEvent>(task)
    // A squash keeps only one of its authors.
    const written = await compare(repo.host, pull.base, pull.head)
    found.authors.push(...namesOf(pull.author, ...pushersOf(state, inbox)), ...authorsIn(written))
    for (const commit of written?.commits ?? []) explained.add(commit.sha)
  }
  const isMerged = (pull: PullRequest): boolean => pull.isMerged && pull.branch === repo.repository.branch

  const tips = unique([...pushes.map(({ after }) => after), sha])
  const commits = span?.commits.length ? span.commits : tips.map((tip) => bare(tip, pushes))
  const left = { ...MOST_TRACED }
  let planned: PullRequest[] | undefined
  for (const commit of commits.toReversed()) {
    if (explained.has(commit.sha)) continue
    const kind = commit.isByHost || isMerge(commit) || commit.pull ? 'merged' : 'other'
    if (left[kind]-- <= 0) {
      found.authors.push(...(kind === 'merged' ? [UNKNOWN_AUTHORS] : commit.committers))
      continue
    }
    const linked = await repo.host.pullsOf(commit.sha)
    let merged = linked?.filter(isMerged) ?? []
    if (merged.length === 0) {
      // A pull request knows its commit before the commit knows it. One that is only named may have been picked from.
      planned ??= await pullsNumbered(repo, await plannedFor(repo, stacks))
      const named = await pullsNumbered(repo, commit.pull ? [commit.pull] : [])
      for (const pull of named) await count(pull)
      merged = [...named, ...planned].filter((pull) => isMerged(pull) && pull.mergeCommit === commit.sha)
    }
    for (const pull of merged) await count(pull)
    found.pulls = unique([...found.pulls, ...merged.map(({ number }) => number)])
    if (merged.length > 0) continue
    found.unlinked.push(commit)
    if (!linked && (commit.sha === sha || span?.commits.includes(commit))) found.authors.push(UNKNOWN_AUTHORS)
  }
  return found
}

/** A commit of which nothing is known but who pushed it. */
function bare(sha: string, pushes: Push[]): GitCommit {
  const author = pushes.find(({ after }) => after === sha)?.by ?? null
  return { sha, author, writers: [], committers: [], parents: [], time: 0, isByHost: false }
}

/** The pull requests that these stacks were lately planned for. */
async function plannedFor(repo: RepoContext, stacks: string[]): Promise<number[]> {
  const filter = { action: 'plan' as const, requester: principalName(repo), limit: MOST_TRACED.plans, brief: true }
  const pages = await Promise.all(stacks.map((stack) => listRequests(callerOf(repo), { ...filter, stack })))
  return pullsBehind(pages.flatMap(({ items }) => items)).slice(0, MOST_TRACED.plans)
}

async function pullsNumbered({ host }: RepoContext, numbers: number[]): Promise<PullRequest[]> {
  const pulls: (PullRequest | undefined)[] = []
  for (const number of numbers) pulls.push(await host.pull(number).catch(unless(404)))
  return pulls.filter((pull) => pull !== undefined)
}
