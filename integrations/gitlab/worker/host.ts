import { failedWith, unless } from '../../../core/util/service-error.ts'
import { PAGE, RestClient } from '../../git/client.ts'
import type { Check, Comment, Connect, PullRequest, TreeEntry } from '../../git/host.ts'
import { CHECK_NAME } from '../../git/publish.ts'
import { type CommitReply, commitOf, type MergeRequestReply, pullOf, type User } from './replies.ts'
import { reviewsOf } from './reviews.ts'

type EntryReply = Pick<TreeEntry, 'mode' | 'type'> & { id: string; name: string }

/** The lowest role that can push. */
const DEVELOPER = 30
const STATES = { pending: 'pending', success: 'success', failure: 'failed' }

export const connectGitLab: Connect = ({ hook, settings: { apiUrl, token }, name, config, timeoutMs }) => {
  const root = `/projects/${encodeURIComponent(name)}`
  const api = new RestClient({ title: 'GitLab', apiUrl, root, timeoutMs, token: () => token })
  const pull = async (number: number): Promise<PullRequest> => pullOf(await api.get(`merge_requests/${number}`))
  return {
    title: 'GitLab',
    id: async () => (await api.get<{ id: number }>('')).id,
    async tip(branch) {
      return (await api.get<{ commit: { id: string } }>(`repository/branches/${encodeURIComponent(branch)}`)).commit.id
    },
    async *history(sha) {
      for await (const page of api.pages<CommitReply>('repository/commits', { ref_name: sha })) {
        yield page.map((reply) => commitOf(reply, hook, Object.values(config.people)))
      }
    },
    async tree(_sha, { commit, path }) {
      const entries = await api.all<EntryReply>('repository/tree', { ref: commit, ...(path && { path }) })
      return entries?.map(({ id, name, mode, type }) => ({ sha: id, path: name, mode, type }))
    },
    // The JSON form would convert text that is not UTF-8.
    blob: (sha, mostBytes) => api.bytes(`repository/blobs/${sha}/raw`, mostBytes),
    pull,
    async openPulls() {
      const query = { state: 'opened', order_by: 'updated_at', sort: 'desc', per_page: PAGE }
      return (await api.get<MergeRequestReply[]>('merge_requests', query)).map(pullOf)
    },
    async pullsOf(sha) {
      const listed = await api
        .all<MergeRequestReply>(`repository/commits/${sha}/merge_requests`)
        .catch(unless(403, 404))
      // A list leaves out where a merge request left its branch.
      return listed && Promise.all(listed.filter(({ state }) => state === 'merged').map(({ iid }) => pull(iid)))
    },
    reviews: (number) => reviewsOf(api, number).catch(unless(403, 404)),
    async canWrite({ id }) {
      const member = await api.get<{ access_level: number }>(`members/all/${id}`).catch(unless(404))
      return (member?.access_level ?? 0) >= DEVELOPER
    },
    publicEmail: async ({ id }) =>
      (await api.get<User>(`/users/${id}`).catch(unless(403, 404)))?.public_email ?? undefined,
    async ownComments(number) {
      const notes = await api.all<Comment & { author: User }>(`merge_requests/${number}/notes`)
      const { id } = await api.get<User>('/user')
      return notes?.filter(({ author }) => author.id === id) ?? []
    },
    saveComment(number, text, id) {
      // GitLab carries out a line such as /merge. Users' text stands in fences, but that is too much to rest on a parser.
      const [notes, body] = [`merge_requests/${number}/notes`, text.replace(/^\//gm, ' /')]
      return id ? api.call('PUT', `${notes}/${id}`, { body }) : api.call('POST', notes, { body })
    },
    react: (number, note, isAccepted) =>
      api.call('POST', `merge_requests/${number}/notes/${note}/award_emoji`, {
        name: isAccepted ? 'thumbsup' : 'confused',
      }),
    saveCheck: (check) => saveStatus(api, check),
  }
}

async function saveStatus(api: RestClient, { sha, state, title, url, pull }: Check): Promise<undefined> {
  const status = { name: CHECK_NAME, state: STATES[state], description: title, target_url: url }
  const post = (ref?: string): Promise<unknown> => api.call('POST', `statuses/${sha}`, { ...status, ref })
  try {
    // A status needs a ref. GitLab finds one itself, unless the commit is on none of the project's branches, as a fork's is.
    await post().catch((error) =>
      pull && failedWith(error, 404) ? post(`refs/merge-requests/${pull}/head`) : Promise.reject(error),
    )
  } catch (error) {
    // It refuses to go from pending to pending.
    if (state !== 'pending' || !failedWith(error, 400)) throw error
  }
}
