import { exportJWK, generateKeyPair, SignJWT } from 'jose'
import { describe, expect, test } from 'vitest'
import { job, jobFile, keys, namespace, prefix, token } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { rollOut } from '../support/rollouts.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { apiClient, startStackhand } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'

const [signer, forger] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')])
const jwk = await exportJWK(signer.publicKey)
const issuer = await listen(({ url }, _body, response) => {
  response.end(JSON.stringify(url === '/keys' ? { keys: [jwk] } : { jwks_uri: `${issuer}/keys` }))
})
const [red, blue] = [fresh('red'), fresh('blue')]
const writing = ['read', 'plan', 'apply', 'destroy', 'resources']
const own = { stacks: ['{team}.*'], nomadNamespaces: ['{team}'], consulPrefixes: ['{team}/'] }
const app = await startStackhand({
  templates: { note: keysTemplate({ text: { type: 'text', default: 'hello' } }) },
  secrets: { granted: 'the granted value', other: 'another value' },
  roles: {
    builder: {
      permissions: writing,
      ...own,
      types: ['consul:Key*', 'nomad:Job', 'nomad:Namespace'],
      secrets: ['granted'],
    },
    reader: { permissions: ['data'], ...own, types: ['*'] },
    deployer: { permissions: ['set'], stacks: ['*'], set: ['text'] },
    limited: {
      permissions: ['read', 'apply', 'destroy'],
      stacks: ['*'],
      own: true,
      templates: ['note'],
      maxStacks: 2,
      maxTtl: '1h',
    },
    auditor: { permissions: ['audit'], stacks: [`${red}.*`] },
  },
  people: {
    both: { roles: ['builder'], groups: [red, blue] },
    looking: { roles: ['builder', 'reader'], groups: [red] },
    oncall: { roles: ['operator', 'approver'], email: 'oncall@example.test', github: 12345 },
  },
  oidc: [
    {
      issuer,
      audience: 'stackhand',
      principals: [
        { name: 'pipeline', claims: { repository_id: '42', ref: 'refs/heads/release-*' }, roles: ['deployer'] },
      ],
      people: { claim: 'email', is: 'email', groupsClaim: 'groups' },
    },
  ],
})

test('every route lets in just the built-in roles that it should', async () => {
  const s = fresh()
  const mine = await app.as('walking-requester', 'requester')
  const { id } = await mine.succeed({ stack: s, template: 'note' })
  const rollout = await rollOut(mine, { stacks: s, upgrade: true, action: 'plan' })
  const everyone = 'admin operator approver requester viewer'
  const allowed = {
    submitRequest: 'admin operator requester',
    approveRequest: 'admin approver',
    rejectRequest: 'admin approver',
    promoteCanaries: 'admin operator requester',
    cancelRequest: 'admin operator requester',
    submitRollout: 'admin operator requester',
    approveRollout: 'admin approver',
    rejectRollout: 'admin approver',
    cancelRollout: 'admin operator requester',
    redeliverRolloutCallback: 'admin operator requester',
    getRollout: everyone,
    listRollouts: everyone,
    repairStack: 'admin operator requester',
    snoozeStack: 'admin operator requester',
    redeliverCallback: 'admin operator requester',
    retryRequest: 'requester',
    getStackChoices: everyone,
    checkTemplateValues: everyone,
    freeze: 'admin operator',
    liftFreeze: 'admin operator',
    getMetrics: 'admin operator approver viewer',
    getTemplate: everyone,
    getDocument: everyone,
    listProviders: everyone,
    getOverview: everyone,
    getChoices: everyone,
    compareRevisions: everyone,
    listHookDeliveries: 'admin',
    ...Object.fromEntries(
      ['listTokens', 'createToken', 'revokeTokens', 'listSessions', 'endSessions', 'listRoles', 'listAudit'].map(
        (name) => [name, 'admin'],
      ),
    ),
    ...Object.fromEntries(
      'listRequests getRequest followRequest listStacks getStack getOutputs listRevisions listTemplates listFreezes whoAmI listDrift getDrift listDriftHistory getDriftPatch'
        .split(' ')
        .map((name) => [name, everyone]),
    ),
  }
  const callers = { none: await app.as('nobody'), anonymous: apiClient(app.url) }
  for (const role of everyone.split(' '))
    callers[role] = role === 'requester' ? mine : await app.as(`walking-${role}`, role)
  const bodies = { submitRequest: { stack: s, action: 'plan', template: 'note' }, approveRequest: { plan: 'x' } }

  const walked = {}
  for (const [path, methods] of Object.entries((await app.get('/openapi.json')).paths)) {
    for (const [method, { operationId, security }] of Object.entries(methods)) {
      const url = path.replace('{id}', path.startsWith('/v1/rollouts') ? rollout.id : id).replace('{name}', s)
      const statuses = {}
      for (const [role, { call }] of Object.entries(callers)) {
        statuses[role] = (
          await call(method.toUpperCase(), url, method === 'post' ? (bodies[operationId] ?? {}) : undefined)
        ).status
      }
      expect(Math.max(...Object.values(statuses)), path).toBeLessThan(500)
      if (security) continue
      expect([statuses.anonymous, statuses.none], path).toEqual([401, 403])
      walked[operationId] = everyone
        .split(' ')
        .filter((role) => statuses[role] !== 403)
        .join(' ')
    }
  }
  expect(walked).toEqual(allowed)
})

describe.concurrent('a role', () => {
  test("covers only its types, namespaces and prefixes, and never mixes two teams'", async () => {
    const both = await app.as('both')
    const stack = `${red}.a`
    await both.apply(stack, { n: namespace({ name: red }), k: keys({ [`${red}/a`]: '1' }) })
    const outside = [token(), namespace({ name: blue }), keys({ [`${blue}/a`]: '1' }), prefix(red, {})]
    for (const it of outside) expect((await both.refused({ stack, resources: { it } })).status).toBe(403)
    expect((await both.refused({ stack: 'other', resources: {} })).status).toBe(403)
    expect(
      (await both.refused({ stack, resources: { k: keys({ [`${red}/a`]: '1' }, { import: 'x' }) } })).message,
    ).toContain('"import"')

    // Only a worker can know these two.
    const inJobFile = { j: job(jobFile('x', { top: `namespace = "${blue}"` })) }
    expect(await both.fail({ stack: `${red}.b`, resources: inJobFile })).toMatchObject({
      code: 'forbidden',
      message: expect.stringContaining(blue),
    })
    const later = {
      k: { type: 'consul:Keys', properties: { keys: [{ path: `${red}/b`, name: 'to', value: `${blue}/a` }] } },
      next: keys({ '${k.var.to}': '1' }),
    }
    expect((await both.fail({ stack: `${red}.c`, resources: later })).code).toBe('forbidden')
    expect(await kv.get(`${blue}/a`)).toBeUndefined()
  })

  test('reads only with the permission for data, and only within its reach', async () => {
    const [both, looking] = [await app.as('both'), await app.as('looking')]
    const reads = (path) => [
      { outputs: { v: { 'fn::consul:getKeys': { keys: [{ name: 'v', path }] } } }, resources: {} },
      { resources: { k: { type: 'consul:Keys', properties: { keys: [{ name: 'v', path }] } } } },
      { resources: { k: { type: 'consul:Keys', get: { id: path } } } },
    ]
    for (const path of [`${red}/r`, `${blue}/r`]) await kv.set(path, 'there')
    const plan = (body) => ({ stack: `${red}.d`, action: 'plan', ...body })
    for (const body of reads(`${red}/r`)) {
      expect((await both.refused(plan(body))).message).toContain('"data"')
      await looking.succeed(plan(body))
    }
    const [source, key, got] = reads(`${blue}/r`).map(plan)
    expect([
      (await looking.refused(source)).code,
      (await looking.refused(key)).code,
      (await looking.fail(got)).code,
    ]).toEqual(Array(3).fill('forbidden'))
  })

  test('names only the secrets that it was granted', async () => {
    const both = await app.as('both')
    const using = (name) => ({
      stack: `${red}.e`,
      resources: { k: keys({ [`${red}/secret`]: { 'fn::namedSecret': name } }) },
    })
    expect(JSON.stringify(await both.succeed(using('granted')))).not.toContain('granted value')
    expect(await kv.get(`${red}/secret`)).toBe('the granted value')
    expect((await both.refused(using('other'))).message).toContain('the secret "other"')
  })

  test('limits how many stacks one has, even at once, and how long they live', async () => {
    const limited = await app.as('one-of-few', 'limited')
    const create = () => limited.call('POST', '/v1/requests', { stack: fresh(), template: 'note' })
    const answers = await Promise.all([create(), create(), create()])
    expect(answers.map(({ status }) => status).sort()).toEqual([202, 202, 403])
    const records = await Promise.all(answers.flatMap(({ body }) => (body.id ? limited.settled(body.id) : [])))
    expect(records.map(({ status }) => status)).toEqual(['succeeded', 'succeeded'])
    const { stack } = records.find(({ error }) => !error)
    const { createdAt, expiresAt } = await limited.get(`/v1/stacks/${stack}`)
    expect(Math.round((Date.parse(expiresAt) - Date.parse(createdAt)) / 60_000)).toBe(60)
    expect((await limited.refused({ stack, ttl: '1h' })).message).toContain('your role lets the stack live until')
    await limited.destroy(stack)
    await limited.succeed({ stack: fresh(), template: 'note' })
  })

  test("for one's own stacks gives nothing of an earlier stack of the same name", async () => {
    const s = fresh()
    const [first, second] = [await app.as(`${s}-1`, 'requester'), await app.as(`${s}-2`, 'requester')]
    const { id } = await first.succeed({ stack: s, template: 'note' })
    expect((await second.refused({ stack: s, template: 'note' })).status).toBe(403)
    expect((await second.call('GET', `/v1/stacks/${s}x`)).body.error.message).not.toContain('did you mean')
    await first.destroy(s)
    await second.succeed({ stack: s, template: 'note' })
    expect([
      (await second.call('GET', `/v1/requests/${id}`)).status,
      (await first.call('GET', `/v1/stacks/${s}`)).status,
    ]).toEqual([404, 404])
  })
})

test('the audit log is filtered, paged, and shown only as far as a role reaches', async () => {
  const auditor = await app.as('an-auditor', 'auditor')
  const { items } = await auditor.get('/v1/audit?limit=500')
  expect(items.length).toBeGreaterThan(4)
  expect(items.filter(({ stack }) => !stack?.startsWith(`${red}.`))).toEqual([])
  const paged = []
  for (let after = ''; after !== null; ) {
    const page = await app.get(`/v1/audit?limit=2&by=both&event=request.*${after && `&after=${after}`}`)
    paged.push(...page.items)
    after = page.next
  }
  expect(paged).toEqual(items.filter(({ by, event }) => by === 'both' && event.startsWith('request.')))
  expect((await app.get('/v1/audit?since=2999-01-01')).items).toEqual([])
})

describe('a token', () => {
  test('expires, and is listed without itself', async () => {
    const make = async (expires) =>
      (await app.call('POST', '/v1/tokens', { name: 'brief', roles: ['viewer'], groups: ['red'], expires })).body.token
    const [lasting, brief] = [await make('1h'), await make('1ms')]
    expect(await apiClient(app.url, lasting).get('/v1/me')).toMatchObject({ name: 'brief', groups: ['red'] })
    await expect.poll(async () => (await apiClient(app.url, brief).get('/v1/me')).error?.message).toContain('expired')
    const { text } = await app.call('GET', '/v1/tokens')
    expect([text.includes('brief'), text.includes(lasting)]).toEqual([true, false])
  })

  test('that is revoked stops at once, and so do its queued requests', async () => {
    const [s, leaked] = [fresh(), await app.as('leaked', 'operator')]
    await app.stopWorker()
    const { id } = await leaked.submit({ stack: s, resources: { n: namespace({ name: s }) } })
    await app.call('POST', '/v1/tokens/leaked/revoke')
    expect((await leaked.call('GET', '/v1/stacks')).status).toBe(401)
    await app.restartWorker()
    expect([(await app.settled(id)).error.message, await nomad.get(`/v1/namespace/${s}`)]).toEqual([
      expect.stringContaining('revoked'),
      undefined,
    ])
  })
})

describe('a JWT', () => {
  const PIPELINE = { repository_id: 42, ref: 'refs/heads/release-7' }
  async function bearer(claims, key = signer.privateKey) {
    const jwt = new SignJWT({ iss: issuer, aud: 'stackhand', exp: Math.floor(Date.now() / 1000) + 600, ...claims })
    return apiClient(app.url, await jwt.setProtectedHeader({ alg: 'ES256' }).sign(key))
  }

  test('lets a pipeline set what it may, with no stored secret', async () => {
    const s = fresh()
    await app.succeed({ stack: s, template: 'note' })
    const pipeline = await bearer(PIPELINE)
    expect(await pipeline.succeed({ stack: s, set: { text: 'deployed' } })).toMatchObject({
      requester: 'pipeline',
      channel: 'oidc',
    })
    expect(await kv.get(`${s}/text`)).toBe('deployed')
    for (const more of [{ set: { other: 1 } }, { set: {}, ttl: '1s' }, { upgrade: true }, { action: 'destroy' }]) {
      expect((await pipeline.refused({ stack: s, ...more })).status).toBe(403)
    }
  })

  test.each([
    ['of another branch', { ...PIPELINE, ref: 'refs/heads/main' }],
    ['for another audience', { ...PIPELINE, aud: 'other' }],
    ['of another issuer', { ...PIPELINE, iss: `${issuer}/other` }],
    ['that has expired', { ...PIPELINE, exp: 1 }],
    ['that never expires', { ...PIPELINE, exp: undefined }],
    ['with an address that is not verified', { email: 'oncall@example.test', email_verified: false }],
    ['signed with another key', PIPELINE, forger.privateKey],
  ])('%s is refused', async (_title, claims, key = undefined) => {
    expect((await (await bearer(claims, key)).call('GET', '/v1/me')).status).toBe(401)
  })

  test('is the same person as their token, and so cannot approve its request', async () => {
    const s = fresh()
    const signedIn = await bearer({ email: 'OnCall@example.test', email_verified: true, groups: ['sre', 'Not A Team'] })
    expect(await signedIn.get('/v1/me')).toMatchObject({
      name: 'oncall',
      roles: ['operator', 'approver'],
      groups: ['sre'],
    })
    await app.restartWorker({ policy: [{ name: 'all', when: 'true', approvals: {} }] })
    const waiting = await (await app.as('oncall')).run({ stack: s, template: 'note' })
    expect((await signedIn.approve(waiting)).body.error.message).toBe('nobody approves their own request')
  })
})
