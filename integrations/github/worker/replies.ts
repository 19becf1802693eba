import { signersOf } from '../../git/authors.ts'
import type { GitCommit, PullRequest } from '../../git/host.ts'
import type { Account } from '../../git/sync-tasks.ts'

export interface PullReply {
  number: number
  state: 'open' | 'closed'
  merged_at: string | null
  merge_commit_sha: string | null
  updated_at: string
  user: Account | null
  head: { sha: string; repo: { id: number } | null }
  base: { sha: string; ref: string; repo: { id: number } }
}

export interface CommitReply {
  sha: string
  author: Account | null
  committer?: Account | null
  parents: { sha: string }[]
  commit: { author: { email?: string } | null; committer?: { email?: string; date?: string } | null; message: string }
}

export function pullOf({ number, state, user, head, base, ...reply }: PullReply): PullRequest {
  return {
    number,
    isOpen: state === 'open',
    isMerged: Boolean(reply.merged_at),
    isFork: head.repo?.id !== base.repo.id,
    author: user,
    updatedAt: reply.updated_at,
    branch: base.ref,
    head: head.sha,
    base: base.sha,
    mergeCommit: reply.merge_commit_sha,
  }
}

/** `hidden` matches a private address, and `named` the subject of a pull request's merge or squash. */
export function commitOf(reply: CommitReply, { hidden, named }: Record<'hidden' | 'named', RegExp>): GitCommit {
  const { sha, author, committer, parents, commit } = reply
  const signed = {
    author: { account: author, email: commit.author?.email },
    committer: { account: committer, email: commit.committer?.email },
    message: commit.message,
  }
  const [, merged, squashed] = named.exec(commit.message.split('\n', 1)[0] ?? '') ?? []
  return {
    sha,
    parents: parents.map((parent) => parent.sha),
    time: Date.parse(commit.committer?.date ?? '') || 0,
    author,
    ...signersOf(signed, hidden),
    isByHost: false,
    pull: Number(merged ?? squashed) || undefined,
  }
}
