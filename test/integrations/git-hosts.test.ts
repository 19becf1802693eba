import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { stringify } from 'yaml'
import { pollTask } from '../../integrations/git/sync-tasks.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { prefix } from '../support/documents.ts'
import { BRANCH, startGitHosts } from '../support/git-hosts.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

// What holds on every git host. The rules that need a host to misbehave are in the files about GitHub's double.

const { hosts, relay } = await startGitHosts()
const run = fresh('git')
const SCENES = ['plan', 'review', 'merge', 'preview', 'fork', 'lost', 'agit', 'direct']
const PERSONAL = 'author/personal'
const perHook = (make) => Object.fromEntries(Object.entries(hosts).map(([hook, host]) => [hook, make(host, hook)]))
const nameOf = (hook, scene) => `${run}-${hook}-${scene}`
const repositoryOf = (name) => ({
  branch: BRANCH,
  role: 'operator',
  stacks: [
    { path: 'stacks/*.yaml', stack: `${name}.{name}`, target: 'test' },
    { path: 'guarded.yaml', stack: `${name}.guarded`, target: 'prod' },
  ],
  previews: [
    { path: 'preview.yaml', stack: `${name}.pr-{number}`, target: 'test', ttl: '3d', values: { text: '{sha}' } },
  ],
})
const person = (login) => ({ roles: ['approver'], accounts: perHook((host) => host.idOf(login)) })
const app = await startStackhand({
  targets: { test: target(), prod: target({ approval: 'always' }) },
  publicUrl: 'https://stackhand.example.com',
  callbacks: { retry: ['200ms', '1s', '2s'] },
  // Their names are not their logins, so only `accounts` ties them to a change.
  people: { writes: person('author'), reads: person('reviewer'), pushes: person('helper') },
  hooks: perHook(({ settings, owner }, hook) => {
    const names = SCENES.map((scene) => nameOf(hook, scene))
    const repositories = Object.fromEntries(names.map((name) => [`${owner}/${name}`, repositoryOf(name)]))
    if (hook === 'code') repositories[PERSONAL] = repositoryOf(nameOf(hook, 'personal'))
    return { ...settings, repositories }
  }),
})
relay.url = app.url
const [author, reviewer, helper] = await Promise.all(['writes', 'reads', 'pushes'].map((name) => app.as(name)))

const file = (text) =>
  stringify({ variables: { text }, resources: { keys: prefix('${pulumi.stack}/', { text: '${text}' }) } })
/** `expect.poll` loses track of its test where several run at once. */
const eventually = (read, check) => vi.waitFor(async () => check(await read()), { timeout: 90_000, interval: 400 })
const requestsOf = async (stack) => (await app.get(`/v1/requests?stack=${stack}`)).items
const becomes = (stack, text) =>
  eventually(
    () => kv.get(`${stack}/text`),
    (value) => expect(value).toBe(text),
  )
const concludes = (repo, sha, verdict) =>
  eventually(
    () => repo.verdict(sha),
    (value) => expect(value).toBe(verdict),
  )
const shows = (pull, text) =>
  eventually(
    async () => (await pull.ours()).join(),
    (value) => expect(value).toContain(text),
  )
const isPlanned = (pull) => shows(pull, `/stackhand apply ${pull.head().slice(0, 12)}`)

async function waiting(stack) {
  await eventually(
    async () => (await requestsOf(stack))[0]?.status,
    (value) => expect(value).toBe('awaiting_approval'),
  )
  return (await requestsOf(stack))[0]
}

async function started(hook, scene) {
  const name = nameOf(hook, scene)
  const path = `${hosts[hook].owner}/${name}`
  return { repo: await hosts[hook].repository(path), name, path, web: `${name}.web` }
}

const HOSTS = [
  ['GitHub', 'github'],
  ['Gitea', 'code'],
  ['GitLab', 'lab'],
]

describe.concurrent.each(HOSTS)('on %s', (_title, hook) => {
  test('a pull request gets one comment and a check that follow its head, about the stacks that it touches', async () => {
    const { repo, name, web } = await started(hook, 'plan')
    const reads = file({ 'fn::readFile': '../texts/web.txt' })
    const first = await repo.push({ 'stacks/web.yaml': reads, 'texts/web.txt': '${one}', 'stacks/db.yaml': file('db') })
    await concludes(repo, first, 'success')
    expect(await kv.get(`${web}/text`)).toBe('${one}')

    const pull = await repo.open({ 'texts/web.txt': 'two' })
    await shows(pull, '-> "two"')
    await concludes(repo, pull.head(), 'success')
    expect(await pull.ours()).toEqual([expect.not.stringContaining(`${name}.db`)])
    await pull.push({ 'stacks/web.yaml': `${file('x')}resorces: {}\n"a\\n/merge": 1\n` })
    await shows(pull, 'stacks/web.yaml: line 10: resorces')
    await concludes(repo, pull.head(), 'failure')
    await pull.push({ 'stacks/web.yaml': reads, 'texts/web.txt': '${one}' })
    await eventually(pull.ours, (value) => expect(value).toEqual([expect.stringContaining('It changes no stack.')]))
  })

  test('/stackhand apply takes a writer, and an approval of that very commit by someone who is no author', async () => {
    const { repo, web } = await started(hook, 'review')
    const pull = await repo.open({ 'stacks/web.yaml': file('read') })
    async function isRefused(cause, by = 'author') {
      await pull.comment('/stackhand apply', by)
      await shows(pull, cause)
    }
    await isPlanned(pull)
    await isRefused('it takes write permission', 'outsider')
    await isRefused('it has none')
    await pull.review(true, 'reviewer')
    await pull.push({ 'stacks/web.yaml': file('unread') }, 'helper')
    await isPlanned(pull)
    await pull.review(true, 'helper')
    await isRefused('reviewer approved an earlier commit, and helper is one of its authors')
    await pull.review(false, 'reviewer')
    await isRefused('reviewer has requested changes')
    expect(await kv.get(`${web}/text`)).toBeUndefined()

    await pull.review(true, 'reviewer')
    await pull.comment('/stackhand apply', 'author')
    await becomes(web, 'unread')
    await shows(pull, 'succeeded, 1 created')
  })

  test('a merge is applied, and whoever wrote or pushed it cannot approve that; a forced push takes it back', async () => {
    const { repo, name, path, web } = await started(hook, 'merge')
    const before = await repo.push({ 'stacks/web.yaml': file('before') })
    await becomes(web, 'before')
    const pull = await repo.open({ 'guarded.yaml': file('one') })
    await pull.push({ 'stacks/web.yaml': file('merged') }, 'helper')
    await isPlanned(pull)
    const sha = await pull.merge()
    await becomes(web, 'merged')
    const record = await waiting(`${name}.guarded`)
    expect(record).toMatchObject({ requester: `${hook}:${path}`, channel: hook })
    for (const one of [author, helper])
      expect((await one.approve(record)).body.error.message).toContain('wrote or asked for')
    await concludes(repo, sha, 'pending')
    expect((await reviewer.approve(record)).body.status).toBe('succeeded')
    await concludes(repo, sha, 'success')
    await shows(pull, 'approved by reads')

    await repo.rewind(before)
    await becomes(web, 'before')
  })

  test('a preview is made, updated and destroyed', async () => {
    const { repo, name } = await started(hook, 'preview')
    const pull = await repo.open({ 'preview.yaml': file('') })
    const stack = `${name}.pr-${pull.number}`
    await becomes(stack, pull.head())
    await pull.push({ 'app.js': 'new' })
    await becomes(stack, pull.head())
    expect((await app.get(`/v1/stacks/${stack}`)).expiresAt).not.toBeNull()
    await pull.setOpen(false)
    await shows(pull, `destroy of \`${stack}\`: succeeded`)
    expect(await kv.under(`${stack}/`)).toEqual({})
  })

  test('a fork runs nothing until a writer names its commit, and again after each push', async () => {
    const { repo, name, web } = await started(hook, 'fork')
    const pull = await repo.open({ 'stacks/web.yaml': file('fork'), 'preview.yaml': file('') }, { isFork: true })
    const [sha, preview] = [pull.head(), `${name}.pr-${pull.number}`]
    const counts = async () => ({ plans: (await requestsOf(web)).length, previews: (await requestsOf(preview)).length })
    await shows(pull, `/stackhand plan ${sha.slice(0, 12)}`)
    for (const [command, by, cause] of [
      [`plan ${sha}`, 'outsider', 'it takes write permission'],
      [`plan ${sha.slice(0, 7)}`, 'reviewer', 'by at least 12 digits'],
      [`apply ${sha}`, 'reviewer', 'was not there'],
    ]) {
      await pull.comment(`/stackhand ${command}`, by)
      await shows(pull, cause)
    }
    await concludes(repo, sha, 'pending')
    expect(await counts()).toEqual({ plans: 0, previews: 0 })
    for (const verb of ['plan', 'preview']) await pull.comment(`/stackhand ${verb} ${sha}`, 'reviewer')
    await shows(pull, '1 to create')
    await becomes(preview, sha)
    await pull.push({ 'stacks/web.yaml': file('sneaky') })
    await shows(pull, `/stackhand plan ${pull.head().slice(0, 12)}`)
    expect(await counts()).toEqual({ plans: 1, previews: 1 })
    await pull.setOpen(false)
    await concludes(repo, pull.head(), 'failure')
  })
})

describe('on Gitea', () => {
  test.concurrent("stackhand says so if its account is no administrator, and needs no teams in a person's repository", async () => {
    const repo = await hosts.code.personalRepository(PERSONAL)
    await repo.grant('write')
    const pull = await repo.open({ 'stacks/web.yaml': file('one') })
    await pull.comment('/stackhand plan', 'author')
    await shows(pull, 'its account must be an administrator of the repository')
    await repo.grant('admin')
    await pull.comment('/stackhand plan', 'outsider')
    await shows(pull, 'it takes write permission')
  })

  test.concurrent('a direct push links to its request, and a refused file or a renamed repository is explained', async () => {
    const { repo, name } = await started('code', 'direct')
    const isNoted = (text) =>
      eventually(
        () => app.call('GET', '/v1/hooks/deliveries?limit=200'),
        (answer) => expect(answer.text).toContain(text),
      )
    const sha = await repo.push({ 'guarded.yaml': file('one'), 'stacks/direct.yaml': 'resorces: {}' })
    const record = await waiting(`${name}.guarded`)
    await isNoted('stacks/direct.yaml: line 1: resorces')
    await concludes(repo, sha, 'pending')
    expect((await repo.status(sha)).target_url).toBe(`https://stackhand.example.com/requests/${record.id}`)
    await repo.rename(`${name}-renamed`)
    await reviewer.approve(record)
    await isNoted('it has moved')
  })

  test.concurrent('a pull request that a reader pushes to refs/for/BRANCH counts as a fork', async () => {
    const { repo, name } = await started('code', 'agit')
    const { git, folder } = await repo.clone('outsider')
    writeFileSync(join(folder, 'guarded.yaml'), file('unasked'))
    await git('add', 'guarded.yaml')
    await git('commit', '--message', 'Change')
    await git('push', 'origin', `HEAD:refs/for/${BRANCH}`, '--push-option', 'topic=change')
    await shows({ ours: () => repo.ours(1) }, 'Nothing from a fork runs unasked')
    expect(await requestsOf(`${name}.guarded`)).toEqual([])
  })
})

// It runs last, since the clock would make up for any webhook that the tests above fail to understand.
describe.concurrent.each(HOSTS)('when the webhooks of %s are lost,', (_title, hook) => {
  test('the clock finds a merge, a closed preview, a request for changes and a new pull request', async () => {
    const { repo, name, path, web } = await started(hook, 'lost')
    // The poll at the start came before the repository was made.
    await app.store.syncTasks.post(pollTask(hook, path))
    await eventually(
      () => app.store.syncTasks.peek(pollTask(hook, path)),
      ({ state }) => expect(state.seenUntil).toBe(0),
    )
    await repo.push({ 'stacks/web.yaml': file('one') })
    const merged = await repo.open({ 'stacks/web.yaml': file('two') })
    const closed = await repo.open({ 'preview.yaml': file('') })
    const objected = await repo.open({ 'guarded.yaml': file('one') })
    const preview = `${name}.pr-${closed.number}`
    await Promise.all([becomes(web, 'one'), becomes(preview, closed.head()), isPlanned(objected)])
    await objected.review(true, 'reviewer')
    await objected.comment('/stackhand apply', 'author')
    const { id } = await waiting(`${name}.guarded`)

    relay.lost.add(path)
    const opened = await repo.open({ 'stacks/new.yaml': file('new') })
    await Promise.all([merged.merge(), closed.setOpen(false), objected.review(false, 'reviewer')])
    // As if the interval had passed.
    await app.store.db.redis.del(KEYS.rate(`poll:${hook}`))
    await Promise.all([becomes(web, 'two'), becomes(preview, undefined), shows(merged, 'After the merge')])
    await isPlanned(opened)
    await eventually(
      async () => (await app.record(id)).status,
      (value) => expect(value).toBe('cancelled'),
    )
    expect(hosts[hook].violations).toEqual([])
  })
})
