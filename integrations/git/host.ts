import type { GitHook } from '../../core/config/git-hooks.ts'
import type { Config } from '../../core/config/schema.ts'
import type { Account, SentCheck } from './sync-tasks.ts'

/** Makes the `GitHost` of one repository. */
export type Connect = (to: {
  hook: string
  settings: GitHook
  name: string
  config: Config
  timeoutMs: number
}) => GitHost

/**
 * One repository on a git host: all that the rules in this folder ask of it. Nothing is retried here. A call that fails
 * throws a `ServiceError`, whose `reason` is the HTTP status.
 */
export interface GitHost {
  /** As messages spell it. */
  title: string
  /** Unlike its name, this cannot pass to another repository. */
  id(): Promise<number>
  tip(branch: string): Promise<string>
  /** A commit and its ancestors, newest first, a page at a time. */
  history(sha: string): AsyncGenerator<GitCommit[], void>
  /** One level of a commit or a tree, which is at `place`. Gives nothing unless it can give it all. */
  tree(sha: string, place: TreePlace): Promise<TreeEntry[] | undefined>
  /** It may stop once it has more than `mostBytes`. */
  blob(sha: string, mostBytes: number): Promise<Buffer>
  pull(number: number): Promise<PullRequest>
  /** One page of the open pull requests, with the one that was updated last first. */
  openPulls(): Promise<ListedPull[]>
  /** Those that a commit belongs to; only the merged ones matter. Gives nothing if the host will not tell. */
  pullsOf(sha: string): Promise<PullRequest[] | undefined>
  /** Oldest first, without those that only comment. Gives nothing unless it can give them all. */
  reviews(number: number): Promise<Review[] | undefined>
  /** Throws `forbidden` if the host will not tell. */
  canWrite(account: Account): Promise<boolean>
  publicEmail(account: Account): Promise<string | undefined>
  /** The comments that our own account has made on a pull request. */
  ownComments(number: number): Promise<Comment[]>
  /** With `id` it edits that comment, and otherwise it makes one. */
  saveComment(number: number, body: string, id?: number): Promise<Comment>
  react(number: number, comment: number, isAccepted: boolean): Promise<unknown>
  /** Its checks show `text`, and not only the title. */
  hasLongChecks?: boolean
  /** Gives the check's ID, if it has one. `last` is the one before, which may be of another commit. */
  saveCheck(check: Check, last: SentCheck | undefined): Promise<number | undefined>
}

export interface Comment {
  id: number
  body?: string
  updated_at: string
}

export interface Check extends Verdict {
  sha: string
  text: string
  /** The pull request that it is about. */
  pull?: number
  /** The console's page of the request that matters most. */
  url?: string
}

export interface TreePlace {
  commit: string
  path: string
}

export interface PullRequest {
  number: number
  isOpen: boolean
  isMerged: boolean
  isFork: boolean
  author: Account | null
  updatedAt: string
  /** The branch that it is for. */
  branch: string
  head: string
  base: string
  mergeCommit: string | null
}

export type ListedPull = Pick<PullRequest, 'number' | 'updatedAt' | 'branch' | 'head'>

export interface GitCommit {
  sha: string
  parents: string[]
  /** When it was committed, in ms. */
  time: number
  author: Account | null
  /** The names and addresses of its author and co-authors. */
  writers: string[]
  committers: string[]
  /** It was made on the host's own site, and not pushed. */
  isByHost: boolean
  /** The pull request that its message names, as that of a merge or a squash does by default. */
  pull?: number
}

export interface Review {
  by: Account
  isBot: boolean
  state: 'approved' | 'changes_requested' | 'dismissed'
  commit: string | null
  at: string
}

export interface TreeEntry {
  path: string
  mode: string
  type: 'blob' | 'tree' | 'commit'
  sha: string
  size?: number
}

export interface Verdict {
  state: 'pending' | 'success' | 'failure'
  title: string
}
