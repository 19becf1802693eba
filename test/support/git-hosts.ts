import { AUTHOR, gitHubDouble, OUTSIDER, REVIEWER } from '../doubles/github.ts'
import { gitLabDouble } from '../doubles/gitlab.ts'
import { startGitea } from './gitea.ts'
import { listen } from './listeners.ts'

export const BRANCH = 'release/live'

/**
 * The git hosts by the names of their hooks, each with the same ways to push, open, review and merge. Their webhooks pass
 * a relay on the way to `relay.url`, which loses those about the repositories in `relay.lost`.
 */
export async function startGitHosts() {
  const relay = { url: undefined, lost: new Set() }
  const address = await listen(async (request, body, response) => {
    const { repository, project } = JSON.parse(body)
    if (relay.lost.has(repository?.full_name ?? project?.path_with_namespace)) return response.writeHead(502).end('{}')
    const headers = Object.entries(request.headers).filter(([name]) => name.startsWith('x-'))
    // Gitea may still be sending when stackhand has stopped.
    const answer = await fetch(relay.url + request.url, { method: 'POST', headers, body }).catch(() => undefined)
    return response.writeHead(answer?.status ?? 502).end((await answer?.text()) ?? '{}')
  })
  const hosts = {
    github: await gitHub(address),
    code: await startGitea(`${address}/hooks/code`, BRANCH),
    lab: await gitLabDouble(`${address}/hooks/lab`, BRANCH),
  }
  return { hosts, relay }
}

async function gitHub(url) {
  const hub = await gitHubDouble()
  const users = { author: AUTHOR, reviewer: REVIEWER, outsider: OUTSIDER, helper: { id: 104, login: 'helper' } }
  hub.writers.push('helper')
  const deliver = (payload) => hub.deliver(url, payload)
  const repositoryOf = (repo) => ({
    push: (changes) => deliver(repo.push(changes)).then(() => repo.tip),
    rewind: (sha) => deliver(repo.moveTo(sha)),
    verdict: (sha) => repo.checkOn(sha) && (repo.checkOn(sha).conclusion ?? 'pending'),
    async open(changes, { isFork = false } = {}) {
      const pull = repo.open(changes, { by: isFork ? OUTSIDER : AUTHOR, isFork })
      await deliver(pull.opened)
      return {
        number: pull.number,
        head: () => pull.data.head.sha,
        ours: () => pull.ours().map(({ body }) => body),
        push: (files, by = undefined) => deliver(pull.push(files, { pusher: users[by] })),
        comment: (body, by) => deliver(pull.comment(body, users[by])),
        review: (isApproval, by) =>
          deliver(pull.submitted(pull.review(isApproval ? 'APPROVED' : 'CHANGES_REQUESTED', users[by]))),
        setOpen: (isOpen) => deliver(pull.set(isOpen ? 'open' : 'closed')),
        async merge() {
          for (const payload of pull.merge()) await deliver(payload)
          return repo.tip
        },
      }
    },
  })
  return {
    owner: 'example',
    settings: hub.asApp,
    idOf: (login) => users[login].id,
    violations: hub.violations,
    repository: (name) => repositoryOf(hub.repository(name, BRANCH)),
  }
}
