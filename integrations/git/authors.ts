import { UNKNOWN_AUTHORS } from '../../core/model/identity.ts'
import { unique } from '../../core/util/json.ts'
import type { GitCommit, Span } from './host.ts'
import type { Account } from './sync-tasks.ts'

export const authorsOf = (commits: GitCommit[]): string[] =>
  commits.flatMap(({ writers, committers }) => [...writers, ...committers])

/** All who had a hand in the commits of a pull request. A merge among them counts, since it can hold any change. */
export function authorsIn(span: Span | undefined): string[] {
  return unique([...authorsOf(span?.commits ?? []), ...(span?.isWhole ? [] : [UNKNOWN_AUTHORS])])
}

/** As `people` may name them. */
export function namesOf(...accounts: (Account | null)[]): string[] {
  return accounts.flatMap((account) => (account?.login ? [String(account.id), account.login.toLowerCase()] : []))
}
