import { accountsOn, UNKNOWN_AUTHORS } from '../../core/model/identity.ts'
import { hasCode } from '../../core/util/errors.ts'
import { namesOf } from './authors.ts'
import type { Review } from './host.ts'
import type { Proposal } from './proposal.ts'
import type { RepoContext } from './repo-context.ts'
import type { Account } from './sync-tasks.ts'

/** Why the reviews do not let the head of a pull request be applied; nothing if they do. */
export function faultInReviews(proposal: Proposal): Promise<string | undefined> {
  return findFault(proposal).catch((error) => (hasCode(error, 'forbidden') ? error.message : Promise.reject(error)))
}

async function findFault(proposal: Proposal): Promise<string | undefined> {
  const { host } = proposal.repo
  const [authors, reviews] = [await proposal.authors(), await host.reviews(proposal.pull.number)]
  if (authors.includes(UNKNOWN_AUTHORS)) return `${host.title} cannot tell who wrote it, so no review counts`
  if (!reviews) return `${host.title} does not show stackhand all of its reviews`
  const latest = [...new Map(reviews.map((review) => [review.by.id, review])).values()]
  for (const { by } of latest.filter(({ state }) => state === 'changes_requested')) {
    if (await host.canWrite(by)) return `${by.login} has requested changes`
  }
  const faults: string[] = []
  for (const review of latest.filter(({ state }) => state === 'approved')) {
    const fault = await faultInApproval(proposal, review, authors)
    if (!fault) return undefined
    faults.push(`${review.by.login} ${fault}`)
  }
  return faults.join(', and ') || 'it has none'
}

async function faultInApproval(
  { repo, state, pull }: Proposal,
  { by, isBot, commit, at }: Review,
  authors: string[],
): Promise<string | undefined> {
  // After a rebase or an update from the branch, a host may move an approval on to the new head.
  const isOlderThanHead = Date.parse(at) < Date.parse(state.pushed?.at ?? '')
  if (commit !== pull.head || isOlderThanHead) return 'approved an earlier commit'
  // Whoever can push a workflow can have it approve.
  if (isBot) return 'is a bot'
  if (await isAmong(repo, by, authors)) return 'is one of its authors'
  return (await repo.host.canWrite(by)) ? undefined : 'has no write permission'
}

/** A commit may name someone by nothing but an address, which `people` or their public profile ties to the account. */
async function isAmong({ config, hook, host }: RepoContext, user: Account, authors: string[]): Promise<boolean> {
  const names = namesOf(user)
  const person = Object.values(config.people).find((one) => accountsOn(hook, one).some((id) => names.includes(id)))
  const isAuthor = (name?: string): boolean => Boolean(name && authors.includes(name.toLowerCase()))
  return [...names, person?.email].some(isAuthor) || isAuthor(await host.publicEmail(user))
}
