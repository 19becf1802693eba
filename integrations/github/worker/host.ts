import { unless } from '../../../core/util/service-error.ts'
import { PAGE, RestClient } from '../../git/client.ts'
import type { Comment, Connect, GitCommit, GitHost, Review, TreeEntry } from '../../git/host.ts'
import type { Account } from '../../git/sync-tasks.ts'
import { appToken } from './app-token.ts'
import { saveCheckRun, saveStatus } from './check.ts'
import { type CommitReply, commitOf, type PullReply, pullOf } from './replies.ts'

interface ReviewReply {
  user: (Account & { type?: string }) | null
  state: 'APPROVED' | 'CHANGES_REQUESTED' | 'DISMISSED' | 'COMMENTED' | 'PENDING'
  commit_id: string | null
  submitted_at?: string
}

type CommentReply = Comment & { user: Account | null; performed_via_github_app?: { id: number } | null }

const WORDING = {
  hidden: /^(?:(\d+)\+)?(.+)@users\.noreply\./,
  named: /^Merge pull request #(\d{1,9}) |\(#(\d{1,9})\)\s*$/,
}

export const connectGitHub: Connect = ({ settings: { apiUrl, app, token }, name, timeoutMs }) => {
  const service = { title: 'GitHub', apiUrl, root: `/repos/${name}`, timeoutMs }
  const api = new RestClient({ ...service, token: app ? appToken(app, service) : () => token })
  return {
    ...sharedCalls(api, app?.id),
    title: service.title,
    async tip(branch) {
      return (await api.get<{ object: { sha: string } }>(`git/ref/heads/${encodeURIComponent(branch)}`)).object.sha
    },
    async *history(sha) {
      for await (const page of api.pages<CommitReply>('commits', { sha })) yield page.map(gitHubCommit)
    },
    async tree(sha) {
      const { tree, truncated } = await api.get<{ tree: TreeEntry[]; truncated: boolean }>(`git/trees/${sha}`)
      return truncated ? undefined : tree
    },
    pull: async (number) => pullOf(await api.get(`pulls/${number}`)),
    openPulls: async () =>
      (await api.get<PullReply[]>('pulls', { state: 'open', sort: 'updated', direction: 'desc', per_page: PAGE })).map(
        pullOf,
      ),
    pullsOf: async (sha) =>
      (await api.get<PullReply[]>(`commits/${sha}/pulls`).catch(unless(403, 404, 422)))?.map(pullOf),
    reviews: async (number) =>
      (await api.all<ReviewReply>(`pulls/${number}/reviews`).catch(unless(403, 404)))?.flatMap(reviewOf),
    async canWrite({ login }) {
      const path = `collaborators/${encodeURIComponent(login)}/permission`
      const found = await api.get<{ permission: string }>(path).catch(unless(404))
      return ['admin', 'write'].includes(found?.permission ?? '')
    },
    hasLongChecks: app !== undefined,
    saveCheck: (check, last) => (app ? saveCheckRun(api, check, last) : saveStatus(api, check)),
  }
}

type Shared = 'id' | 'blob' | 'publicEmail' | 'ownComments' | 'saveComment' | 'react'

/** The calls that are the same on hosts whose API follows GitHub's. */
export function sharedCalls(api: RestClient, appId?: number): Pick<GitHost, Shared> {
  return {
    id: async () => (await api.get<{ id: number }>('')).id,
    blob: async (sha) => Buffer.from((await api.get<{ content?: string }>(`git/blobs/${sha}`)).content ?? '', 'base64'),
    async publicEmail({ login }) {
      const user = await api
        .get<{ email: string | null }>(`/users/${encodeURIComponent(login)}`)
        .catch(unless(403, 404))
      return user?.email ?? undefined
    },
    async ownComments(number) {
      const all = (await api.all<CommentReply>(`issues/${number}/comments`)) ?? []
      if (appId || all.length === 0) return all.filter((one) => one.performed_via_github_app?.id === appId)
      const { id } = await api.get<Account>('/user')
      return all.filter(({ user }) => user?.id === id)
    },
    saveComment: (number, body, id) =>
      id
        ? api.call('PATCH', `issues/comments/${id}`, { body })
        : api.call('POST', `issues/${number}/comments`, { body }),
    react: (_number, comment, isAccepted) =>
      api.call('POST', `issues/comments/${comment}/reactions`, { content: isAccepted ? '+1' : 'confused' }),
  }
}

function gitHubCommit(reply: CommitReply): GitCommit {
  const isByHost = reply.committer?.login === 'web-flow' || reply.commit.committer?.email === 'noreply@github.com'
  return { ...commitOf(reply, WORDING), isByHost }
}

function reviewOf({ user: by, state, commit_id: commit, submitted_at: at = '' }: ReviewReply): Review[] {
  if (!by || state === 'COMMENTED' || state === 'PENDING') return []
  const isBot = by.type === 'Bot' || by.login.endsWith('[bot]')
  return [{ by, isBot, state: state.toLowerCase() as Review['state'], commit, at }]
}
