import type { SyncTask } from '../../store/outbox/deliveries.ts'
import { syncTaskId } from '../../store/outbox/sync-tasks.ts'
import { newId } from '../../store/redis/database.ts'

// A delivery only says where to look. What is done follows from what the host's API says then, so order does not matter.

export interface Account {
  id: number
  login: string
}

/** What became of one stack at one commit: a request, or why there is none. */
export interface StackRun {
  stack: string
  sha: string
  request?: string
  problems?: string[]
  note?: string
  /** It is from a fork, and nobody has asked for its plan. */
  isUnasked?: true
}

interface Counted {
  repository: string
  /** With `round`, it makes the keys by which a run that is cut off and repeated sends nothing twice. */
  epoch: string
  round: number
}

/** A check run or commit status as it was last sent. */
export interface SentCheck {
  id?: number
  sha: string
  hash: string
  isComplete: boolean
}

export interface Branch extends Counted {
  kind: 'branch'
  /** The commit up to which everything has been sent. */
  head?: string
  /** `head` is only the tip that was first seen. A push that led to it may still be delivered. */
  isAssumed?: true
  /** Since when, in ms, the host has given this tip, which is older than `head`. */
  behind?: { sha: string; since: number }
  /** The commit that is being sent. */
  next?: string
  /** Since when, in ms, it has waited for the host to link the commits up to `sha` to their pull requests. */
  unlinked?: { sha: string; since: number }
  /** The stacks whose latest change is not known to be applied, with who wrote it and the commit that has its check. */
  unapplied?: { stack: string; request?: string; sha?: string; authors: string[] }[]
}

export type BranchEvent =
  /** Not every host says whether it `isForced`. */
  | { kind: 'push'; before: string; after: string; isForced?: boolean; by: Account }
  | { kind: 'retry'; stacks: string[]; pull?: number; authors: string[]; by: Account }
  | { kind: 'rerun'; sha: string; by: Account }

export type Push = Extract<BranchEvent, { kind: 'push' }>

export interface Pull extends Counted {
  kind: 'pull'
  number: number
  /** The head that the plans are for. */
  sha?: string
  phase?: 'open' | 'unasked' | 'closed' | 'merged'
  pushers: Account[]
  /** When, by the host's clock, `sha` became the head. One that it was opened with has no time. */
  pushed?: { sha: string; at?: string }
  plans: StackRun[]
  applies: StackRun[]
  previews: StackRun[]
  merged: StackRun[]
  /** When, by the host's clock, the comment first showed all the plans. */
  shownAt?: string
  /** Why the last command was refused. */
  refusal?: string
  comment?: { id: number; hash: string; at: string }
  check?: SentCheck
}

export interface Command {
  kind: 'command'
  words: string[]
  /** It has none if someone has asked for the check to be run again. */
  comment?: number
  at: string
  by: Account
}

export type PullEvent =
  /** It has a `head` if the pull request was opened or pushed to. */
  | { kind: 'change'; at?: string; pusher?: Account; head?: string }
  | Command
  /** Its reviews, or anything else about it, may have changed. */
  | { kind: 'review' }
  | { kind: 'merged'; runs: StackRun[] }

/** The check on a commit of the branch. */
export interface Commit {
  kind: 'commit'
  repository: string
  sha: string
  runs: StackRun[]
  check?: SentCheck
}

/** A commit that a merge queue would make the branch's tip, if its check passes. */
export interface Candidate extends Counted {
  kind: 'candidate'
  sha: string
  base: string
  runs?: StackRun[]
  check?: SentCheck
}

/** A look at a repository by the clock. */
export interface Poll {
  kind: 'poll'
  repository: string
  /** The latest update of an open pull request that was seen, in ms by the host's clock. */
  seenUntil?: number
}

export type GitTaskState = Branch | Pull | Commit | Candidate | Poll

const counted = (repository: string): Counted => ({ repository, epoch: newId('epoch'), round: 0 })

export function branchTask(hook: string, repository: string, branch: string): SyncTask<Branch> {
  return { id: syncTaskId(hook, repository, 'branch', branch), state: { kind: 'branch', ...counted(repository) } }
}

export function pullTask(hook: string, repository: string, number: number): SyncTask<Pull> {
  const empty = { pushers: [], plans: [], applies: [], previews: [], merged: [] }
  return {
    id: syncTaskId(hook, repository, 'pull', number),
    state: { kind: 'pull', number, ...counted(repository), ...empty },
  }
}

export function commitTask(
  hook: string,
  { repository, epoch, round }: Branch,
  sha: string,
  runs: StackRun[],
): SyncTask<Commit> {
  return {
    id: syncTaskId(hook, epoch, round, sha),
    state: { kind: 'commit', repository, sha, runs },
    watches: requestsOf(runs),
  }
}

export function candidateTask(hook: string, repository: string, sha: string, base: string): SyncTask<Candidate> {
  const state = { kind: 'candidate' as const, sha, base, ...counted(repository) }
  return { id: syncTaskId(hook, repository, 'candidate', sha), state }
}

export function pollTask(hook: string, repository: string): SyncTask<Poll> {
  return { id: syncTaskId(hook, repository, 'poll'), state: { kind: 'poll', repository } }
}

/** Those who have pushed to a pull request, which its commits need not tell. */
export function pushersOf(state: Pull, inbox: PullEvent[]): Account[] {
  const all = [...state.pushers, ...inbox.flatMap((event) => (event.kind === 'change' && event.pusher) || [])]
  return [...new Map(all.map((account) => [account.id, account])).values()]
}

export function requestsOf(runs: StackRun[]): string[] {
  return runs.flatMap(({ request }) => request ?? [])
}
