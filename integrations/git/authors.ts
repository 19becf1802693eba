import { UNKNOWN_AUTHORS } from '../../core/model/identity.ts'
import { unique } from '../../core/util/json.ts'
import type { Span } from './history.ts'
import type { GitCommit } from './host.ts'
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

interface Signer {
  account?: Account | null
  email?: string
}

/** Who had a hand in a commit. `hidden` matches the host's private addresses, and captures the ID and login in one. */
export function signersOf(
  { author, committer, message }: { author: Signer; committer: Signer; message: string },
  hidden: RegExp,
): Pick<GitCommit, 'writers' | 'committers'> {
  const namesFor = ({ account = null, email = '' }: Signer): string[] => {
    const address = email.trim().toLowerCase()
    return [...namesOf(account), address, ...(hidden.exec(address)?.slice(1) ?? [])].filter(Boolean)
  }
  const others = [...message.matchAll(/^[ \t]*co-authored-by:[^<\n]*<([^>\n]+)>/gim)].map(([, email]) => ({ email }))
  return { writers: [author, ...others].flatMap(namesFor), committers: namesFor(committer) }
}
