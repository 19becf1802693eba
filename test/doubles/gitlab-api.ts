import { paged } from './http.ts'

const error = (status, message) => ({ status, body: { message: `${status} ${message}` } })
const ACCESS = { author: 30, reviewer: 40, helper: 30, outsider: 20 }

/** Its private address, which holds the ID and the name. */
const addressOf = ({ id, username }) => `${id}-${username}@users.noreply.gitlab.example.com`

/** GitLab's REST API under `/api/v4`, with its documented limits and refusals. */
export function gitLabApi({ projects, users, token, violations }) {
  const view = ({ notes: _, versions: __, approvals: ___, reviewers: ____, ...request }) => request
  function noteFault({ body }) {
    if (/^\/\w/m.test(body)) violations.push('a note has a line that would be a quick action')
    return body.length > 1_000_000 && error(400, 'Bad request - Note is too long')
  }

  const ROUTES = {
    'GET ': ({ project }) => ({ id: project.id }),
    'GET repository/branches/([^/]+)': ({ project }, name) =>
      decodeURIComponent(name) === project.branch && { commit: { id: project.tip } },
    'GET repository/commits'({ project: { git }, url }) {
      const tip = url.searchParams.get('ref_name')
      return paged(git.commits.has(tip) ? git.ancestry(tip).reverse() : [], url).map((id) => {
        const { parents, author, committer, message, date } = git.commits.get(id)
        const emails = { author_email: addressOf(author), committer_email: addressOf(committer) }
        return { id, parent_ids: parents, committed_date: date, message, ...emails }
      })
    },
    'GET repository/tree'({ project: { git }, url }) {
      const folder = url.searchParams.get('path')?.split('/') ?? []
      let entries = git.trees.get(git.commits.get(url.searchParams.get('ref'))?.tree)
      for (const step of folder) entries = git.trees.get(entries?.find(({ path }) => path === step)?.sha)
      if (!entries) return error(404, 'Tree Not Found')
      return paged(entries, url).map(({ sha: id, path: name, type, mode }) => {
        return { id, name, type, mode, path: [...folder, name].join('/') }
      })
    },
    'GET repository/blobs/(\\w+)/raw': ({ project: { git } }, sha) =>
      git.blobs.has(sha) && { status: 200, body: git.blobs.get(sha).toString() },
    'GET repository/commits/(\\w+)/merge_requests': ({ project }, sha) =>
      project.requests
        .filter(
          (one) => one.merge_commit_sha === sha || one.versions.some((version) => version.head_commit_sha === sha),
        )
        .map((one) => ({ ...view(one), diff_refs: undefined })),
    'GET members/all/(\\d+)'(_call, id) {
      const user = Object.values(users).find((one) => one.id === Number(id))
      return user && { ...user, access_level: ACCESS[user.username] }
    },
    'GET merge_requests': ({ project, url }) =>
      project.requests
        .filter(({ state }) => state === url.searchParams.get('state'))
        .map((one) => ({ ...view(one), diff_refs: undefined })),
    'GET merge_requests/\\d+': ({ request }) => view(request),
    'GET merge_requests/\\d+/approvals': ({ request }) => ({ approved_by: request.approvals }),
    'GET merge_requests/\\d+/versions': ({ request, url }) => paged(request.versions.toReversed(), url),
    'GET merge_requests/\\d+/reviewers': ({ request, url }) => paged(request.reviewers, url),
    'GET merge_requests/\\d+/notes': ({ request, url }) => paged(request.notes.toReversed(), url),
    'POST merge_requests/\\d+/notes': ({ project, request, body }) =>
      noteFault(body) || project.addNote(request, body.body, users.stackhand),
    'PUT merge_requests/\\d+/notes/(\\d+)'({ request, body }, id) {
      const note = request.notes.find((one) => one.id === Number(id))
      if (note && note.author !== users.stackhand) return error(403, 'Forbidden')
      return note && (noteFault(body) || Object.assign(note, body, { updated_at: new Date().toISOString() }))
    },
    'POST merge_requests/\\d+/notes/(\\d+)/award_emoji': ({ request, body }, id) =>
      Object.assign(
        request.notes.find((one) => one.id === Number(id)),
        { emoji: body.name },
      ),
    'POST statuses/(\\w+)'({ project, body: { state, name, ref } }, sha) {
      if (!['pending', 'running', 'success', 'failed', 'canceled'].includes(state))
        violations.push(`the state ${state}`)
      const last = project.statuses.findLast((one) => one.sha === sha && one.name === name)
      if (!ref && !last && !project.isOnBranch(sha)) return error(404, 'References for commit Not Found')
      if (state === 'pending' && last?.state === state)
        return error(400, 'Cannot transition status via :enqueue from :pending')
      return { id: project.statuses.push({ sha, name, state }) }
    },
  }

  function answer({ method, url, headers, body }) {
    if (![headers['private-token'], headers.authorization?.replace('Bearer ', '')].includes(token))
      return error(401, 'Unauthorized')
    const path = url.pathname.replace('/api/v4', '')
    if (path === '/user') return users.stackhand
    if (path.startsWith('/users/')) return Object.values(users).find(({ id }) => path === `/users/${id}`)
    const [, name = '', rest] = /^\/projects\/([^/]+)\/?(.*)$/.exec(path) ?? []
    const project = projects.get(decodeURIComponent(name))
    const [, iid] = /^merge_requests\/(\d+)/.exec(rest) ?? []
    const request = project?.requests[iid - 1]
    for (const [route, handle] of project && (request || !iid) ? Object.entries(ROUTES) : []) {
      const match = new RegExp(`^${route}$`).exec(`${method} ${rest}`)
      if (match) return handle({ project, request, url, body }, ...match.slice(1))
    }
    return undefined
  }

  return (call) => {
    const result = answer(call) || error(404, 'Not Found')
    return typeof result.status === 'number' ? result : { status: call.method === 'POST' ? 201 : 200, body: result }
  }
}
