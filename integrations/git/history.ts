import { unless } from '../../core/util/service-error.ts'
import type { GitCommit, GitHost } from './host.ts'

export interface Span {
  status: 'ahead' | 'behind' | 'diverged' | 'identical'
  /** The last commit that both sides have. */
  fork: string
  /** Oldest first. */
  commits: GitCommit[]
  isWhole: boolean
}

type Commits = Map<string, GitCommit>

/** As much of one commit's history as has been read. */
class History {
  readonly commits: GitCommit[] = []
  hasMore = true
  private readonly pages: ReturnType<GitHost['history']>

  constructor(pages: ReturnType<GitHost['history']>) {
    this.pages = pages
  }

  async readPage(known: Commits): Promise<void> {
    const { value: page } = (await this.pages.next().catch(unless(404, 422))) ?? {}
    this.hasMore = Boolean(page?.length)
    this.commits.push(...(page ?? []))
    for (const commit of page ?? []) known.set(commit.sha, commit)
  }
}

/**
 * What `to` has and `from` has not. Gives nothing if either is gone, or they share no history. A host's own comparison
 * also works out the diff, and fails on a large one, so this walks both histories as `git log from..to` does.
 */
export async function compare(host: Pick<GitHost, 'history'>, from: string, to: string): Promise<Span | undefined> {
  const known: Commits = new Map()
  const [base, head] = [new History(host.history(from)), new History(host.history(to))]
  await base.readPage(known)
  await head.readPage(known)
  if (!base.hasMore || !head.hasMore) return undefined
  for (;;) {
    const inBase = ancestry(known, [from])
    const reached = [...ancestry(known, [to], inBase)]
    const ahead = new Set(reached.filter((sha) => !inBase.has(sha)))
    const commits = head.commits.filter(({ sha }) => ahead.has(sha)).reverse()
    // What is still unread of the base is older than its last page, and so can hold none that is newer than that.
    const readUntil = base.commits.at(-1)?.time ?? 0
    if (base.hasMore && commits.some(({ time }) => time <= readUntil)) await base.readPage(known)
    else if (head.hasMore && reached.some((sha) => !known.has(sha))) await head.readPage(known)
    else {
      const fork = latestOf(
        known,
        reached.filter((sha) => inBase.has(sha)),
      )
      const isWhole = commits.length === ahead.size
      if (!fork && isWhole) return undefined
      const status = from === to ? 'identical' : fork === to ? 'behind' : fork === from ? 'ahead' : 'diverged'
      return { status, fork: fork ?? from, commits, isWhole }
    }
  }
}

/** These commits and their ancestors, as far as they are known. The walk does not go past one of `ends`. */
function ancestry(known: Commits, starts: string[], ends?: Set<string>): Set<string> {
  const found = new Set(starts)
  for (const sha of found) {
    if (!ends?.has(sha)) for (const parent of known.get(sha)?.parents ?? []) found.add(parent)
  }
  return found
}

function latestOf(known: Commits, shas: string[]): string | undefined {
  const earlier = ancestry(
    known,
    shas.flatMap((sha) => known.get(sha)?.parents ?? []),
  )
  return shas.find((sha) => !earlier.has(sha))
}
