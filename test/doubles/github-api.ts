import { jwtVerify } from 'jose'
import { paged } from './http.ts'

const error = (status, message) => ({ status, body: { message, status: String(status) } })
const NOT_FOUND = error(404, 'Not Found')
const INSTALLATION_TOKEN = `ghs_${'x.'.repeat(250)}`

export const BOT = { id: 900, login: 'stackhand[bot]' }
/** The committer of what GitHub itself makes, such as a squash. */
export const WEB_FLOW = { id: 19864447, login: 'web-flow' }
export const now = () => new Date().toISOString().replace(/\.\d+/, '')

/** GitHub's REST API under `/api/v3`, with its documented limits and error shapes. */
export function gitHubApi(hub, { appId, publicKey, token }) {
  const invalid = (why) => {
    hub.violations.push(why)
    return error(422, 'Validation Failed')
  }
  const commentFault = ({ body }) => (body.length === 0 || body.length > 65_536) && invalid('comment length')
  const checkFault = ({ output, status, conclusion }, isApp) => {
    if (!isApp) return error(403, 'You must authenticate via a GitHub App.')
    if (output && (!output.title || !output.summary || Buffer.byteLength(output.summary) > 65_535))
      return invalid('output')
    return (status === 'completed') !== Boolean(conclusion) && invalid('conclusion')
  }

  const ROUTES = {
    'GET git/ref/heads/(.+)': ({ repo }, name) => name === repo.branch && { object: { sha: repo.lagging ?? repo.tip } },
    'GET git/trees/(\\w+)'({ repo: { git } }, sha) {
      const tree = git.trees.get(git.commits.get(sha)?.tree ?? sha)
      return tree && { tree, truncated: false }
    },
    'GET git/blobs/(\\w+)': ({ repo: { git } }, sha) =>
      git.blobs.has(sha) && {
        encoding: 'base64',
        content: git.blobs.get(sha).toString('base64').replace(/.{60}/g, '$&\n'),
      },
    'GET ': ({ repo }) => ({ id: repo.id }),
    'GET commits'({ repo: { git }, url }) {
      const tip = url.searchParams.get('sha')
      if (!git.commits.has(tip)) return undefined
      return paged(git.ancestry(tip).reverse(), url).map((sha) => {
        const { author, committer, parents, message, date } = git.commits.get(sha)
        const signed = (account) => ({
          email: account === WEB_FLOW ? 'noreply@github.com' : `${account?.login}@example.com`,
          date,
        })
        const commit = { message, author: signed(author), committer: signed(committer) }
        return { sha, author, committer, parents: parents.map((parent) => ({ sha: parent })), commit }
      })
    },
    'GET commits/(\\w+)/pulls': ({ repo }, sha) =>
      repo.pulls.filter((pull) => pull.merge_commit_sha === sha && !repo.unlinked.has(sha)),
    'GET pulls': ({ repo, url }) => repo.pulls.filter(({ state }) => state === url.searchParams.get('state')),
    'GET pulls/(\\d+)/reviews': ({ repo, url }, number) =>
      paged(
        repo.reviews.filter((one) => one.number === Number(number)),
        url,
      ),
    'GET pulls/(\\d+)': ({ repo }, number) => repo.pulls[number - 1],
    'GET collaborators/([^/]+)/permission': (_call, login) => ({
      permission: hub.writers.includes(login) ? 'write' : 'read',
    }),
    'GET issues/(\\d+)/comments': ({ repo, url }, number) =>
      paged(
        repo.comments.filter((one) => one.number === Number(number) && !one.isDeleted),
        url,
      ),
    'POST issues/(\\d+)/comments'({ repo, body, isApp }, number) {
      const own = { user: BOT, performed_via_github_app: isApp ? { id: appId } : null }
      return commentFault(body) || repo.addComment(Number(number), body.body, own)
    },
    'PATCH issues/comments/(\\d+)'({ repo, body }, id) {
      const comment = repo.comments[id - 1]
      if (comment.user !== BOT) return invalid("someone else's comment")
      return (
        !comment.isDeleted && (commentFault(body) || Object.assign(comment, { body: body.body, updated_at: now() }))
      )
    },
    'POST issues/comments/(\\d+)/reactions': ({ repo, body }, id) =>
      Object.assign(repo.comments[id - 1], { reaction: body.content }),
    'POST check-runs'({ repo, body, isApp }) {
      return checkFault(body, isApp) || repo.checks[repo.checks.push({ ...body, id: repo.checks.length + 1 }) - 1]
    },
    'PATCH check-runs/(\\d+)'({ repo, body, isApp }, id) {
      if (repo.checks[id - 1].status === 'completed' && body.status !== 'completed') return invalid('begun again')
      return checkFault(body, isApp) || Object.assign(repo.checks[id - 1], body)
    },
    'POST statuses/(\\w+)'({ repo, body }, sha) {
      if (body.description.length > 140) return invalid('description')
      return { id: repo.checks.push({ head_sha: sha, conclusion: body.state, output: { title: body.description } }) }
    },
  }

  async function answer({ method, url, headers, body }) {
    const path = decodeURIComponent(url.pathname).replace('/api/v3', '')
    const credential = headers.authorization?.replace(/^(bearer|token) /i, '') ?? ''
    hub.calls.push(`${method} ${path}`)
    if (Date.now() < hub.quietUntil) hub.violations.push('a call came before the pause had passed')
    const fault = hub.fault?.(`${method} ${path}`)
    if (fault) return fault
    if (!headers['user-agent']) return error(403, 'Please make sure your request has a User-Agent header')
    if (/\/installation$|\/access_tokens$/.test(path)) {
      const { payload } = await jwtVerify(credential, publicKey, { algorithms: ['RS256'] }).catch(() => ({}))
      if (String(payload?.iss) !== String(appId) || payload.exp > Date.now() / 1000 + 600)
        return error(401, 'Bad credentials')
      const expiry = new Date(Date.now() + 3_600_000).toISOString()
      return { body: method === 'GET' ? { id: 5 } : { token: INSTALLATION_TOKEN, expires_at: expiry, permissions: {} } }
    }
    if (![token, INSTALLATION_TOKEN].includes(credential)) return error(401, 'Bad credentials')
    if (path === '/user')
      return credential === token ? { body: BOT } : error(403, 'Resource not accessible by integration')
    if (path.startsWith('/users/')) return { body: { email: hub.publicEmails[path.slice('/users/'.length)] ?? null } }
    const [, name, rest] = /^\/repos\/([^/]+\/[^/]+)\/?(.*)$/.exec(path) ?? []
    const call = { repo: hub.repositories.get(name), url, body, isApp: credential !== token }
    for (const [route, handle] of call.repo ? Object.entries(ROUTES) : []) {
      const match = new RegExp(`^${route}$`).exec(`${method} ${rest}`)
      const result = match && handle(call, ...match.slice(1))
      if (result)
        return typeof result.status === 'number' ? result : { status: method === 'POST' ? 201 : 200, body: result }
    }
    return NOT_FOUND
  }

  return async (call) => {
    const reply = await answer(call)
    return { ...reply, headers: { 'content-type': 'application/json', ...reply.headers } }
  }
}
