import { failedWith, unless } from '../../../core/util/service-error.ts'
import { PAGE, RestClient } from '../../git/client.ts'
import type { Connect, PullRequest, Review, TreeEntry } from '../../git/host.ts'
import type { Account } from '../../git/sync-tasks.ts'
import { saveStatus } from '../../github/worker/check.ts'
import { sharedCalls } from '../../github/worker/host.ts'
import { type CommitReply, commitOf, type PullReply, pullOf } from '../../github/worker/replies.ts'
import { canWrite } from './permission.ts'

type GiteaPull = PullReply & { merge_base: string; head: { label: string } }

interface ReviewReply {
  user: Account | null
  state: string
  dismissed: boolean
  commit_id: string
  submitted_at: string
}

const WORDING = {
  hidden: /^(?:(\d+)\+)?(.+)@noreply\./,
  named: /^Merge pull request '.*' \([#!](\d{1,9})\) from |\([#!](\d{1,9})\)\s*$/,
}
const STATES: Record<string, Review['state']> = { APPROVED: 'approved', REQUEST_CHANGES: 'changes_requested' }
/** Each of these costs the server a diff or a signature check for every commit. */
const BARE_COMMITS = { stat: false, files: false, verification: false }

/** Gitea and Forgejo, whose API follows GitHub's in much. */
export const connectGitea: Connect = ({ settings: { host, apiUrl, token }, name, timeoutMs }) => {
  const title = host === 'forgejo' ? 'Forgejo' : 'Gitea'
  const api = new RestClient({ title, apiUrl, root: `/repos/${name}`, timeoutMs, token: () => token })
  return {
    ...sharedCalls(api),
    title,
    tip: async (branch) =>
      (await api.get<{ commit: { id: string } }>(`branches/${encodeURIComponent(branch)}`)).commit.id,
    async *history(sha) {
      for await (const page of api.pages<CommitReply>('commits', { sha, limit: PAGE, ...BARE_COMMITS })) {
        yield page.map((reply) => commitOf(reply, WORDING))
      }
    },
    tree: (sha) => api.all<TreeEntry>(`git/trees/${sha}`, {}, 'tree'),
    pull: async (number) => giteaPull(await api.get(`pulls/${number}`)),
    openPulls: async () =>
      (await api.get<PullReply[]>('pulls', { state: 'open', sort: 'recentupdate', limit: PAGE })).map(pullOf),
    pullsOf: (sha) =>
      api.get<GiteaPull>(`commits/${sha}/pull`).then(
        (reply) => [giteaPull(reply)],
        (error) => (failedWith(error, 404) ? [] : unless(403)(error)),
      ),
    async reviews(number) {
      return (await api.all<ReviewReply>(`pulls/${number}/reviews`, { limit: PAGE }).catch(unless(403, 404)))?.flatMap(
        reviewOf,
      )
    },
    canWrite: (account) => canWrite(api, account),
    saveCheck: (check) => saveStatus(api, check),
  }
}

function giteaPull(reply: GiteaPull): PullRequest {
  const pull = pullOf(reply)
  // Whoever can read a repository can push to refs/for/BRANCH, which makes a pull request that has no branch of its own.
  // Its `base.sha` follows the branch even after the merge.
  return { ...pull, isFork: pull.isFork || !reply.head.label, base: reply.merge_base }
}

function reviewOf({ user: by, state, dismissed, commit_id: commit, submitted_at: at }: ReviewReply): Review[] {
  const verdict = STATES[state]
  // The server's own accounts, such as that of its workflows, have negative IDs.
  return by && verdict ? [{ by, isBot: by.id < 0, state: dismissed ? 'dismissed' : verdict, commit, at }] : []
}
