import { afterEach, describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { prune } from '../../store/maintenance/prune.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { AUTHOR, gitHubDouble, OUTSIDER, REVIEWER } from '../doubles/github.ts'
import { job, jobFile, prefix } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'

const hub = await gitHubDouble()
const STRANGER = { id: 104, login: 'helper' }
const run = fresh('gh')
const repositories = {}
const names = Array.from({ length: 24 }, (_, index) => `${run}-${index}`)
for (const name of names) {
  repositories[`example/${name}`] = {
    id: Object.keys(repositories).length + 1,
    branch: 'release/live',
    role: 'admin',
    stacks: [
      { path: 'stacks/*.yaml', stack: `${name}.{name}`, target: 'test' },
      {
        path: 'apps/*/stack.yaml',
        stack: `${name}.{name}-test`,
        target: 'test',
        values: { text: 'test {name}' },
        unmergedRole: 'viewer',
      },
      { path: 'apps/*/stack.yaml', stack: `${name}.{name}-prod`, target: 'prod' },
      { path: 'guarded.yaml', stack: `${name}.guarded`, target: 'prod' },
    ],
    previews: [
      { path: 'preview.yaml', stack: `${name}.pr-{number}`, target: 'test', ttl: '3d', values: { text: '{sha}' } },
    ],
  }
}
const settings = (credentials) => ({
  targets: { test: target(), prod: target({ approval: 'always' }) },
  callbacks: { retry: ['100ms', '100ms', '100ms'] },
  secrets: { password: 'hunter2-x' },
  templates: { note: keysTemplate({ text: { type: 'text' } }) },
  people: {
    author: { roles: ['approver'], github: AUTHOR.id },
    reviewer: { roles: ['approver'], github: REVIEWER.id },
    helper: { roles: ['approver'], github: STRANGER.id },
  },
  hooks: { github: { ...credentials, repositories } },
})
const app = await startStackhand(settings(hub.asApp))
const [author, reviewer, helper] = await Promise.all(['author', 'reviewer', 'helper'].map((name) => app.as(name)))
afterEach(() => expect(hub.violations).toEqual([]))

const deliver = async (...payloads) => {
  for (const payload of payloads) expect((await hub.deliver(app.url, payload)).status).toBeLessThan(300)
}
const file = (text, rest = {}) =>
  stringify({ variables: { text }, resources: { keys: prefix('${pulumi.stack}/', { text: '${text}' }) }, ...rest })
const requestsOf = async (stack) => (await app.get(`/v1/requests?stack=${stack}`)).items
const becomes = (stack, text) => expect.poll(() => kv.get(`${stack}/text`)).toBe(text)
const concludes = (repo, sha, conclusion) => expect.poll(() => repo.checkOn(sha)?.conclusion).toBe(conclusion)
const isIdle = () => expect.poll(() => app.store.db.redis.zcard(KEYS.outbox)).toBe(0)

async function waiting(stack) {
  await expect.poll(async () => (await requestsOf(stack))[0]?.status).toBe('awaiting_approval')
  return (await requestsOf(stack))[0]
}

/** A repository of its own, whose files are applied. */
async function started(files = undefined) {
  const name = names.shift()
  const repo = hub.repository(`example/${name}`, 'release/live')
  if (files) {
    await deliver(repo.push(files, { isNew: true }))
    await concludes(repo, repo.tip, 'success')
  }
  async function open(changes, options?) {
    const pull = repo.open(changes, options)
    await deliver(pull.opened)
    return pull
  }
  return { repo, name, open, web: `${name}.web` }
}

describe('a pull request', () => {
  test('is planned when it changes only a file that a job reads, which has to be in the repository', async () => {
    const id = fresh()
    const reading = (path) => jobFile(id, { count: 0, top: `meta { text = file("${path}") }` })
    const { open } = await started({
      'stacks/web.yaml': stringify({ resources: { j: job({ 'fn::readFile': '../jobs/web.hcl' }) } }),
      'jobs/web.hcl': reading('text'),
      text: 'one',
    })
    expect((await nomad.get(`/v1/job/${id}`)).Meta).toEqual({ text: 'one' })
    const pull = await open({ 'jobs/text': 'two' })
    await pull.shows('"one" -> "two"')
    await deliver(pull.push({ 'jobs/web.hcl': reading('../../text') }))
    await pull.shows('it is outside the repository')
  })

  test('is planned once for its head, whatever deliveries are late, and gets no comment if it changes no stack', async () => {
    const { repo, open, web } = await started()
    const unrelated = await open({ 'README.md': 'new' })
    await concludes(repo, unrelated.data.head.sha, 'success')
    expect(unrelated.ours()).toEqual([])

    const pull = await open({ 'stacks/web.yaml': file('two') })
    await pull.shows('two')
    const late = pull.push({ 'stacks/web.yaml': file('three') })
    await deliver(pull.push({ 'stacks/web.yaml': file('four') }), late, pull.opened)
    await pull.shows('four')
    await isIdle()
    expect(pull.ours()).toHaveLength(1)
    expect(await requestsOf(web)).toHaveLength(2)
  })

  test('cannot pick its stack or target, read outside the repository, or use data, imports or secrets', async () => {
    const { name, open } = await started()
    const faulty = {
      outside: [file({ 'fn::readFile': '../../etc/passwd' }), 'it is outside the repository'],
      link: [file({ 'fn::readFile': '../link' }), 'it is a folder, link or submodule'],
      missing: [file({ 'fn::readFile': 'gone.txt' }), 'there is no such file at this commit'],
      glass: [file('x', { BreakGlass: true }), 'cannot be used in a file that GitHub applies'],
      destroy: [file('x', { action: 'destroy' }), 'must be apply or plan'],
      secret: [file({ 'fn::namedSecret': 'password' }), 'for the secret "password"'],
      data: [
        stringify({ variables: { a: { 'fn::consul:getKeyPrefix': { pathPrefix: 'a/' } } }, resources: {} }),
        'lacks the permission "data"',
      ],
      import: [stringify({ resources: { a: prefix('a/', {}, { import: 'a/' }) } }), 'lacks the permission "import"'],
      binary: [Buffer.from([0x80, 0x81, 0x82]), 'not valid UTF-8'],
      empty: ['', 'empty'],
      '@team `x`': [file('x'), 'stack: '],
    }
    const files = Object.fromEntries(Object.entries(faulty).map(([stack, [text]]) => [`stacks/${stack}.yaml`, text]))
    const pull = await open({
      ...files,
      link: { link: '/etc/passwd' },
      'stacks/web.yaml': file('x', { stack: 'payments', TARGET: 'prod' }),
    })
    const lines = (await pull.shows('1 to create')).split('\n')
    for (const [stack, [, cause]] of Object.entries(faulty)) {
      expect(lines.filter((line) => line.startsWith(`stacks/${stack}.yaml: `)).join()).toContain(cause)
    }
    expect(await requestsOf(`${name}.web`)).toMatchObject([{ target: 'test' }])

    const allowed = pull.push({
      ...Object.fromEntries(Object.keys(files).map((path) => [path, null])),
      'stacks/secret.yaml': faulty.secret[0],
    })
    await deliver(allowed, ...pull.merge())
    await becomes(`${name}.secret`, 'hunter2-x')
    await isIdle()
    expect(pull.ours()[0].body).not.toContain('hunter2')
  })

  test("keeps users' text in fences, and fits a huge plan into GitHub's limits", async () => {
    const { repo, name, open } = await started()
    const nasty = `@everyone\n\`\`\`\`\n</details> [link](https://evil.example) ${'é'.repeat(300)}`
    const subkeys = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`key${index}`, nasty]))
    const resources = Object.fromEntries(Object.keys(subkeys).map((key) => [key, prefix(`${name}/${key}/`, { nasty })]))
    const pull = await open({ 'stacks/big.yaml': stringify({ resources }), 'stacks/small.yaml': file('small') })
    await concludes(repo, pull.data.head.sha, 'success')
    const body = await pull.shows('more lines')
    expect(body).toContain('small')
    expect(body.replace(/^(`{3,})diff\n.*?\n\1$/gms, '')).not.toMatch(/@everyone|evil|details/)
  })

  test('is applied on request by a writer, for the planned commit only', async () => {
    const { repo, open, web } = await started({ 'stacks/web.yaml': file('one') })
    const pull = await open({ 'stacks/web.yaml': file('two') })
    await pull.shows('/stackhand apply')
    const planned = pull.data.head.sha
    await deliver(pull.comment('/stackhand aply'))
    await pull.shows('did you mean "apply"')

    // A commit is pushed between the comment and its delivery.
    const early = pull.comment('/stackhand apply')
    pull.push({ 'stacks/web.yaml': file('three') })
    await deliver(early)
    await pull.shows('was not there when it was written')
    await deliver(pull.comment(`/stackhand apply ${planned}`))
    await pull.shows('not the latest commit')
    await pull.shows(`/stackhand apply ${pull.data.head.sha.slice(0, 12)}`)

    pull.review()
    await app.succeed({ stack: web, set: { text: 'meanwhile' } })
    await deliver(pull.comment('/stackhand apply'))
    await pull.shows('the stack is at revision 2, not 1')
    await deliver(pull.comment('/Stackhand  PLAN\r\nplease'))
    await pull.shows('"meanwhile" -> "three"')
    await concludes(repo, pull.data.head.sha, 'success')
    const command = pull.comment('`/stackhand apply`')
    await deliver(command, command)
    await becomes(web, 'three')
    await pull.shows('succeeded, 1 updated')
    const applied = pull.data.head.sha
    await deliver(pull.push({ 'stacks/web.yaml': file('one') }))
    await pull.shows('a merge does not undo that')
    await deliver(pull.set('closed'))
    await pull.shows('closed without a merge')
    expect((await requestsOf(web)).filter(({ action }) => action === 'apply')).toHaveLength(3)
    const { items } = await app.get(`/v1/audit?stack=${web}`)
    expect(items.map(({ detail }) => detail).join()).toContain(`#1 at ${applied.slice(0, 12)}, asked by reviewer`)
  })

  test('whose apply was rejected fails its check, even once it is pruned, until it is planned again', async () => {
    const { repo, name, open } = await started()
    const pull = await open({ 'guarded.yaml': file('one') })
    await pull.shows('/stackhand apply')
    pull.review()
    await deliver(pull.comment('/stackhand apply'))
    await app.call('POST', `/v1/requests/${(await waiting(`${name}.guarded`)).id}/reject`)
    await concludes(repo, pull.data.head.sha, 'failure')
    await isIdle()
    await prune(app.store.db, { ...app.configure({}).config.retention, requests: '1ms' })
    await deliver(pull.comment('/stackhand apply'))
    await pull.shows('has no successful plan')
    await isIdle()
    expect(repo.checkOn(pull.data.head.sha).conclusion).toBe('failure')
    await deliver(pull.comment('/stackhand plan'))
    await concludes(repo, pull.data.head.sha, 'success')
  })

  test('is not applied over what the branch has changed since', async () => {
    const { repo, open, web } = await started({ 'stacks/web.yaml': file('one') })
    const pull = await open({ 'stacks/web.yaml': file('two') })
    await pull.shows('/stackhand apply')
    await deliver(repo.push({ 'stacks/web.yaml': file('newer') }), pull.comment('/stackhand apply'))
    await pull.shows(`the branch has changed ${web} since`)
    await becomes(web, 'newer')
  })

  test('feeds several stacks from one file, each under its role, and none of its authors can approve', async () => {
    const { repo, name, open } = await started()
    const pull = await open({ 'apps/shop/stack.yaml': file('own') })
    expect(await pull.shows('1 to create')).toContain('lacks the permission "plan"')
    for (let count = 0; count < 110; count++) pull.push({ count: String(count) })
    await deliver(
      pull.push({}, { message: `Pair\n\nCo-authored-by: H <${STRANGER.id}+helper@users.noreply.github.com>` }),
    )
    await deliver(...pull.merge(REVIEWER))
    await becomes(`${name}.shop-test`, 'test shop')
    const record = await waiting(`${name}.shop-prod`)
    for (const person of [author, helper])
      expect((await person.approve(record)).body.error.message).toContain('wrote or asked for')
    await expect.poll(() => repo.checkOn(repo.tip)?.output.title).toBe('Waiting for approval')
    expect((await reviewer.approve(record)).body.status).toBe('succeeded')
    await concludes(repo, repo.tip, 'success')
    await pull.shows('approved by reviewer')
  })

  test('cannot be approved by who pushed to it, even once a later merge has taken its place', async () => {
    const { repo, name, open } = await started({ 'stacks/web.yaml': file('one') })
    const [path, stack] = ['apps/shop/stack.yaml', `${name}.shop-prod`]
    const first = await open({ [path]: file('one') })
    await deliver(first.push({ [path]: file('amended') }, { pusher: STRANGER }))
    // Its merge is not delivered, and is found with the next push.
    first.merge()
    await deliver(repo.push({ 'README.md': 'later' }))
    await first.shows(`apply of \`${stack}\`: awaiting approval`)
    expect((await helper.approve(await waiting(stack))).status).toBe(403)

    await deliver(repo.push({ [path]: `${file('amended')}# A comment\n` }, { by: OUTSIDER }))
    await expect.poll(() => repo.checkOn(repo.tip)?.output.title).toBe('Waiting for approval')
    const record = await waiting(stack)
    for (const person of [author, helper]) expect((await person.approve(record)).status).toBe(403)
    expect((await reviewer.approve(record)).body.status).toBe('succeeded')

    await deliver(repo.push({ [path]: file('next') }, { by: OUTSIDER }))
    expect((await helper.approve(await waiting(stack))).body.status).toBe('succeeded')
  })

  test("leaves alone a stack of someone else's that has its preview's name", async () => {
    const { name, open } = await started()
    const stack = `${name}.pr-1`
    await app.succeed({ stack, target: 'test', template: 'note', parameters: { text: 'mine' } })
    const pull = await open({ 'preview.yaml': 'template: note\n' })
    await pull.shows("someone else's")
    pull.push({})
    await deliver(pull.set('closed'))
    await isIdle()
    expect(await kv.get(`${stack}/text`)).toBe('mine')
  })

  test('in a merge queue gets its check, from a plan of unmerged code', async () => {
    const { repo, web } = await started()
    const good = repo.open({ 'stacks/web.yaml': file('queued') }).enqueue()
    const bad = repo.open({ 'stacks/db.yaml': file({ 'fn::namedSecret': 'password' }) }).enqueue()
    await deliver(good, bad, { ...good, action: 'destroyed' })
    await concludes(repo, good.merge_group.head_sha, 'success')
    await concludes(repo, bad.merge_group.head_sha, 'failure')
    expect(await requestsOf(web)).toMatchObject([{ action: 'plan', status: 'succeeded' }])
  })

  test('is planned again, or its merge applied again, when a writer re-runs the check', async () => {
    const { repo, open, web } = await started()
    await kv.set(`${web}/text`, 'foreign')
    const pull = await open({ 'stacks/web.yaml': file('ours') }, { by: OUTSIDER, isFork: true })
    const { sha } = pull.data.head
    await expect.poll(() => repo.checkOn(sha)).toBeDefined()
    await deliver(repo.rerun(sha, OUTSIDER))
    await pull.shows('it takes write permission')
    await deliver(repo.rerun(sha))
    await expect.poll(() => repo.checkOn(sha).status).toBe('completed')
    expect(await requestsOf(web)).toMatchObject([{ action: 'plan' }])

    await deliver(...pull.merge())
    await concludes(repo, repo.tip, 'failure')
    await kv.delete(`${web}/text`)
    await deliver(repo.rerun(repo.tip, OUTSIDER), repo.rerun(repo.tip))
    await concludes(repo, repo.tip, 'success')
    expect(await kv.get(`${web}/text`)).toBe('ours')
    expect((await requestsOf(web)).filter(({ action }) => action === 'apply')).toHaveLength(2)
  })

  test('whose merge failed is applied again on request', async () => {
    const { open, web } = await started()
    await kv.set(`${web}/text`, 'foreign')
    const pull = await open({ 'stacks/web.yaml': file('ours') })
    await deliver(...pull.merge())
    await pull.shows(`apply of \`${web}\`: failed`)
    await kv.delete(`${web}/text`)
    await deliver(pull.comment('/stackhand apply'))
    await pull.shows('succeeded, 1 created')
  })
})

describe('the branch', () => {
  test('is applied at its tip, whatever deliveries are late, lost or repeated', async () => {
    const { repo, name, web } = await started({ 'stacks/web.yaml': file('1') })
    const [second] = [repo.push({ 'stacks/web.yaml': file('2') }), repo.push({ 'stacks/db.yaml': file('lost') })]
    await deliver(repo.push({ 'stacks/web.yaml': file('4') }))
    await concludes(repo, repo.tip, 'success')
    repo.lagging = second.after
    await deliver(second)
    await expect.poll(() => app.logs.join()).toContain('an older tip')
    repo.lagging = undefined
    await deliver(second)
    await isIdle()
    expect([await kv.get(`${web}/text`), await kv.get(`${name}.db/text`), (await requestsOf(web)).length]).toEqual([
      '4',
      'lost',
      2,
    ])
  })

  test("is looked at again, like a pull request, when a delivery is ahead of GitHub's API", async () => {
    const { repo, name, open, web } = await started()
    const answerOnce = (path, body) => {
      hub.fault = (call) => {
        if (call !== `GET /repos/example/${name}/${path}`) return undefined
        hub.fault = undefined
        return { status: 200, body }
      }
    }
    answerOnce('git/ref/heads/release/live', { object: { sha: repo.tip } })
    await deliver(repo.push({ 'stacks/web.yaml': file('one') }))
    await becomes(web, 'one')

    const pull = await open({ 'stacks/web.yaml': file('two') })
    await pull.shows('-> "two"')
    answerOnce('pulls/1', { ...structuredClone(pull.data), updated_at: '2020-01-01T00:00:00Z' })
    await deliver(pull.push({ 'stacks/web.yaml': file('three') }))
    await pull.shows('-> "three"')
  })

  test('asks for approval before it destroys a stack whose file is gone, and drops that when it is back', async () => {
    const { repo, web } = await started({ 'stacks/web.yaml': file('one') })
    await deliver(repo.push({ 'stacks/web.yaml': null }))
    const first = await waiting(web)
    expect(first).toMatchObject({ action: 'destroy', approval: { needs: [{ reason: 'its file was deleted' }] } })
    await deliver(repo.push({ 'stacks/web.yaml': file('one') }))
    await concludes(repo, repo.tip, 'success')
    expect([(await reviewer.approve(first)).status, await kv.get(`${web}/text`)]).toEqual([409, 'one'])

    await deliver(repo.push({ 'stacks/web.yaml': null }))
    const second = await waiting(web)
    expect((await author.approve(second)).status).toBe(403)
    await reviewer.approve(second)
    expect(await kv.get(`${web}/text`)).toBeUndefined()
  })

  test('destroys nothing on another target than the config names', async () => {
    const { repo, web } = await started()
    const made = await app.run({ stack: web, target: 'prod', template: 'note', parameters: { text: 'mine' } })
    await reviewer.approve(made)
    for (const content of [file('ours'), null]) {
      await deliver(repo.push({ 'stacks/web.yaml': content }))
      await expect.poll(() => repo.checkOn(repo.tip)?.output.summary).toContain('is bound to "prod"')
    }
    expect(await requestsOf(web)).toHaveLength(1)
  })

  test('loses and doubles nothing when GitHub fails half-way or asks for a pause', async () => {
    const { repo, name } = await started({ 'stacks/a.yaml': file('1'), 'stacks/b.yaml': file('1') })
    let blobs = 0
    const faults = [
      undefined,
      { status: 502, body: { message: 'Bad Gateway' } },
      { status: 403, headers: { 'retry-after': '1' }, body: { message: 'You have exceeded a secondary rate limit' } },
    ]
    hub.fault = (call) => {
      const fault = call.includes('/git/blobs/') ? faults[blobs++] : undefined
      // The change that was sent already is taken back while the other waits.
      if (fault?.status === 502) repo.push({ 'stacks/a.yaml': file('1') })
      if (fault?.status === 403) hub.quietUntil = Date.now() + 1000
      return fault
    }
    await isIdle()
    await deliver(repo.push({ 'stacks/a.yaml': file('a2'), 'stacks/b.yaml': file('b2') }))
    await becomes(`${name}.b`, 'b2')
    await concludes(repo, repo.tip, 'success')
    hub.fault = undefined
    const counts = [(await requestsOf(`${name}.a`)).length, (await requestsOf(`${name}.b`)).length]
    expect([await kv.get(`${name}.a/text`), counts]).toEqual(['1', [3, 2]])
  })
})

test('what is not ours to act on is ignored with the reason, and a reused name is refused', async () => {
  const { repo, open, web } = await started()
  const push = repo.push({ 'stacks/web.yaml': file('x') })
  const pull = await open({ 'stacks/web.yaml': file('y') }, { base: 'other' })
  const old = pull.comment('/stackhand apply')
  old.comment.created_at = new Date(Date.now() - 8 * 86_400_000).toISOString()
  for (const [payload, reason] of [
    [old, 'over 7 days old'],
    [{ ...push, ref: 'refs/tags/release/live' }, 'only release/live is applied'],
    [{ ...push, deleted: true }, 'destroys nothing'],
    [{ ...push, repository: { id: 1, full_name: 'example/unknown' } }, 'not under hooks.github.repositories'],
    [{ ...pull.opened, action: 'labeled' }, 'changes no commit'],
    [pull.comment('See /stackhand apply'), 'starts with /stackhand'],
    [{ zen: 'Hello', hook_id: 1 }, 'about no repository'],
  ]) {
    expect(await hub.deliver(app.url, payload)).toMatchObject({ status: 200, reason: expect.stringContaining(reason) })
  }
  expect((await hub.deliver(app.url, { ...push, repository: { ...push.repository, id: 999 } })).status).toBe(403)
  await expect
    .poll(async () => JSON.stringify(await app.get('/v1/hooks/deliveries?source=github')))
    .toContain('it is not for release/live')
  expect(await requestsOf(web)).toEqual([])
})

test('with a token it sets a status, and finds its own comment among many and not a copy', async () => {
  await app.restartWorker(settings(hub.asToken))
  const { repo } = await started()
  const pull = repo.open({ 'stacks/web.yaml': file('one') })
  for (let count = 0; count < 120; count++) pull.comment('<!-- stackhand -->\nA merge applies this.', OUTSIDER)
  // The comment is made, and the answer to that is lost.
  hub.fault = (call) => {
    if (!/^POST .*\/comments$/.test(call)) return undefined
    hub.fault = undefined
    repo.addComment(1, '<!-- stackhand -->\nold', { user: hub.bot })
    return { status: 502, body: { message: 'Bad Gateway' } }
  }
  await deliver(pull.opened)
  await pull.shows('1 to create')
  await concludes(repo, pull.data.head.sha, 'success')
  expect(pull.ours()).toHaveLength(1)
  pull.ours()[0].isDeleted = true
  await deliver(pull.push({ 'stacks/web.yaml': file('two') }))
  await pull.shows('two')
})
