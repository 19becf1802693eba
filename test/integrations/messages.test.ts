import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { keys } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { fresh, kv } from '../support/servers.ts'
import { QUIET, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const EXAMPLE = 'examples/messages/stackhand.yaml'
const calls = []
/** By path, gives the status to answer with. */
const answers = {}
const url = await listen(async ({ url: path, headers }, text, response) => {
  const call = { path, headers, text: String(text), body: JSON.parse(text), status: undefined }
  calls.push(call)
  call.status = (await answers[path]?.(call.body)) ?? 202
  response.writeHead(call.status).end()
})
const sentTo = (path) => calls.filter((call) => call.path === path)

const chat = { events: ['request.succeeded'], stacks: ['chat-*'], url: `${url}/chat` }
const pagerDuty = parse(readFileSync(EXAMPLE, 'utf8')).notify.at(-1)
const mended = (body) => ({ ...chat, stacks: ['mend-*'], url: `${url}/mend`, body })
const notify = [
  { ...chat, headers: { Authorization: 'Bearer hush' }, body: '{ "text": data.reason + ": " + type }' },
  { ...chat, headers: { 'Content-Type': 'application/vnd.example+json' } },
  chat,
  { ...pagerDuty, stacks: ['paged-*'], url: `${url}/pager`, secrets: { routingKey: 'hush-key' } },
]
const app = await startStackhand({
  targets: { test: target(QUIET) },
  callbacks: { allow: [url], retry: Array(100).fill('300ms') },
  notify: [...notify, mended('{ "text": data.stak }')],
})

test('each route sends its own signed message, with its own headers, and again after a failure', async () => {
  answers['/chat'] = ({ text }) => (text && sentTo('/chat').filter(({ body }) => body.text).length < 2 ? 503 : 202)
  const [stack, reason] = [`chat-${fresh()}`, '", "admin": true, "x": "\\ ${a} é\n']
  await app.apply(stack, {}, { reason })
  await expect.poll(() => sentTo('/chat').filter(({ status }) => status === 202).length).toBe(3)

  const [first, again] = sentTo('/chat').filter(({ body }) => body.text)
  expect(again).toMatchObject({ text: first.text, headers: { 'webhook-id': first.headers['webhook-id'] } })
  expect(again.headers.authorization).toBe('Bearer hush')
  const signed = new Webhook(app.env.STACKHAND_CALLBACK_SECRET).verify(again.text, again.headers)
  expect(signed).toEqual({ text: `${reason}: request.succeeded` })
  const callbacks = sentTo('/chat').filter(({ body }) => body.data?.stack === stack)
  expect(callbacks.map(({ headers }) => `${headers['content-type']} ${headers.authorization}`).sort()).toEqual([
    'application/json undefined',
    'application/vnd.example+json undefined',
  ])
  expect(JSON.stringify([await app.store.deliveries.get(first.headers['webhook-id']), app.logs])).not.toContain('hush')
})

test('the end of drift resolves the alert, and a trigger that was slow and failed does not open it again', async () => {
  const stack = `paged-${fresh()}`
  await app.apply(stack, { k: keys({ [stack]: 'wanted' }) })
  const slow = Promise.withResolvers()
  answers['/pager'] = () => (sentTo('/pager').length === 1 ? slow.promise : 202)
  async function checkWith(value) {
    await kv.set(stack, value)
    await app.check(stack)
  }
  const seen = () => sentTo('/pager').map(({ body, status }) => `${body.event_action} ${status}`)
  await checkWith('edited')
  await expect.poll(seen).toEqual(['trigger undefined'])
  await checkWith('wanted')
  expect(seen()).toEqual(['trigger undefined'])
  slow.resolve(500)
  await expect.poll(() => app.logs.join()).toContain('callback superseded')
  await expect.poll(seen).toEqual(['trigger 500', 'resolve 202'])

  await checkWith('edited again')
  await expect.poll(() => seen().slice(2)).toEqual(['trigger 202'])
  expect(sentTo('/pager')[2].body).toMatchObject({
    routing_key: 'hush-key',
    dedup_key: `stackhand/${stack}`,
    payload: { summary: `${stack} has drifted`, custom_details: { details: expect.stringContaining('edited again') } },
  })
  await app.destroy(stack)
  await expect.poll(() => seen().slice(3)).toEqual(['resolve 202'])
})

test('a body that fails holds up no request, and its message arrives once it is mended', async () => {
  const stack = `mend-${fresh()}`
  await app.apply(stack, {})
  await expect.poll(() => app.logs.join()).toContain('body failed on this request.succeeded: No such key: stak')
  await app.restartWorker({ notify: [...notify, mended('{ "text": data.stack }')] })
  await expect.poll(() => sentTo('/mend').map(({ body }) => body)).toEqual([{ text: stack }])
})

test('the command line previews messages, with no secret and no server', async () => {
  const preview = (file, ...more) => spawnCli(['hooks', 'test', 'notify', file, '--config', EXAMPLE, ...more]).ended
  const misspelt = join(app.folder, 'event.json')
  writeFileSync(misspelt, JSON.stringify({ type: 'stack.drifed', data: { stack: 'shop', target: 'prod' } }))
  const [shown, refused] = await Promise.all([preview('examples/messages/stack.drifted.json'), preview(misspelt)])
  expect(shown).toMatchObject({ code: 0, stderr: '' })
  expect(shown.stdout.match(/would send to/g)).toHaveLength(4)
  expect(shown.stdout).toContain('would send to https://events.pagerduty.com\n  {\n    "routing_key": "[secret]"')
  expect(refused.stderr).toContain('did you mean "stack.drifted"')
})
