import { createHmac, generateKeyPairSync, randomUUID } from 'node:crypto'
import { expect } from 'vitest'
import { gitObjects } from './git.ts'
import { BOT, gitHubApi, now, WEB_FLOW } from './github-api.ts'
import { serveDouble } from './http.ts'

export const [AUTHOR, REVIEWER, OUTSIDER] = ['Author', 'reviewer', 'outsider'].map((login, index) => ({
  id: 101 + index,
  login,
}))

const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })
const NOTHING = '0'.repeat(40)

/** A GitHub Enterprise Server. What people do there gives the payload that it would send, for a test to deliver. */
export async function gitHubDouble() {
  const [appId, token, webhookSecret] = [77, 'github_pat_test', 'github-webhook-secret']
  const hub = {
    repositories: new Map(),
    bot: BOT,
    writers: [AUTHOR.login, REVIEWER.login],
    publicEmails: {},
    calls: [],
    /** Each call that broke one of GitHub's rules. */
    violations: [],
    /** While set, may give the answer in the place of a call. */
    fault: undefined,
    quietUntil: 0,
  }
  const address = await serveDouble(gitHubApi(hub, { appId, publicKey, token }))
  const common = { webhookSecret, apiUrl: `${address}/api/v3` }
  return Object.assign(hub, {
    asApp: { ...common, app: { id: appId, privateKey: privateKey.export({ type: 'pkcs1', format: 'pem' }) } },
    asToken: { ...common, token },
    repository(name, branch = 'main') {
      hub.repositories.set(name, repositoryOf(name, hub.repositories.size + 1, branch))
      return hub.repositories.get(name)
    },
    async deliver(url, payload, { secret = webhookSecret, asForm = false } = {}) {
      const body = asForm
        ? new URLSearchParams({ payload: JSON.stringify(payload) }).toString()
        : JSON.stringify(payload)
      const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`
      const headers = { 'x-hub-signature-256': signature, 'x-github-delivery': randomUUID() }
      const response = await fetch(`${url}/hooks/github`, { method: 'POST', body, headers })
      const { results: [result] = [], error } = await response.json()
      return { status: response.status, ...result, ...error }
    },
  })
}

function repositoryOf(name, id, branch) {
  const git = gitObjects()
  const event = (sender, rest) => structuredClone({ repository: { id, full_name: name }, sender, ...rest })
  const repo = {
    id,
    git,
    branch,
    tip: git.commit([], { 'README.md': name }),
    pulls: [],
    reviews: [],
    /** The commits that are not linked to their pull request yet. */
    unlinked: new Set(),
    comments: [],
    checks: [],
    addComment(number, body, own) {
      repo.comments.push({ id: repo.comments.length + 1, number, body, created_at: now(), updated_at: now(), ...own })
      return repo.comments.at(-1)
    },
    moveTo(after, { by = AUTHOR, isNew = false } = {}) {
      const [before, forced] = [repo.tip, git.forkOf(repo.tip, after) !== repo.tip]
      repo.tip = after
      return event(by, { ref: `refs/heads/${branch}`, before: isNew ? NOTHING : before, after, forced, deleted: false })
    },
    push: (changes, { by = AUTHOR, ...rest } = {}) =>
      repo.moveTo(git.commit([repo.tip], changes, { author: by }), { by, ...rest }),
    checkOn: (sha) => repo.checks.findLast((check) => check.head_sha === sha),
    /** "Re-run" on a commit's check. Like GitHub for a fork, it lists no pull request. */
    rerun: (sha, by = REVIEWER) =>
      event(by, { action: 'rerequested', check_run: { ...repo.checkOn(sha), pull_requests: [] } }),

    open(changes, { by = AUTHOR, isFork = false, base = branch } = {}) {
      const number = repo.pulls.length + 1
      const data = {
        number,
        state: 'open',
        merged_at: null,
        user: by,
        head: { sha: git.commit([repo.tip], changes, { author: by }), repo: { id: isFork ? 999 : id } },
        base: { sha: repo.tip, ref: base, repo: { id } },
      }
      repo.pulls.push(data)
      const changed = (action, sender = by) =>
        event(sender, { action, number, pull_request: Object.assign(data, { updated_at: now() }) })
      const ours = () => repo.comments.filter((one) => one.number === number && one.user === BOT && !one.isDeleted)
      return {
        number,
        data,
        ours,
        opened: changed('opened'),
        push(more, { author = by, committer = author, pusher = author, message = undefined } = {}) {
          data.head.sha = git.commit([data.head.sha], more, { author, committer, message })
          return changed('synchronize', pusher)
        },
        comment: (body, user = REVIEWER) =>
          event(user, {
            action: 'created',
            issue: { number, pull_request: {} },
            comment: repo.addComment(number, body, { user }),
          }),
        review(state = 'APPROVED', user = REVIEWER) {
          const review = {
            number,
            state,
            user: { type: 'User', ...user },
            commit_id: data.head.sha,
            submitted_at: now(),
          }
          repo.reviews.push(review)
          return review
        },
        submitted: (review) =>
          event(review.user, {
            action: 'submitted',
            review: { ...review, state: review.state.toLowerCase() },
            pull_request: data,
          }),
        /** Webhooks spell a review's state in lower case. */
        dismiss(review) {
          review.state = 'DISMISSED'
          return event(REVIEWER, { action: 'dismissed', review: { ...review, state: 'dismissed' }, pull_request: data })
        },
        set(state) {
          data.state = state
          return changed(state === 'open' ? 'reopened' : 'closed')
        },
        /** Puts it in the merge queue, which makes the commit that a merge would. */
        enqueue() {
          const changes = git.changesBetween(git.forkOf(repo.tip, data.head.sha), data.head.sha)
          const group = {
            head_sha: git.commit([repo.tip], changes),
            base_sha: repo.tip,
            base_ref: `refs/heads/${branch}`,
          }
          return event(REVIEWER, { action: 'checks_requested', merge_group: group })
        },
        /** Squashes it, and gives both of the payloads. */
        merge(merger = REVIEWER, { message = `Change (#${number})` } = {}) {
          const changes = git.changesBetween(git.forkOf(repo.tip, data.head.sha), data.head.sha)
          const sha = git.commit([repo.tip], changes, { author: by, committer: WEB_FLOW, message })
          Object.assign(data, { state: 'closed', merged_at: now(), merge_commit_sha: sha })
          return [changed('closed', merger), repo.moveTo(sha, { by: merger })]
        },
        /** Waits until our comment says this. */
        async shows(text) {
          await expect.poll(() => ours()[0]?.body ?? '').toContain(text)
          return ours()[0].body
        },
      }
    },
  }
  return repo
}
