import type { GitHook } from '../../core/config/git-hooks.ts'
import type { Raw } from '../common/verify.ts'
import type { Account, Push } from './sync-tasks.ts'

/** How one kind of host signs and words its webhooks. */
export interface WebhookFormat {
  /** Throws unless the delivery is genuine. */
  verify(raw: Raw, settings: GitHook): Promise<void> | void
  /** Goes by the content alone, since headers are not signed. Gives nothing if it is about no repository. */
  read(body: unknown): Notice | undefined
}

/** What a webhook says, in the same words for every host. */
export interface Notice {
  repository: { id: number; name: string }
  sender: Account
  event: HostEvent
}

interface AboutPull {
  number: number
  /** The host's own word for what happened, for the list of deliveries. */
  action: string
}

export type HostEvent =
  | (Omit<Push, 'by'> & { ref: string; isDeleted?: boolean })
  /** It has a `head` if the pull request was opened or pushed to. */
  | (AboutPull & { kind: 'change'; at?: string; head?: string; isPush: boolean })
  | (AboutPull & { kind: 'review' })
  | (AboutPull & { kind: 'comment'; id: number; body: string; at: string; by: Account })
  /** A merge queue wants the check of a commit that it would put on `ref`. */
  | { kind: 'candidate'; ref: string; sha: string; base: string }
  /** Someone wants a commit's check run again. `pulls` are the pull requests that it may be about. */
  | { kind: 'rerun'; sha: string; pulls: { number: number; branch?: string }[] }
  | (Partial<AboutPull> & { kind: 'other'; reason: string })

export const IRRELEVANT = {
  event: 'it is no push, pull request or comment',
  change: 'this changes no commit',
  review: 'reviews are read when someone comments /stackhand apply',
  comment: 'it is no new comment on a pull request that starts with /stackhand',
}
