import type { RestClient } from '../../git/client.ts'
import type { Review } from '../../git/host.ts'
import { accountOf, type User } from './replies.ts'

interface Approvals {
  approved_by: { user: User; approved_at?: string }[]
}

/** An approval names no commit and may outlast a push, so it is taken to be of the version that was current at its time. */
export async function reviewsOf(api: RestClient, number: number): Promise<Review[] | undefined> {
  const path = `merge_requests/${number}`
  const { approved_by: approvals } = await api.get<Approvals>(`${path}/approvals`)
  const versions = await api.all<{ head_commit_sha: string; created_at: string }>(`${path}/versions`)
  const reviewers = await api.all<{ user: User; state: string; created_at: string }>(`${path}/reviewers`)
  if (!versions || !reviewers) return undefined
  const reviews: Review[] = []
  for (const { user, approved_at: at } of approvals) {
    if (!at) return undefined
    // The newest version is first.
    const version = versions.find(({ created_at: since }) => Date.parse(since) <= Date.parse(at))
    const { bot = false } = await api.get<User>(`/users/${user.id}`)
    reviews.push({ by: accountOf(user), isBot: bot, state: 'approved', commit: version?.head_commit_sha ?? null, at })
  }
  for (const { user, created_at: at } of reviewers.filter(({ state }) => state === 'requested_changes')) {
    reviews.push({ by: accountOf(user), isBot: false, state: 'changes_requested', commit: null, at })
  }
  return reviews
}
