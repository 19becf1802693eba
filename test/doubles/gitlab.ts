import { gitObjects } from './git.ts'
import { gitLabApi } from './gitlab-api.ts'
import { serveDouble } from './http.ts'

// The IDs of the author and the reviewer are each other's on Gitea, so that a match across hosts would show.
const USERS = Object.fromEntries(
  Object.entries({ author: 3, reviewer: 2, helper: 11, outsider: 12, stackhand: 13 }).map(([username, id]) => [
    username,
    { id, username, bot: username === 'stackhand', public_email: null },
  ]),
)
const now = () => new Date().toISOString()

/** A GitLab, as one of the hosts of `test/support/git-hosts.ts`. It sends its webhooks to `hookUrl`. */
export async function gitLabDouble(hookUrl, branch) {
  const [token, webhookSecret] = ['glpat-test', 'gitlab-webhook-secret']
  const [projects, violations] = [new Map(), []]
  const address = await serveDouble(gitLabApi({ projects, users: USERS, token, violations }))
  return {
    owner: 'example/platform',
    settings: { host: 'gitlab', apiUrl: `${address}/api/v4`, token, webhookSecret },
    idOf: (login) => USERS[login].id,
    violations,
    repository(name) {
      const project = projectOf(projects.size + 1, branch)
      projects.set(name, project)
      return repositoryOf(project, (kind, rest) => {
        const body = JSON.stringify({
          object_kind: kind,
          project: { id: project.id, path_with_namespace: name },
          ...rest,
        })
        return fetch(hookUrl, { method: 'POST', body, headers: { 'x-gitlab-token': webhookSecret } })
      })
    },
  }
}

function projectOf(id, branch) {
  const git = gitObjects()
  let notes = 0
  const project = {
    id,
    git,
    branch,
    tip: git.commit([], { 'README.md': 'first' }, { author: USERS.author }),
    requests: [],
    statuses: [],
    isOnBranch: (sha) =>
      [project.tip, ...project.requests.flatMap((one) => (one.source_project_id === id ? one.sha : []))].some((tip) =>
        git.ancestry(tip).includes(sha),
      ),
    addNote(request, body, author) {
      request.notes.push({ id: ++notes, body, author, created_at: now(), updated_at: now() })
      return request.notes.at(-1)
    },
  }
  return project
}

function repositoryOf(project, send) {
  const { git, branch } = project
  async function moveTo(after, by = 'author') {
    const before = project.tip
    project.tip = after
    await send('push', { ref: `refs/heads/${branch}`, before, after, user_id: USERS[by].id, user_username: by })
    return after
  }
  return {
    push: (changes) => moveTo(git.commit([project.tip], changes, { author: USERS.author })),
    rewind: moveTo,
    verdict: (sha) => project.statuses.findLast((one) => one.sha === sha)?.state.replace('failed', 'failure'),
    open: (changes, options) => open(project, { send, moveTo }, changes, options),
  }
}

async function open(project, { send, moveTo }, changes, { isFork = false } = {}) {
  const { git } = project
  const author = isFork ? 'outsider' : 'author'
  const request = {
    iid: project.requests.length + 1,
    state: 'opened',
    author: USERS[author],
    target_branch: project.branch,
    source_project_id: isFork ? 999 : project.id,
    target_project_id: project.id,
    sha: project.tip,
    merge_commit_sha: null,
    squash_commit_sha: null,
    diff_refs: { base_sha: project.tip },
    ...{ notes: [], versions: [], approvals: [], reviewers: [] },
  }
  project.requests.push(request)
  function changed(action, by, fields = {}, more = {}) {
    const { iid, sha, updated_at } = Object.assign(request, fields, { updated_at: now() })
    const attributes = { iid, action, updated_at, last_commit: { id: sha }, ...more }
    return send('merge_request', { user: USERS[by], object_attributes: attributes })
  }
  function commit(files) {
    request.sha = git.commit([request.sha], files, { author: USERS[author] })
    request.versions.push({ head_commit_sha: request.sha, created_at: now() })
  }
  commit(changes)
  await changed('open', author)
  return {
    number: request.iid,
    head: () => request.sha,
    ours: () => request.notes.filter((note) => note.author === USERS.stackhand).map(({ body }) => body),
    push(files, by = author) {
      const oldrev = request.sha
      commit(files)
      return changed('update', by, {}, { oldrev })
    },
    comment(text, by) {
      const { id, created_at } = project.addNote(request, text, USERS[by])
      const attributes = { id, note: text, created_at, noteable_type: 'MergeRequest', action: 'create' }
      return send('note', { user: USERS[by], merge_request: { iid: request.iid }, object_attributes: attributes })
    },
    /** As in the free edition, an approval outlasts a push. */
    review(isApproval, by) {
      const [user, isOther] = [USERS[by], (one) => one.user !== USERS[by]]
      const state = isApproval ? 'approved' : 'requested_changes'
      return changed(isApproval ? 'approval' : 'update', by, {
        approvals: [...request.approvals.filter(isOther), ...(isApproval ? [{ user, approved_at: now() }] : [])],
        reviewers: [...request.reviewers.filter(isOther), { user, state, created_at: now() }],
      })
    },
    setOpen: (isOpen) => changed(isOpen ? 'reopen' : 'close', 'reviewer', { state: isOpen ? 'opened' : 'closed' }),
    async merge() {
      const files = git.changesBetween(git.forkOf(project.tip, request.sha), request.sha)
      const message = `Merge branch 'change' into '${project.branch}'\n\nSee merge request example/project!${request.iid}`
      const sha = git.commit([project.tip, request.sha], files, { author: USERS.reviewer, message })
      Object.assign(request, { state: 'merged', merge_commit_sha: sha })
      await moveTo(sha, 'reviewer')
      await changed('merge', 'reviewer')
      return sha
    },
  }
}
