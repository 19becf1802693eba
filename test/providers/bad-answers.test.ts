import { afterEach, beforeAll, describe, expect, test } from 'vitest'
import { Problems } from '../../core/input/problems.ts'
import { validate } from '../../core/input/validate.ts'
import { unique } from '../../core/util/json.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { getterOf } from '../../stacks/document/get.ts'
import { packageOf } from '../../stacks/provider/resource.ts'
import { Target } from '../../workers/providers/target.ts'
import { isWrite } from '../support/listeners.ts'
import { fresh, nomadToken } from '../support/servers.ts'
import { afterFile, startStackhand } from '../support/stackhand.ts'
import { SCHEDULER, setScene } from './bad-answers/scene.ts'

const { gateway, target, consul, cases } = await setScene()
const app = await startStackhand({ targets: { test: { ...target, watch: false } } })
afterEach(() => {
  gateway.meddle = undefined
})

const resources = Object.fromEntries(cases.map(({ name, declaration }) => [name, declaration]))
const outputs = Object.fromEntries(cases.map(({ name }) => [name, `\${${name}.id}`]))
const stack = fresh()
const APPLY = { stack, resources, outputs, drift: false }
let ids = {}

const caseOf = ({ url, body }) =>
  cases.find(({ label }) => (url + body).includes(label)) ??
  cases.find(({ name, type }) => url.includes(`/${type === SCHEDULER ? 'scheduler' : ids[name]}`))
const fetchAll = () => Promise.all(cases.map(({ name, fetch, full }) => fetch(ids[name], full)))

async function expectStored() {
  for (const [index, live] of (await fetchAll()).entries())
    expect(live, cases[index].type).toMatchObject(cases[index].stored)
}

async function expectGone() {
  for (const [index, live] of (await fetchAll()).entries()) {
    if (cases[index].type !== SCHEDULER) expect(live, cases[index].type).toBeUndefined()
  }
}

const MAINTENANCE = '{"status":"maintenance"}'
const fixed = (status, body?) => async () => ({ status, body })
/** The server's own status and headers, with another body. */
const garbled = (body) => async (_call, pass) => ({ ...(await pass()), status: 200, body })

const NOT_THE_SERVERS = {
  'an empty 200': fixed(200),
  'a 204': fixed(204),
  'a maintenance notice': fixed(200, MAINTENANCE),
  'a web page': fixed(200, '<html>Sign in</html>'),
  "a gateway's 404": fixed(404, '404 page not found'),
  null: fixed(200, 'null'),
  'an empty list': fixed(200, '[]'),
  'an empty object': fixed(200, '{}'),
  "the server's headers with no body": garbled(''),
  "the server's headers with a list of something else": garbled(`[${MAINTENANCE}]`),
}

describe('a read', () => {
  const blind = {}
  beforeAll(async () => {
    ids = (await app.succeed(APPLY)).outputs
    blind['x-consul-token'] = (await consul.put('/v1/acl/token', {})).SecretID
    blind['x-nomad-token'] = (await nomadToken('agent { policy = "read" }')).SecretID
    blind.authorization = 'Bearer nobody'
  })

  /** The servers themselves refuse, or leave out, what these tokens may not see. */
  const filtered = ({ headers }, pass) =>
    pass(Object.fromEntries(Object.entries(blind).filter(([name]) => headers[name])))

  const silence = () => new Promise(() => {})
  // Only silence gets a short time-out, since a real server may be slow.
  const [patient, hasty] = [undefined, 1000].map(
    (timeoutMs) => new Target('test', target, '.', { timeoutMs, connections: 100 }),
  )
  afterFile(() => Promise.all([patient.close(), hasty.close()]))
  const read = (source, given) =>
    source.read(validate(source.inputs, given, new Problems()), {
      api: (gateway.meddle === silence ? hasty : patient).connection(packageOf(source)).client,
      once: (_key, make) => make(),
    })
  const getAll = () =>
    cases.map(async ({ type, name, full, importId = (id) => id }) => {
      return read(getterOf(BUILT_IN.resource(type)), { id: await importId(ids[name], full) })
    })
  const ID = '0b1f7a52-6f0e-4c55-9d3a-7c1e2b9a4d10'
  const ARGUMENTS = {
    ...{ name: 'a', jobId: 'a', pluginId: 'a', pathPrefix: 'a/', id: ID, accessorId: ID, uuid: ID },
    ...{ hcl: 'job "a" {}', keys: [{ name: 'a', path: 'a' }] },
  }
  const sources = BUILT_IN.dataSources.filter((source) => target[packageOf(source)])
  const invokeAll = () =>
    sources.map((source) =>
      read(source, Object.fromEntries(Object.entries(ARGUMENTS).filter(([field]) => field in source.inputs.shape))),
    )

  /** The types whose read does not fail with one of these codes. */
  async function exceptions(codes, kinds, reads) {
    const results = await Promise.allSettled(reads)
    return results.flatMap(({ reason }, at) => (codes.includes(reason?.code) ? [] : `${kinds[at].type}: ${reason}`))
  }

  test('of every type works through the gateway', async () => {
    expect(await Promise.all(getAll())).toHaveLength(BUILT_IN.resources.length)
  })

  test.each([...Object.entries(NOT_THE_SERVERS), ['nothing, ever', silence]])(
    'of every type and data source finds the target unreachable when it gets %s',
    async (_, answer) => {
      gateway.meddle = answer
      expect(await exceptions(['target_unreachable'], [...cases, ...sources], [...getAll(), ...invokeAll()])).toEqual(
        [],
      )
    },
  )

  test('of every type does not believe a 404 that a gateway gives for its object alone', async () => {
    gateway.meddle = async (call, pass) => (caseOf(call) ? { status: 404, body: '{"status":404}' } : pass())
    expect(await exceptions(['target_unreachable'], cases, getAll())).toEqual([])
  })

  test('of every type is refused when the token may not see the object', async () => {
    gateway.meddle = filtered
    expect(await exceptions(['target_refused'], cases, getAll())).toEqual([])
  })

  test('with a bad answer about one object fails each action, and changes nothing', async () => {
    const [state, writes] = [app.state(stack), []]
    const requests = [{ ...APPLY, action: 'plan' }, APPLY, { stack, action: 'check' }, { stack, action: 'destroy' }]
    const answers = [...Object.values(NOT_THE_SERVERS), filtered]
    let turn = 0
    for (const one of cases) {
      for (const request of requests) {
        const answer = answers[turn++ % answers.length]
        gateway.meddle = (call, pass) => {
          if (isWrite(call)) writes.push(call.url)
          return caseOf(call) === one ? answer(call, pass) : pass()
        }
        const code = answer === filtered ? 'target_refused' : 'target_unreachable'
        const why = `${request.action ?? 'apply'} of ${one.type}`
        expect(await app.run(request), why).toMatchObject({ changes: [], error: { code, resource: one.name } })
      }
    }
    expect([writes, app.state(stack) === state]).toEqual([[], true])
    gateway.meddle = undefined
    await expectStored()
    await app.destroy(stack)
    await expectGone()
  })
})

describe('a write', () => {
  const PICKS_AN_ID = /^\/v1\/(acl\/(token|policy|role|binding-rule)|query)(\?|$)/
  const after = (answer) => (_call, pass) => pass().then(() => answer)
  const LOST = [{ status: 500, body: 'leadership lost while committing log' }, { status: 524 }, null]

  /**
   * Sends a request until it succeeds, while the first write of each type gets a bad answer. Those are given together,
   * since a run starts no more steps after a failure.
   */
  async function despite(answerFor, request, expected) {
    const [spoilt, creates] = [new Set(), []]
    let [together, timer] = [Promise.withResolvers(), undefined]
    function answerAll() {
      together.resolve()
      together = Promise.withResolvers()
    }
    gateway.meddle = async (call, pass) => {
      const counted = () => {
        if (isWrite(call) && PICKS_AN_ID.test(call.url)) creates.push(call.url + call.body)
        return pass()
      }
      const one = isWrite(call) && caseOf(call)
      if (!one || spoilt.has(one)) return counted()
      spoilt.add(one)
      const { promise } = together
      clearTimeout(timer)
      timer = setTimeout(answerAll, spoilt.size === expected.length ? 0 : 250)
      const answer = await answerFor(one, cases.indexOf(one))(call, counted)
      return promise.then(() => answer)
    }
    let record = await app.run(request)
    for (let left = cases.length; left > 0 && record.error; left--) {
      expect(record.error).toMatchObject({ code: expect.stringMatching(/^(target_unreachable|verification_failed)$/) })
      record = await app.run(request)
    }
    expect(record.error).toBeNull()
    expect(expected.filter((one) => !spoilt.has(one)).map(({ type }) => type)).toEqual([])
    expect(creates).toEqual(unique(creates))
    return record
  }

  test.each([
    // Control Plane's own answer to a write is empty too.
    [
      'that is swallowed',
      ({ type }, at) =>
        type.startsWith('cpln') ? fixed(200, MAINTENANCE) : [fixed(200), fixed(204), fixed(200, MAINTENANCE)][at % 3],
    ],
    ['whose answer is lost', (_, at) => after(LOST[at % LOST.length])],
    ['that is made, and then answered with a bare 500', () => after({ status: 500, body: 'Internal Server Error' })],
  ])('%s is made exactly once in the end, to create, update and delete every type', async (_, answerFor) => {
    // The scheduler's settings are never made or deleted.
    const made = cases.filter(({ type }) => type !== SCHEDULER)
    ids = (await despite(answerFor, APPLY, made)).outputs
    await expectStored()

    await Promise.all(cases.map(({ name, tamper, full }) => tamper(ids[name], full)))
    const tampered = await fetchAll()
    ids = (await despite(answerFor, APPLY, cases)).outputs
    for (const [index, live] of (await fetchAll()).entries())
      expect(live, cases[index].type).not.toEqual(tampered[index])
    await expectStored()
    expect((await app.check(stack)).changes).toEqual([])

    await despite(answerFor, { stack, action: 'destroy' }, made)
    await expectGone()
  })
})
