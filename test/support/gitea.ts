import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { vi } from 'vitest'
import { ADMIN, passwordOf, startGiteaServer } from './gitea-server.ts'
import { scratchFolder } from './stackhand.ts'

const WEBHOOK_SECRET = 'gitea-webhook-secret'
const SCOPES = ['write:repository', 'write:issue', 'read:user', 'read:organization']

/** A real Gitea, set up as the guide says, as one of the hosts of `git-hosts.ts`. It sends its webhooks to `hookUrl`. */
export async function startGitea(hookUrl, branch) {
  const { address, PATH } = await startGiteaServer()
  async function call(login, method, path, body?) {
    const headers = {
      authorization: `Basic ${btoa(`${login}:${passwordOf(login)}`)}`,
      'content-type': 'application/json',
    }
    const response = await fetch(`${address}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) })
    const text = await response.text()
    if (!response.ok) throw new Error(`Gitea answered ${response.status} to ${method} ${path}: ${text}`)
    return text && JSON.parse(text)
  }
  const ids = {}
  for (const username of ['author', 'reviewer', 'helper', 'outsider', 'stackhand']) {
    const user = {
      username,
      password: passwordOf(username),
      email: `${username}@example.com`,
      must_change_password: false,
    }
    ids[username] = (await call(ADMIN, 'POST', 'admin/users', user)).id
  }
  await call(ADMIN, 'POST', 'orgs', { username: 'example' })
  // A team that is made in the browser has this shape, and its members seem to be mere readers.
  const units = { 'repo.code': 'write', 'repo.pulls': 'write', 'repo.issues': 'read' }
  const teams = [
    [{ name: 'writers', permission: 'read', units_map: units }, ['author', 'reviewer', 'helper', 'stackhand']],
    [{ name: 'admins', permission: 'admin' }, ['stackhand']],
  ]
  for (const [team, members] of teams) {
    const { id } = await call(ADMIN, 'POST', 'orgs/example/teams', { ...team, includes_all_repositories: true })
    for (const member of members) await call(ADMIN, 'PUT', `teams/${id}/members/${member}`)
  }
  const webhook = {
    type: 'gitea',
    active: true,
    events: ['push', 'pull_request_only', 'pull_request_sync', 'pull_request_comment', 'pull_request_review'],
    config: { url: hookUrl, content_type: 'json', secret: WEBHOOK_SECRET },
  }
  await call(ADMIN, 'POST', 'orgs/example/hooks', webhook)
  const { sha1: token } = await call('stackhand', 'POST', 'users/stackhand/tokens', { name: 'test', scopes: SCOPES })

  /** Gives a way to run git in a new clone. */
  async function clone(name, login) {
    const cwd = scratchFolder()
    const env = { PATH, HOME: cwd, EMAIL: `${login}@example.com`, GIT_AUTHOR_NAME: login, GIT_COMMITTER_NAME: login }
    const git = async (...args) => (await promisify(execFile)('git', args, { cwd, env })).stdout.trim()
    await git('clone', `${address.replace('//', `//${login}:${passwordOf(login)}@`)}/${name}.git`, '.')
    return { git, folder: cwd }
  }
  async function create(login, path, name) {
    await call(login, 'POST', path, { name: name.split('/')[1], auto_init: true, default_branch: branch })
    return repositoryOf(call, (by) => clone(name, by), name, branch)
  }
  return {
    owner: 'example',
    settings: { host: 'gitea', apiUrl: `${address}/api/v1`, token, webhookSecret: WEBHOOK_SECRET },
    idOf: (login) => ids[login],
    violations: [],
    repository: (name) => create(ADMIN, 'orgs/example/repos', name),
    async personalRepository(name) {
      const repo = await create('author', 'user/repos', name)
      await call('author', 'POST', `repos/${name}/hooks`, webhook)
      return {
        ...repo,
        grant: (permission) => call('author', 'PUT', `repos/${name}/collaborators/stackhand`, { permission }),
      }
    },
  }
}

function repositoryOf(call, clone, name, branch) {
  const root = `repos/${name}`
  async function commit(by, place, changes, branches) {
    const files = Object.entries(changes).map(([path, text]) => ({ operation: 'upload', path, content: btoa(text) }))
    return (await call(by, 'POST', `repos/${place}/contents`, { files, ...branches })).commit.sha
  }
  const ours = async (number) =>
    (await call(ADMIN, 'GET', `${root}/issues/${number}/comments`)).flatMap(({ user, body }) =>
      user.login === 'stackhand' ? body : [],
    )
  const status = async (sha) => (await call(ADMIN, 'GET', `${root}/commits/${sha}/status`)).statuses?.[0]
  let opened = 0
  return {
    clone,
    ours,
    push: (changes) => commit('author', name, changes, { branch }),
    rewind: async (sha) => (await clone('author')).git('push', '--force', 'origin', `${sha}:refs/heads/${branch}`),
    status,
    verdict: async (sha) => (await status(sha))?.status,
    rename: (to) => call(ADMIN, 'PATCH', root, { name: to }),

    async open(changes, { isFork = false } = {}) {
      const [author, source] = [isFork ? 'outsider' : 'author', `change-${++opened}`]
      const place = isFork ? (await call(author, 'POST', `${root}/forks`, {})).full_name : name
      let head = await commit(author, place, changes, { branch, new_branch: source })
      const wanted = { head: isFork ? `${author}:${source}` : source, base: branch, title: 'Change' }
      const { number } = await call(author, 'POST', `${root}/pulls`, wanted)
      const pull = `${root}/pulls/${number}`
      return {
        number,
        head: () => head,
        ours: () => ours(number),
        async push(files, by = author) {
          const signed = { name: author, email: `${author}@example.com` }
          head = await commit(by, place, files, { branch: source, author: signed, committer: signed })
        },
        comment: (body, by) => call(by, 'POST', `${root}/issues/${number}/comments`, { body }),
        review: (isApproval, by) =>
          call(by, 'POST', `${pull}/reviews`, { event: isApproval ? 'APPROVED' : 'REQUEST_CHANGES', body: 'Read it' }),
        setOpen: (isOpen) => call('reviewer', 'PATCH', pull, { state: isOpen ? 'open' : 'closed' }),
        async merge() {
          // It refuses while it is still looking for conflicts.
          await vi.waitFor(() => call('reviewer', 'POST', `${pull}/merge`, { Do: 'squash' }), {
            timeout: 60_000,
            interval: 300,
          })
          return (await call(ADMIN, 'GET', pull)).merge_commit_sha
        },
      }
    },
  }
}
