import type { Account } from '../../core/github/errands.ts'
import { ServiceError, unless } from '../../core/hooks/service-error.ts'
import { unique } from '../../core/json.ts'
import type { Turn } from '../errands/turn.ts'
import type { Site } from './site.ts'

export interface PullRequest {
  number: number
  state: 'open' | 'closed'
  merged_at: string | null
  updated_at: string
  user: Account | null
  head: { sha: string; repo: { id: number } | null }
  base: { sha: string; ref: string; repo: { id: number } }
}

interface Comparison {
  status: 'ahead' | 'behind' | 'diverged' | 'identical'
  merge_base_commit: { sha: string }
  commits: {
    sha: string
    author: Account | null
    parents: unknown[]
    commit: { author: { email?: string } | null; message: string }
  }[]
}

export interface Span {
  status: Comparison['status']
  /** The last commit that both sides have. */
  fork: string
  /** Oldest first. */
  commits: string[]
  authors: string[]
}

const MOST_WAITS = 2

/** A delivery can come before the API shows what it tells of. It may also be just late, so the wait has an end. */
export function waitForApi({ config, failures }: Pick<Turn<unknown>, 'config' | 'failures'>, what: string): void {
  if (failures >= Math.min(MOST_WAITS, config.callbacks.retry.length)) return
  throw new ServiceError(`GitHub's API does not show ${what} yet`)
}

export async function tipOf({ github, repository: { branch } }: Site): Promise<string> {
  return (await github.call<{ object: { sha: string } }>('GET', 'git/ref/heads/{branch}', { branch })).object.sha
}

/** What `to` has and `from` has not. Gives nothing if either is gone, or they share no history. */
export function spanOf(site: Site, from: string, to: string): Promise<Span | undefined> {
  return compare(site, from, to).catch(unless(404))
}

async function compare({ github }: Site, from: string, to: string): Promise<Span | undefined> {
  let span: Span | undefined
  const pages = github.pages<Comparison>('compare/{from}...{to}', { from, to }, ({ commits }) => commits.length)
  for await (const { status, merge_base_commit: base, commits } of pages) {
    span = {
      status,
      fork: base.sha,
      commits: [...(span?.commits ?? []), ...commits.map(({ sha }) => sha)],
      authors: unique([...(span?.authors ?? []), ...commits.flatMap(authorsOf)]),
    }
  }
  return span
}

/** Whoever merges has written nothing by that. */
function authorsOf({ author, parents, commit }: Comparison['commits'][number]): string[] {
  if (parents.length > 1) return []
  const others = [...commit.message.matchAll(/^co-authored-by:[^<\n]*<([^>\n]+)>/gim)].map(([, address]) => address)
  const addresses = [commit.author?.email, ...others].flatMap((address) => address?.toLowerCase() ?? [])
  const hidden = addresses.flatMap((address) => /^(?:(\d+)\+)?(.+)@users\.noreply\./.exec(address)?.slice(1) ?? [])
  return [...namesOf(author), ...addresses, ...hidden].filter(Boolean)
}

/** As `people` may name them. */
export function namesOf(...accounts: (Account | null)[]): string[] {
  return accounts.flatMap((account) => (account?.login ? [String(account.id), account.login.toLowerCase()] : []))
}
