import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { connectAgent } from '../support/agent.ts'
import { job, jobFile, keys } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { apiClient, QUIET, startStackhand, target } from '../support/stackhand.ts'
import { startWorkerd } from '../support/workerd.ts'

const guide = parse(/```yaml\n(.*?)```/s.exec(readFileSync('docs/guides/agents.md', 'utf8'))[1])
const note = {
  description: 'A note in Consul',
  parameters: { text: { type: 'text', description: 'What it says' } },
  resources: { k: keys({ 'notes/${pulumi.stack}': '${parameters.text}' }) },
}
const app = await startStackhand({
  targets: { test: target(QUIET) },
  templates: { note: JSON.stringify(note) },
  roles: guide.roles,
  policy: [
    { ...guide.policy[0], when: `stack.startsWith('shop.') && (${guide.policy[0].when})` },
    { name: 'not by agents', when: "channel == 'mcp' && stack.startsWith('manual-')", deny: 'do it by hand' },
  ],
})
const onWorkerd = await startWorkerd(app)
const [admin, limited] = [await app.as('root', 'admin'), await app.as('shop-agent', 'agent')]

const idIn = (text) => /req_\w+/.exec(text)[0]

describe.concurrent.each([
  ['Node', 'auto', app.url],
  ['Node', 'legacy', app.url],
  ['workerd', 'auto', onWorkerd],
  ['workerd', 'legacy', onWorkerd],
])('on %s, with %s negotiation', (_runtime, mode, url) => {
  test("the guide's agent finds a template, plans, applies and waits for a person", async () => {
    const { client, call, apply } = await connectAgent(url, limited.token, mode)
    expect(client.getNegotiatedProtocolVersion() >= '2026').toBe(mode === 'auto')
    const { tools } = await client.listTools()
    expect(tools.filter(({ annotations }) => !annotations.readOnlyHint).map(({ name }) => name)).toEqual([
      'apply',
      'operate',
    ])
    expect(await call('find_templates')).toBe('note: A note in Consul')
    expect(await call('find_templates', { name: 'note' })).toMatch(/text: .*What it says/)

    const stack = `shop.${fresh()}`
    const waiting = await apply({ stack, template: 'note', parameters: { text: 'é "1"' } })
    expect(waiting).toMatch(/awaiting approval[\s\S]*A person has to decide/)
    const id = idIn(waiting)
    const ended = call('wait', { id })
    expect(await call('wait', { id, seconds: 1 })).toContain('awaiting approval')
    expect(await kv.get(`notes/${stack}`)).toBeUndefined()
    await app.approve(await app.record(id))
    expect(await ended).toContain(`apply of ${stack}: succeeded, 1 created`)
    expect(await kv.get(`notes/${stack}`)).toBe('é "1"')

    expect(await call('find_stacks', { query: stack })).toContain(`${stack}: revision 1 on test, owned by shop-agent`)
    expect(await call('read_stack', { stack })).toContain('resource k consul:Keys')
    const { items } = await app.get(`/v1/audit?request=${id}&event=request.apply`)
    expect(items).toMatchObject([{ by: 'shop-agent', channel: 'mcp' }])
  })

  test('a caller without a token, and a page of another origin, are turned away', async () => {
    const statusOf = async (token, headers?) => (await apiClient(url, token).call('POST', '/mcp', {}, headers)).status
    expect([await statusOf(undefined), await statusOf('sh_wrong')]).toEqual([401, 401])
    expect(await statusOf(admin.token, { origin: 'https://elsewhere.example.com' })).toBe(403)
  })
})

describe.concurrent('an agent with the role admin', async () => {
  const { client, call, refused, digestOf, apply } = await connectAgent(app.url, admin.token)
  const document = (stack, value = '1') => ({ stack, resources: { k: keys({ [stack]: value }) } })

  test('finds types by words, and their fields by name', async () => {
    expect(await call('find_types', { query: 'consul KEY' })).toMatch(/^consul:Keys \(resource\)/m)
    expect(await call('find_types', { query: 'consul:Keys' })).toMatch(/^ {2}keys\[\]\.path \(string, required/m)
    expect(await call('find_types', { query: 'no such thing' })).toContain('No type matches')
  })

  test('applies only what it has planned, and a plan writes nothing whatever its request says', async () => {
    const stack = fresh()
    const digest = await digestOf({ ...document(stack), Action: 'apply' })
    expect(await refused('apply', { request: document(stack) })).toContain('call plan first')
    const other = { ...document(stack, '2'), IfPlan: null }
    const stale = await refused('apply', { request: other, digest })
    expect(stale).toMatch(/Call plan again[\s\S]*stale_plan/)
    expect(stale).not.toMatch(/[0-9a-f]{64}/)
    expect(await kv.get(stack)).toBeUndefined()
    const once = () => call('apply', { request: document(stack), digest, idempotencyKey: stack })
    expect(await once()).toBe(await once())

    await kv.set(stack, 'edited')
    expect(await call('read_drift', { stack, check: true })).toContain('"edited" -> "1"')
    expect(await call('read_drift', { stack })).toMatch(/drifted[\s\S]*"edited" -> "1"/)
    await apply({ stack, action: 'repair' })
    expect(await kv.get(stack)).toBe('1')
    await apply(`stack: ${stack}\naction: destroy`)
    expect(await kv.get(stack)).toBeUndefined()
  })

  test('cannot approve, see a secret, break the glass or make a token', async () => {
    expect((await client.listTools()).tools.map(({ name }) => name).join(' ')).toBe(
      'find_types find_templates find_stacks read_stack read_drift read_request wait plan apply operate',
    )
    const stack = fresh()
    const { id } = await app.apply(stack, {}, { outputs: { password: { 'fn::secret': 'hush' } } })
    for (const text of [await call('read_stack', { stack }), await call('read_request', { id })]) {
      expect(text).toContain('output password = "[secret]"')
    }
    const copy = { up: { type: 'pulumi:pulumi:StackReference', properties: { name: stack } } }
    const copying = { stack: fresh(), resources: { ...copy, k: keys({ [stack]: '${up.outputs.password}' }) } }
    expect(await refused('plan', { request: copying })).toContain('reveal')

    const request = { ...document(stack), reason: 'now' }
    const breaking = { request: { ...request, BreakGlass: true }, digest: await digestOf(request) }
    expect(await refused('apply', breaking)).toContain('no agent has the permission "break-glass"')
    const { items } = await app.get(`/v1/audit?stack=${stack}&event=access.denied`)
    expect(items).toMatchObject([{ by: 'root', channel: 'mcp' }])
  })

  test('scales, restarts and dispatches, and a rule holds that too', async () => {
    const [stack, guarded] = [fresh(), `shop.${fresh()}`]
    const batch = jobFile(`${stack}-batch`, {
      type: 'batch',
      script: 'true',
      top: 'parameterized { meta_required = ["a"] }',
    })
    await app.apply(stack, { web: job(jobFile(stack, { count: 0 })), batch: job(batch) })
    const operate = (action, resource, fields = {}) => call('operate', { stack, action, resource, ...fields })
    const group = async () => (await nomad.get(`/v1/job/${stack}`)).TaskGroups[0]
    const dispatched = Promise.all(
      [1, 2].map(() => operate('dispatch', 'batch', { meta: { a: 'b' }, idempotencyKey: stack })),
    )
    await operate('scale', 'web', { count: 1, for: '1h' })
    expect((await group()).Count).toBe(1)
    expect(await call('read_stack', { stack })).toContain('root has scaled the group "main" of web to 1')
    await operate('restart', 'web')
    expect(await nomad.get(`/v1/job/${stack}/allocations`)).toHaveLength(2)
    await operate('scale', 'web', { count: null })
    expect((await group()).Count).toBe(0)
    await dispatched
    expect(await nomad.get(`/v1/jobs?prefix=${stack}-batch/dispatch-`)).toHaveLength(1)
    expect(await refused('operate', { stack, action: 'restart', resource: 'wbe' })).toContain('"web"')

    await app.apply(guarded, { web: job(jobFile(`${stack}-guarded`, { count: 0 })) })
    expect(await call('operate', { stack: guarded, action: 'scale', count: 1 })).toContain('awaiting approval')
  })

  test('is told apart by a rule from the same token on the API', async () => {
    const request = document(`manual-${fresh()}`)
    expect(await refused('plan', { request })).toContain('do it by hand')
    await admin.succeed({ ...request, action: 'plan' })
  })

  test('hears how to mend its input', async () => {
    const request = 'stack: a\nresources:\n  k:\n    type: consul:Kyes'
    expect(await refused('plan', { request })).toMatch(/line 4.*did you mean "consul:Keys"[\s\S]*find_types/)
    expect(await refused('plan', { request: '- a' })).toContain('must be a map')
    expect(await refused('plan', { request: 'a: [' })).toContain('not valid YAML')
    expect(await refused('read_stack', { name: 'a' })).toContain('stack')
    expect(await refused('find_templates', { name: 'nte' })).toContain('did you mean "note"')
  })

  test('reads a long plan in parts, and misses nothing', async () => {
    const stack = fresh()
    const paths = Array.from({ length: 60 }, (_, at) => `${stack}/${at}/end`)
    const resources = { k: keys(Object.fromEntries(paths.map((path) => [path, 'v'.repeat(200)]))) }
    const parts = [await call('plan', { request: { stack, resources } })]
    const next = () => Number(/call read_request with from: (\d+)$/.exec(parts.at(-1))?.[1])
    while (next()) parts.push(await call('read_request', { id: idIn(parts[0]), from: next() }))
    expect(Math.max(...parts.map(({ length }) => length))).toBeLessThan(8100)
    expect(paths.filter((path) => !parts.join().includes(path))).toEqual([])
  })
})

test("the guide's rule holds the agent's token on the API too, even where only an output changes", async () => {
  const stack = `shop.${fresh()}`
  await app.apply(stack, {}, { variables: { port: '80' }, outputs: { port: '${port}' } })
  const request = { stack, set: { port: '81' } }
  expect((await limited.succeed({ ...request, action: 'plan' })).notes.join()).toContain('would need 1 approval')
  const record = await limited.run(request)
  expect(record).toMatchObject({ status: 'awaiting_approval', notes: ['the output "port" changes from "80" to "81"'] })
  expect((await limited.approve(record)).status).toBe(403)
  expect((await app.get(`/v1/stacks/${stack}`)).outputs).toEqual({ port: '80' })
  expect((await app.approve(record)).body).toMatchObject({ status: 'succeeded', outputs: { port: '81' } })
})

test('a role holds an agent as it holds anyone', async () => {
  const { call, refused } = await connectAgent(app.url, limited.token)
  const stack = fresh()
  await app.apply(stack, {})
  expect(await refused('read_stack', { stack })).toContain('not_found')
  expect(await call('find_stacks', { query: stack })).toBe('No stack matches.')
  expect(await refused('plan', { request: { stack: 'shop.a', resources: {} } })).toContain('"resources"')
})
