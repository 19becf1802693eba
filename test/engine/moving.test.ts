import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { job, jobFile, keys, ops, token } from '../support/documents.ts'
import { haltingAt, MOVE_STEPS } from '../support/halting.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { QUIET, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const ALL = { types: ['*'], consulPrefixes: ['*'] }
const TEMPLATE = stringify({
  parameters: {},
  resources: {
    policy: { type: 'consul:AclPolicy', properties: { name: '${stackhand.stack}', rules: '' } },
    token: token(),
    keys: keys({ '${stackhand.stack}/old': 'wanted', '${stackhand.stack}/new': '${token.accessorId}' }),
  },
})
const app = await startStackhand({
  targets: { test: target(QUIET) },
  templates: { service: { source: TEMPLATE } },
  roles: {
    giver: [{ permissions: ['read', 'release'], stacks: ['*'] }],
    taker: [{ permissions: ['read', 'apply', 'resources', 'import'], stacks: ['*'], ...ALL }],
    narrow: [{ permissions: ['read', 'release', 'apply', 'resources', 'import'], stacks: ['*'], types: ['nomad:*'] }],
    'open-approver': [{ permissions: ['read', 'approve'], stacks: ['t-*'] }],
  },
  policy: [
    { name: 'guarded', when: "stack.startsWith('guarded') && action == 'apply'", approvals: { count: 1 } },
    { name: 'kept', when: "stack.startsWith('kept') && action == 'release'", deny: 'it stays' },
  ],
})
const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken })
const namesIn = async (stack) => (await app.get(`/v1/stacks/${stack}`)).resources?.map(({ name }) => name)
const move = (stack, to, more = {}) => ({ stack, action: 'move', resource: 'k', to, ...more })
const claimsOf = async (stack) => (await app.store.claims.keysOf(await app.store.stacks.get(stack))).length

async function stackWithKey(stack = fresh()) {
  await app.apply(stack, { k: keys({ [stack]: '1' }) })
  return stack
}

describe.concurrent('with a worker that stays', () => {
  test('a move hands over an object as it is, with its secrets and options', async () => {
    const [from, to] = [fresh(), fresh()]
    const values = { [`${from}/text`]: 'costs $${5}', [`${from}/secret`]: '${t.secretId}' }
    const options = { ignoreChanges: ['keys[0].flags'] }
    await app.apply(from, {
      t: token(),
      k: keys(values, options),
      user: keys({ [`${from}/user`]: '${k.keys[0].path}' }),
    })
    await app.apply(to, { k: keys({ [to]: '1' }) })
    const before = await consul.get(`/v1/kv/${from}/?recurse`)
    const secret = await kv.get(`${from}/secret`)

    expect((await app.fail(move(from, to))).message).toContain('give another name with "as"')
    expect((await app.fail(move(from, to, { resource: 'usr' }))).message).toContain('did you mean "user"')
    const plan = await app.succeed(move(from, to, { as: 'moved', action: 'plan', planOf: 'move' }))
    expect(await namesIn(to)).toEqual(['k'])
    const { code, stdout } = await cli('move', from, 'k', to, '--as', 'moved', '--if-plan', plan.plan)
    expect([code, stdout]).toEqual([0, expect.stringContaining(`move of ${from}: succeeded`)])
    expect([await namesIn(from), await namesIn(to)]).toEqual([
      ['t', 'user'],
      ['k', 'moved'],
    ])
    expect([(await app.check(from)).changes, (await app.check(to)).changes]).toEqual([[], []])
    expect(await consul.get(`/v1/kv/${from}/?recurse`)).toEqual(before)
    const document = JSON.stringify(await app.get(`/v1/stacks/${to}/document`))
    expect([document.includes('ignoreChanges'), (document + app.state(to)).includes(secret)]).toEqual([true, false])

    // Neither stack's old file can harm it.
    expect((await app.fail({ stack: from, resources: { t: token(), k: keys(values) } })).code).toBe('claimed')
    expect((await app.fail({ stack: to, resources: { k: keys({ [to]: '1' }) } })).message).toContain('was moved into')
    await app.destroy(from)
    expect(await kv.under(`${from}/`)).toEqual({ text: 'costs ${5}', secret })
    await app.apply(to, { moved: keys({ [`${from}/text`]: 'new' }) })
    expect(await kv.under(`${from}/`)).toEqual({ text: 'new' })
    expect(ops(await app.apply(to, {}))).toEqual(['delete moved'])
  })

  test('a job moves with its override and keeps running, and a release prints import IDs that work', async () => {
    const [from, to, next] = [fresh(), fresh(), fresh()]
    const resources = { web: job(jobFile(from)), k: keys({ [`${from}/a`]: '1', [`${from}/b`]: '2' }) }
    await app.apply(from, resources)
    await app.succeed({ stack: from, action: 'scale', count: 2 })
    const index = async () => (await nomad.get(`/v1/job/${from}`)).JobModifyIndex
    const before = await index()
    for (const resource of ['web', 'k']) await app.succeed(move(from, to, { resource }))
    expect((await app.get(`/v1/stacks/${to}`)).overrides).toMatchObject([{ resource: 'web', count: 2 }])
    expect([(await app.check(to)).changes, await index()]).toEqual([[], before])

    const { stdout } = await cli('release', to)
    const ids = Object.fromEntries(
      [...stdout.matchAll(/(\w+): released;.* import ID is "(.*)"/g)].map((found) => found.slice(1)),
    )
    expect(ids).toEqual({ web: `${from}@default`, k: `${from}/a,${from}/b` })
    const again = {
      web: { ...resources.web, options: { import: ids.web } },
      k: { ...resources.k, options: { import: ids.k } },
    }
    expect(ops(await app.plan(next, again))).toEqual(['import k', 'import web'])
  })

  test('a move takes the permissions, policy and approval of both stacks', async () => {
    const [from, kept, to] = [await stackWithKey(), await stackWithKey(fresh('kept')), fresh('guarded')]
    const [giver, taker, narrow] = await Promise.all(['giver', 'taker', 'narrow'].map((role) => app.as(role, role)))
    expect((await giver.refused(move(from, to))).message).toContain('lacks the permission "apply"')
    expect((await taker.refused(move(from, to))).message).toContain('lacks the permission "release"')
    expect((await narrow.fail(move(from, to))).message).toContain('for the type "consul:Keys"')
    expect((await app.refused(move(from, from))).message).toContain('is the stack that has it')
    expect((await app.fail(move(kept, fresh()))).code).toBe('policy_denied')

    const waiting = await (await app.as('both', 'giver', 'taker')).run(move(from, to))
    expect([waiting.status, waiting.approval.needs]).toMatchObject(['awaiting_approval', [{ on: { stack: to } }]])
    const refusal = await (await app.as('open', 'open-approver')).approve(waiting)
    expect([refusal.status, await namesIn(to)]).toEqual([403, undefined])
    expect((await app.approve(waiting)).body.status).toBe('succeeded')
    expect([await namesIn(from), await namesIn(to)]).toEqual([[], ['k']])
    expect((await app.get(`/v1/audit?stack=${to}`)).items).toMatchObject([{ event: 'stack.received', by: 'both' }])
  })

  test.for([0, 1])('a freeze on either stack holds a move (%i)', async (side, { expect }) => {
    const stacks = [await stackWithKey(), await stackWithKey()]
    const freeze = (await app.call('POST', '/v1/freezes', { stack: stacks[side], reason: 'a sale' })).body
    const { id } = await app.submit(move(...stacks, { as: 'moved' }))
    await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('frozen')
    expect(await namesIn(stacks[1])).toEqual(['k'])
    expect((await app.store.lifecycle.held()).find((held) => held.id === id).move).toEqual({ to: stacks[1] })
    expect((await app.call('POST', `/v1/freezes/${freeze.id}/lift`)).status).toBe(200)
    expect([(await app.settled(id)).status, await namesIn(stacks[1])]).toEqual(['succeeded', ['k', 'moved']])
  })

  test('two moves in opposite directions do not wait for each other for ever', async () => {
    const [a, b] = [await stackWithKey(), await stackWithKey()]
    await Promise.all([app.succeed(move(a, b, { as: 'a' })), app.succeed(move(b, a, { as: 'b' }))])
    expect([await namesIn(a), await namesIn(b)]).toEqual([['b'], ['a']])
  })

  test("adopt takes over those of a template's objects that exist, with the permission to import", async () => {
    const stack = fresh()
    await kv.set(`${stack}/old`, 'by hand')
    const { ID } = await consul.put('/v1/acl/policy', { Name: stack, Rules: '' })
    const request = { stack, template: 'service' }
    expect((await app.fail(request)).message).toContain('send the request with --adopt')
    const refusal = await (await app.as('requester', 'requester')).refused({ ...request, adopt: true })
    expect([refusal.status, refusal.message]).toEqual([403, expect.stringContaining('"import"')])
    expect((await app.refused({ stack, resources: {}, adopt: true })).message).toContain('goes only with template')

    const record = JSON.parse((await cli('create', 'service', stack, '--adopt', '--json')).stdout)
    expect([record.error, ops(record)]).toEqual([null, ['create token', 'import keys', 'import policy']])
    const { resources } = await app.get(`/v1/stacks/${stack}`)
    const idOf = (name) => resources.find((one) => one.name === name).id
    expect([idOf('policy'), await kv.under(`${stack}/`)]).toEqual([ID, { old: 'wanted', new: idOf('token') }])
    expect((await app.succeed(request)).changes).toEqual([])
  })

  test('adopt never takes what another stack holds', async () => {
    const stack = fresh()
    await app.apply(fresh(), { k: keys({ [`${stack}/old`]: 'theirs' }) })
    expect((await app.fail({ stack, template: 'service', adopt: true })).code).toBe('claimed')
    expect(await kv.get(`${stack}/old`)).toBe('theirs')
  })
})

test('a move outlasts a worker that is killed at each of its steps', async () => {
  const [from, to] = [await stackWithKey(), await stackWithKey()]
  const before = await kv.entry(from)
  await app.stopWorker()
  app.configure({ limits: { lease: '1s' } })
  const { id } = await app.submit(move(from, to, { as: 'moved' }))
  for (const step of Object.keys(MOVE_STEPS)) {
    const { stderr } = await spawnCli(['worker'], { env: { ...app.env, ...haltingAt(step, 'SIGKILL') } }).ended
    expect(stderr).toContain(`halting at ${step}`)
    // The object has exactly one owner.
    expect((await claimsOf(from)) + (await claimsOf(to))).toBe(2)
  }
  await app.restartWorker()
  const record = await app.settled(id)
  expect([record.status, ops(record), await claimsOf(to)]).toEqual(['succeeded', ['update k'], 2])
  expect(await Promise.all([from, to].map((stack) => app.get(`/v1/stacks/${stack}`)))).toMatchObject([
    { revision: 2, resources: [] },
    { revision: 2, resources: [{ name: 'k' }, { name: 'moved' }] },
  ])
  await app.destroy(from)
  expect([(await app.check(to)).changes, await kv.entry(from)]).toEqual([[], before])
})
