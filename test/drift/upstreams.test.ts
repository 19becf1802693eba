import { describe, expect, test } from 'vitest'
import { advance, firstState } from '../../core/model/drift-state.ts'
import { keys, ops } from '../support/documents.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { QUIET, startStackhand, target } from '../support/stackhand.ts'

// Without events, only a request or an upstream's change leads to a check.
const app = await startStackhand({
  targets: { plain: target(QUIET), careful: target({ ...QUIET, approval: 'destructive' }) },
  policy: [{ name: 'admins', when: "stack.startsWith('admin') && !('admin' in requester.roles)", deny: 'admins only' }],
  roles: {
    narrow: {
      stacks: ['*'],
      types: ['*'],
      permissions: ['read', 'apply', 'resources', 'data'],
      consulPrefixes: ['open-'],
    },
  },
})
const lead = await app.as('lead', 'approver')

const reference = (name) => ({ type: 'pulumi:pulumi:StackReference', properties: { name } })
const publish = (stack, outputs) => app.apply(stack, {}, { target: 'plain', outputs })
const driftOf = (stack) => app.get(`/v1/stacks/${stack}/drift`)
const becomes = (stack, status) => expect.poll(async () => (await driftOf(stack)).status).toBe(status)
const repair = async (stack) => (await app.call('POST', `/v1/stacks/${stack}/repair`, {}, { prefer: 'wait=170' })).body
const unasked = async (stack) => (await app.get(`/v1/requests?stack=${stack}&requester=(drift)`)).items

async function pair(more = {}, reader = fresh()) {
  const upstream = fresh()
  await publish(upstream, { host: 'one', spare: 'x' })
  const resources = {
    up: reference(upstream),
    k: keys({ [`${reader}/host`]: '${up.outputs.host}', [`${reader}/own`]: '1' }),
  }
  await app.apply(reader, resources, { target: 'plain', ...more })
  return [upstream, reader]
}

describe.concurrent('a data source', () => {
  test('is read again for a token that a repair has made anew, and the new result is kept', async () => {
    const s = fresh()
    const variables = { it: { 'fn::consul:getAclTokenSecretId': { accessorId: '${token.id}' } } }
    const resources = {
      token: { type: 'consul:AclToken', properties: { description: s } },
      k: keys({ [s]: '${it.secretId}' }),
    }
    await app.apply(s, resources, { target: 'plain', variables })
    const id = async () => (await app.get(`/v1/stacks/${s}`)).resources.find(({ name }) => name === 'token').id
    await consul.delete(`/v1/acl/token/${await id()}`)
    expect(ops(await app.check(s))).toEqual(['create token', 'update k'])
    expect(await repair(s)).toMatchObject({ status: 'succeeded', revision: 1 })
    expect(await kv.get(s)).toBe((await consul.get(`/v1/acl/token/${await id()}`)).SecretID)
    expect((await app.check(s)).changes).toEqual([])
    expect((await app.apply(s, resources, { variables })).revision).toBe(1)
  })

  test('is read again for a token that has come back under the same ID', async () => {
    const [s, accessorId] = [fresh(), crypto.randomUUID()]
    const variables = { it: { 'fn::consul:getAclTokenSecretId': { accessorId: '${token.accessorId}' } } }
    const token = { type: 'consul:AclToken', properties: { accessorId } }
    await app.apply(s, { token, k: keys({ [s]: '${it.secretId}' }) }, { target: 'plain', variables })
    await consul.delete(`/v1/acl/token/${accessorId}`)
    await repair(s)
    const { SecretID } = await consul.get(`/v1/acl/token/${accessorId}`)
    expect([await kv.get(s), (await app.check(s)).changes]).toEqual([SecretID, []])
  })

  test('is read again for a role whose policy a repair has made anew', async () => {
    const s = fresh()
    const variables = { it: { 'fn::consul:getAclRole': { name: '${role.name}' } } }
    const resources = {
      policy: { type: 'consul:AclPolicy', properties: { name: s, rules: '' } },
      role: { type: 'consul:AclRole', properties: { name: s, policies: ['${policy.name}'] } },
      k: keys({ [s]: '${it.policies[0].id}' }),
    }
    await app.apply(s, resources, { target: 'plain', variables })
    await consul.delete(`/v1/acl/policy/${await kv.get(s)}`)
    await repair(s)
    const { ID } = await consul.get(`/v1/acl/policy/name/${s}`)
    expect([await kv.get(s), (await app.check(s)).changes]).toEqual([ID, []])
  })

  test('is read again for an object that has come back under the same name, and no other is', async () => {
    const s = fresh()
    await kv.set(`${s}-source`, 'first')
    const variables = {
      found: { 'fn::consul:getAclPolicy': { name: '${policy.name}' } },
      other: { 'fn::consul:getKeys': { keys: [{ name: 'it', path: `${s}-source` }] } },
    }
    const policy = { type: 'consul:AclPolicy', properties: { name: s, rules: '' } }
    await app.apply(s, { policy, k: keys({ [s]: '${found.id} ${other.var.it}' }) }, { target: 'plain', variables })
    const id = async () => (await consul.get('/v1/acl/policies')).find(({ Name }) => Name === s).ID
    await Promise.all([consul.delete(`/v1/acl/policy/${await id()}`), kv.set(`${s}-source`, 'second')])
    await repair(s)
    expect([await kv.get(s), (await app.check(s)).changes]).toEqual([`${await id()} first`, []])
  })
})

describe("when an upstream's output changes", () => {
  test('its readers are drifted at once, and a repair on request takes the value with a revision', async () => {
    const [upstream, reader] = await pair()
    await publish(upstream, { host: 'one', spare: 'unused' })
    expect((await app.check(reader)).changes).toEqual([])
    await publish(upstream, { host: 'two' })
    await becomes(reader, 'drifted')
    const changes = [{ name: 'k', diff: [{ from: 'one', to: 'two' }] }]
    expect(await driftOf(reader)).toMatchObject({ cause: `the outputs of "${upstream}" (host) have changed`, changes })
    expect(await app.check(reader)).toMatchObject({ changes, notes: [expect.stringContaining(upstream)] })
    expect(await app.get(`/v1/stacks/${reader}/drift/patch`)).toMatchObject({ patch: [], manual: [] })
    expect(await repair(reader)).toMatchObject({ status: 'succeeded', revision: 2 })
    expect([await kv.get(`${reader}/host`), (await app.check(reader)).changes]).toEqual(['two', []])
  })

  test('`remediate` undoes an edit with the old value, and the stack stays drifted', async () => {
    const [upstream, reader] = await pair({ drift: { remediate: true } })
    await publish(upstream, { host: 'two' })
    await becomes(reader, 'drifted')
    expect(await unasked(reader)).toEqual([])
    await kv.set(`${reader}/own`, 'by hand')
    await app.check(reader)
    expect(await app.settled((await unasked(reader))[0].id)).toMatchObject({ status: 'succeeded', revision: 1 })
    await expect.poll(async () => (await driftOf(reader)).changes[0].diff.length).toBe(1)
    expect([await kv.under(`${reader}/`), (await unasked(reader)).length]).toEqual([{ host: 'one', own: '1' }, 1])
    const { items } = await app.get(`/v1/stacks/${reader}/drift/history`)
    expect(items.filter(({ status }) => status === 'in_sync').length).toBe(1)
  })

  test('`follow` takes each value, as the author, and through a stack that only passes it on', async () => {
    const [first, middle] = [fresh(), fresh('admin')]
    const following = { target: 'plain', drift: { follow: true } }
    await publish(first, { host: 'one' })
    const passing = { variables: { all: '${up.outputs}' }, outputs: { host: '${all.host}' } }
    await app.apply(middle, { up: reference(first) }, { ...following, ...passing })
    const last = fresh()
    await app.apply(last, { up: reference(middle), k: keys({ [last]: '${up.outputs.host}' }) }, following)
    for (const host of ['two', 'three']) {
      await publish(first, { host })
      await expect.poll(() => kv.get(last)).toBe(host)
    }
    await becomes(last, 'in_sync')
    const { items } = await app.get(`/v1/stacks/${middle}/revisions`)
    expect(items.map(({ author }) => author)).toEqual(['(drift)', '(drift)', 'admin'])
  })

  test('following waits for full approval, and is not asked for again once it is rejected', async () => {
    const [upstream, reader] = await pair({ target: 'careful', drift: { follow: true, remediate: false } })
    await kv.set(`${reader}/own`, 'hotfix')
    const asked = async (host, count) => {
      await publish(upstream, { host })
      await expect.poll(async () => (await unasked(reader)).length).toBe(count)
      return app.settled((await unasked(reader))[0].id)
    }
    const first = await asked('two', 1)
    expect(first.status).toBe('awaiting_approval')
    await lead.call('POST', `/v1/requests/${first.id}/reject`, {})
    await app.check(reader)
    expect([(await unasked(reader)).length, await kv.get(`${reader}/host`)]).toEqual([1, 'one'])
    expect((await lead.approve(await asked('three', 2))).body).toMatchObject({ status: 'succeeded', revision: 2 })
    expect(await kv.get(`${reader}/host`)).toBe('three')
  })

  test("a check shows no secret, and nothing that the reader's author may not read", async () => {
    const [upstream, reader, passing, closed] = [fresh(), fresh('open'), fresh(), fresh('closed')]
    await kv.set(closed, 'hush-closed')
    await publish(upstream, { path: `${reader}-source`, password: { 'fn::secret': 'hush-1' } })
    const variables = {
      read: { 'fn::consul:getKeys': { keys: [{ name: 'it', path: '${up.outputs.path}', default: '-' }] } },
    }
    const narrow = await app.as(reader, 'narrow')
    await narrow.apply(
      reader,
      { up: reference(upstream), k: keys({ [reader]: '${read.var.it}' }) },
      { target: 'plain', variables },
    )
    await app.apply(
      passing,
      { up: reference(upstream) },
      { target: 'plain', outputs: { it: '${up.outputs.password}' } },
    )
    await publish(upstream, { path: closed, password: { 'fn::secret': 'hush-2' } })
    for (const stack of [reader, passing]) await becomes(stack, 'drifted')
    const found = await Promise.all([reader, passing].map(driftOf))
    expect(found[0].cause).toContain('cannot be taken')
    expect(found[1].changes).toMatchObject([
      { name: 'up', diff: [{ path: 'outputs.password', from: '[secret]', to: '[secret]' }] },
    ])
    expect(JSON.stringify(found)).not.toContain('hush')
  })
})

describe.concurrent('an upstream', () => {
  test('names its readers in its plan, and keeps each output that one uses', async () => {
    const [upstream, reader] = [fresh(), fresh()]
    await publish(upstream, { first: 1 })
    await publish(upstream, { db: { host: 'h', port: 1 }, spare: 'x' })
    await app.apply(reader, { up: reference(upstream) }, { target: 'plain', outputs: { it: '${up.outputs.db.host}' } })
    const { notes } = await app.plan(upstream, {}, { outputs: { db: { host: 'other' } } })
    expect(notes).toEqual([
      `its outputs are read by ${reader}`,
      'the output "db" changes from {"host":"h","port":1} to {"host":"other"}',
      'the output "spare" changes from "x" to nothing',
    ])
    const resources = { k: keys({ [upstream]: '1' }) }
    for (const request of [
      { action: 'plan', resources },
      { resources, outputs: { db: { port: 1 } } },
      { action: 'rollback' },
    ]) {
      const message = expect.stringMatching(new RegExp(`db\\.host.*${reader}`))
      expect(await app.fail({ stack: upstream, ...request })).toMatchObject({ code: 'in_use', message })
    }
    expect(await kv.get(upstream)).toBeUndefined()
    await app.apply(reader, { up: reference(upstream) })
    await publish(upstream, {})
  })

  test('may not read a stack that reads it', async () => {
    const [a, b, c] = [fresh(), fresh(), fresh()]
    await publish(a, {})
    await app.apply(b, { up: reference(a) }, { target: 'plain' })
    await app.apply(c, { up: reference(b), too: reference(a) }, { target: 'plain' })
    for (const action of ['plan', 'apply']) {
      const error = await app.fail({ stack: a, action, resources: { up: reference(c) } })
      expect(error).toMatchObject({ code: 'invalid_document', message: expect.stringContaining('cycle') })
    }
    expect((await app.get(`/v1/stacks/${a}`)).reads).toEqual([])
  })
})

test('following stops after three failures with the same values, and goes on with new ones', () => {
  let state = firstState('id')
  const outcomes = [...'abcdddde'].map((digest, now) => {
    const finding = {
      kind: 'checked',
      changes: [{ op: 'update', name: 'k', diff: [] }],
      upstream: { cause: '', digest, edits: [] },
    }
    const result = advance(state, finding, {
      now,
      unknownAfterMs: 0,
      repairs: { follow: true, periodMs: 0, last: 'failed' },
    })
    state = result.state
    return result.sendsRepair
  })
  expect(outcomes).toEqual([true, true, true, true, true, true, false, true])
})
