import { accountsOn, type Person } from '../../../core/model/identity.ts'
import { signersOf } from '../../git/authors.ts'
import type { GitCommit, PullRequest } from '../../git/host.ts'
import type { Account } from '../../git/sync-tasks.ts'

export interface User {
  id: number
  username: string
  bot?: boolean
  public_email?: string | null
}

export interface MergeRequestReply {
  iid: number
  state: 'opened' | 'locked' | 'merged' | 'closed'
  author: User | null
  updated_at: string
  target_branch: string
  source_project_id: number | null
  target_project_id: number
  sha: string
  merge_commit_sha: string | null
  squash_commit_sha: string | null
  diff_refs?: { base_sha: string | null } | null
}

export interface CommitReply {
  id: string
  parent_ids: string[]
  committed_date: string
  author_email?: string
  committer_email?: string
  message: string
}

const HIDDEN = /^(\d+)-(.+)@users\.noreply\./

export const accountOf = ({ id, username }: User): Account => ({ id, login: username })

export function pullOf({ iid, state, author, sha, ...reply }: MergeRequestReply): PullRequest {
  return {
    number: iid,
    // It is locked while it is being merged.
    isOpen: state === 'opened' || state === 'locked',
    isMerged: state === 'merged',
    isFork: reply.source_project_id !== reply.target_project_id,
    author: author && accountOf(author),
    updatedAt: reply.updated_at,
    branch: reply.target_branch,
    head: sha,
    base: reply.diff_refs?.base_sha ?? sha,
    // A fast-forward makes no commit of its own.
    mergeCommit: reply.merge_commit_sha ?? reply.squash_commit_sha ?? sha,
  }
}

/** GitLab gives no account for a commit. A private address holds one, and `people` may tie another address to one. */
export function commitOf(reply: CommitReply, hook: string, people: Person[]): GitCommit {
  const { id: sha, parent_ids: parents, message } = reply
  const email = reply.author_email?.toLowerCase() ?? ''
  const [, hiddenId, login = ''] = HIDDEN.exec(email) ?? []
  const listed = people
    .filter((person) => person.email?.toLowerCase() === email)
    .flatMap((one) => accountsOn(hook, one))
  const id = Number(hiddenId ?? listed[0])
  return {
    sha,
    parents,
    time: Date.parse(reply.committed_date) || 0,
    author: id ? { id, login } : null,
    ...signersOf({ author: { email }, committer: { email: reply.committer_email }, message }, HIDDEN),
    isByHost: false,
    pull: Number(/^See merge request \S*!(\d{1,9})$/m.exec(message)?.[1]) || undefined,
  }
}
