import { createHmac } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { faultInExpression } from '../../core/model/hook-mapping.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'

const example = parse(readFileSync('examples/hooks/stackhand.yaml', 'utf8'))
const secret = 'a-token-of-some-length'
const plain = { scheme: 'bearer', secret, role: 'operator', request: 'payload' }
const app = await startStackhand({
  targets: { test: target(), prod: target({ approval: 'always' }) },
  templates: {
    service: keysTemplate({ replicas: { type: 'integer' }, password: { type: 'text', secret: true, default: 'x' } }),
  },
  roles: { scaler: example.roles.scaler, previewer: { permissions: ['destroy'], stacks: ['shop.mr-*'] } },
  hooks: {
    alertmanager: { ...example.hooks.alertmanager, secret },
    plain,
    each: { ...plain, each: 'payload', request: 'item' },
    keyed: { ...plain, each: 'payload', request: 'item', key: 'item.stack' },
    narrow: { ...plain, role: 'previewer' },
    signed: { ...plain, scheme: 'hmac', hmac: { header: 'X-Signature' } },
    timed: { ...plain, scheme: 'hmac', hmac: { header: 'X-Signature', timestampHeader: 'X-Time' } },
    peek: { ...plain, role: 'scaler', request: '{ "stack": payload.stack, "reason": current[payload.name] }' },
    more: {
      ...plain,
      request: `cel.bind(now, current.replicas, now < 9
        ? { "stack": payload.stack, "set": { "replicas": now + 1 } }
        : { "stack": payload.stack, "action": "destroy" })`,
    },
  },
})

async function post(hook, payload, { time = undefined, ...more } = {}) {
  const body = JSON.stringify(payload)
  const signature = createHmac('sha256', secret).update(time ? `${time}.${body}` : body)
  const headers = { authorization: `Bearer ${secret}`, 'x-signature': signature.digest('hex'), 'x-time': time, ...more }
  const response = await fetch(`${app.url}/hooks/${hook}`, { method: 'POST', body, headers })
  const { results = [], error } = await response.json()
  return { status: response.status, error, results, ...results.find(({ request }) => request), first: results[0] }
}

const create = (stack, replicas, more = {}) => ({
  stack,
  target: 'test',
  template: 'service',
  parameters: { replicas, ...more },
})
async function service(replicas, more?) {
  const stack = `shop.${fresh()}`
  await app.succeed(create(stack, replicas, more))
  return stack
}
const replicasOf = async (stack) => Number(await kv.get(`${stack}/replicas`))

test('a hook can give its request a window, but not one in the past', async () => {
  const stack = await service(1)
  const { request } = await post('plain', { stack, set: { replicas: 2 }, notBefore: '2999-01-01T22:00:00Z' })
  await expect.poll(async () => (await app.record(request)).waiting?.reason).toBe('scheduled')
  const { error } = await post('plain', { stack, set: { replicas: 3 }, notAfter: '2020-01-01T22:00:00Z' })
  expect([error.message, await replicasOf(stack)]).toEqual([expect.stringContaining('is in the past'), 1])
})

describe('a body that comes again', () => {
  const plan = (stack, replicas) => ({ ...create(stack, replicas), action: 'plan' })
  async function outcomes(hook, bodies, headers = (_index) => ({})) {
    const all = []
    for (const [index, body] of bodies.entries()) all.push((await post(hook, body, headers(index))).first.outcome)
    return all.join(' ')
  }

  test("is a duplicate only of the hook's latest request for its stack, and only for minutes", async () => {
    const stack = await service(1)
    const [a, b] = [2, 3].map((replicas) => ({ stack, set: { replicas } }))
    const [elsewhere, faulty] = [plan(fresh(), 1), { stack, ttl: 'never' }]
    expect(await outcomes('plain', [a, a, b, a, elsewhere, faulty, a])).toBe(
      'accepted duplicate accepted accepted accepted refused duplicate',
    )
    await app.settled((await post('plain', a)).request)
    expect(await replicasOf(stack)).toBe(2)

    const { redis } = app.store.db
    for (const key of await redis.keys(KEYS.seen('*'))) {
      expect(await redis.pttl(key)).toBeLessThanOrEqual(600_000)
      await redis.del(key)
    }
    expect(await outcomes('plain', [a])).toBe('accepted')
  })

  test('makes one request when its copies come at once, and none again for several items on one stack', async () => {
    const body = [1, 2].map(plan.bind(null, fresh()))
    const answers = await Promise.all([1, 2, 3].map(() => post('each', body)))
    expect(new Set(answers.flatMap(({ results }) => results.map(({ request }) => request))).size).toBe(2)
  })

  test("stays a duplicate under a sender's ID, whose request ends the repeats of a body", async () => {
    const [a, b] = [1, 2].map(plan.bind(null, fresh()))
    const ids = (index) => (index % 2 === 1 ? { 'idempotency-key': b.stack } : {})
    expect(await outcomes('plain', [a, b, a, b], ids)).toBe('accepted accepted accepted duplicate')
  })

  test('is dropped, with the reason, where it may be a replay', async () => {
    const [a, b] = [1, 2].map(plan.bind(null, fresh()))
    expect(await outcomes('signed', [a, b])).toBe('accepted accepted')
    expect(await post('signed', a)).toMatchObject({ outcome: 'duplicate', reason: expect.stringMatching(/^dropped/) })

    const now = Math.floor(Date.now() / 1000)
    const times = (index) => ({ time: now - [9, 8, 9, 7][index] })
    expect(await outcomes('timed', [a, b, a, a], times)).toBe('accepted accepted duplicate accepted')
  })
})

describe('current', () => {
  const alert = (stack, status, alertname = 'HighLoad') => ({
    status,
    labels: { alertname, stack },
    startsAt: '',
    fingerprint: stack,
  })
  const send = (stack, status) => post('alertmanager', { alerts: [alert(stack, status)] })

  test('keeps the example from scaling down a service that someone has scaled up', async () => {
    const stack = await service(4)
    expect((await app.settled((await send(stack, 'firing')).request)).status).toBe('succeeded')
    expect([(await send(stack, 'resolved')).first.outcome, await replicasOf(stack)]).toEqual(['ignored', 4])
  })

  test('is what the stack has when the request runs, whatever was ahead of it', async () => {
    const [raised, brief, chosen, counted, full] = await Promise.all([1, 1, 3, 1, 8].map((count) => service(count)))
    await app.stopWorker()
    await app.submit({ stack: raised, set: { replicas: 6 } })
    await app.submit({ stack: chosen, set: { replicas: 5 } })
    const answers = [
      await send(raised, 'firing'),
      await send(brief, 'firing'),
      await send(brief, 'resolved'),
      await send(chosen, 'resolved'),
    ]
    for (const stack of [counted, full]) for (const n of [1, 2]) answers.push(await post('more', { stack, n }))
    await app.restartWorker()
    const records = await Promise.all(answers.map(({ request }) => app.settled(request)))
    expect(await Promise.all([raised, brief, chosen, counted, full].map(replicasOf))).toEqual([6, 1, 5, 3, 9])
    expect(records.flatMap(({ error }) => error?.code ?? [])).toEqual(['cancelled', 'stale_revision'])
  })

  test('goes with a payload whose numbers are too long for a double', async () => {
    const stack = await service(1)
    const [body, headers] = [
      `{ "stack": "${stack}", "id": 7594312703947911233 }`,
      { authorization: `Bearer ${secret}` },
    ]
    const { results } = await (await fetch(`${app.url}/hooks/more`, { method: 'POST', body, headers })).json()
    expect([(await app.settled(results[0].request)).status, await replicasOf(stack)]).toEqual(['succeeded', 2])
  })

  test('holds no secret, nothing computed, and nothing of a stack that the role does not reach', async () => {
    const variables = {
      price: '$$5',
      password: { 'fn::secret': 'hunter2' },
      url: 'db://${password}',
      nested: { inner: [{ 'FN::Secret': 'hunter2' }] },
    }
    const [document, foreign] = [`shop.${fresh()}`, fresh('bank')]
    await app.apply(document, { keys: prefix(`${document}/`, { a: '${price}' }) }, { variables, target: 'test' })
    await app.succeed(create(foreign, 1))
    const seen = async (stack) =>
      (await post('peek', { stack, name: 'password' })).error.message.split('"current" has ')[1]
    expect([await seen(document), await seen(await service(1, { password: 'hunter2' }))]).toEqual(['price', 'replicas'])
    expect(await seen(foreign)).toMatch(/^nothing/)
  })

  test.each([
    ['request', '{ "stack": current.next }', 'name its stack without'],
    ['request', 'current.a ? { "stack": "a" } : { "stack": "b" }', 'name its stack without'],
    ['key', 'current.replicas', 'cannot use "current"'],
    ['each', 'current.list', 'cannot use "current"'],
  ])('is refused in %s: %s', (field, text, cause) => expect(faultInExpression(field, text)).toContain(cause))

  test('is given on the command line', async () => {
    const file = join(app.folder, 'alert.json')
    writeFileSync(
      file,
      JSON.stringify({ alerts: ['firing', 'resolved'].map((status) => alert(`shop.${status}`, status)) }),
    )
    const { stdout } = await app.cli(['hooks', 'test', 'alertmanager', file, '--current', 'replicas=4', '--json'])
    expect(JSON.parse(stdout).results).toMatchObject([{ request: { set: { replicas: 4 } } }, { outcome: 'ignored' }])
  })

  test('the limit counts the requests that a delivery makes, not its items', async () => {
    const stack = await service(1)
    const others = Array.from({ length: 300 }, (_, index) => alert(`shop.other-${index}`, 'firing', 'SlowDisk'))
    const answer = await post('alertmanager', { alerts: [...others, alert(stack, 'firing')] })
    await app.settled(answer.request)
    expect([answer.status, await replicasOf(stack)]).toEqual([202, 3])
    expect((await app.get('/v1/hooks/deliveries?source=alertmanager&limit=200')).items.length).toBeLessThan(20)

    const many = others.slice(0, 101).map(({ labels }) => alert(labels.stack, 'firing'))
    expect((await post('alertmanager', { alerts: many })).error.message).toContain('would make 101 requests')

    const { results } = await post('keyed', Array(101).fill({ stack, action: 'check' }))
    expect([results.length, new Set(results.map(({ request }) => request)).size]).toEqual([101, 1])
  })
})

describe('to destroy what is gone', () => {
  test('is a success, though not outside the role or for another action', async () => {
    const stack = fresh()
    for (const action of ['destroy', 'release']) {
      expect(await post('plain', { stack, action })).toMatchObject({ status: 200, first: { outcome: 'ignored' } })
    }
    expect((await post('narrow', { stack, action: 'destroy' })).status).toBe(404)
    expect((await post('plain', { stack, set: { replicas: 1 } })).status).toBe(404)
  })

  test('is a success for any number of stacks, and beside an item that is refused', async () => {
    const gone = Array.from({ length: 101 }, () => ({ stack: fresh(), action: 'destroy' }))
    const { status, results } = await post('each', [...gone, { stack: fresh(), set: { replicas: 1 } }])
    expect([status, ...results.slice(-2).map(({ outcome }) => outcome)]).toEqual([200, 'ignored', 'refused'])
  })

  test('is a success behind another destroy', async () => {
    const stack = await service(1)
    const { results } = await post(
      'each',
      [1, 2].map(() => ({ stack, action: 'destroy' })),
    )
    expect(results.map(({ outcome }) => outcome)).not.toContain('refused')
    for (const { request } of results.filter((one) => one.request))
      expect((await app.settled(request)).error).toBeNull()
  })

  test('withdraws the request that would still have made it', async () => {
    const stack = fresh()
    const { request } = await post('plain', { ...create(stack, 1), target: 'prod' })
    expect((await app.settled(request)).status).toBe('awaiting_approval')
    expect((await post('plain', { stack, action: 'destroy' })).status).toBeLessThan(300)
    await expect.poll(async () => (await app.record(request)).status).toMatch(/cancelled|expired/)
  })
})
