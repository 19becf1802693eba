import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { resolveConfig } from '../../core/config/resolve.ts'
import { parseText } from '../../core/input/parse.ts'
import { linkOf } from '../../core/render/event.ts'
import { renderBody } from '../../integrations/webhook/message.ts'

const read = (name) => readFileSync(`examples/messages/${name}`, 'utf8')
const KEY = 'e93facc04764012d7bfb002500d5d1a6'
const example = resolveConfig(parseText(read('stackhand.yaml')), {
  readFile: read,
  credentials: true,
  env: {
    CONSUL_HTTP_TOKEN: 'unused',
    TEAMS_WEBHOOK_URL:
      'https://example.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/0123abcd/triggers/manual/paths/invoke?sig=x',
    DISCORD_WEBHOOK_URL: 'https://discord.com/api/webhooks/123456789012345678/token?wait=true',
    MATTERMOST_WEBHOOK_URL: 'https://mattermost.example.com/hooks/key',
    PAGERDUTY_ROUTING_KEY: KEY,
  },
})
const [teams, discord, mattermost, pagerDuty] = example.notify

const ODD = '"}, \\ ``` ```` @everyone [a](https://example.com) <!channel> 😀'
const drifted = JSON.parse(read('stack.drifted.json'))
const about = (type, data) => ({ ...drifted, type, data: { ...drifted.data, ...data } })
const [change] = drifted.data.changes
const long = about('stack.drifted', {
  stack: 's'.repeat(100),
  changes: Array(500).fill({ ...change, diff: [{ path: 'value', from: ODD, to: 'b' }] }),
})
const record = { id: 'req_1', action: 'apply', requester: 'ci', reason: ODD, settings: [], unfinished: [], notes: [] }
const failed = about('request.failed', { ...record, status: 'failed', error: { code: 'conflict', message: ODD } })
const destroyed = about('request.succeeded', { ...record, action: 'destroy', status: 'succeeded', outputs: {} })
const inSync = about('stack.in_sync', { status: 'in_sync', changes: [] })
const expiring = about('stack.expiring', { expiresAt: drifted.timestamp, changes: [] })
const render = (route, event, publicUrl?) => JSON.parse(renderBody(route, event, publicUrl))

// What each service documents for these fields: Teams for its webhooks and Adaptive Cards 1.2, Discord for
// "Execute Webhook", Mattermost for incoming webhooks, and PagerDuty for the Events API v2.
const textRun = z.strictObject({
  type: z.literal('TextRun'),
  text: z.string().min(1),
  weight: z.enum(['default', 'lighter', 'bolder']).optional(),
  fontType: z.enum(['default', 'monospace']).optional(),
})
const card = z.strictObject({
  $schema: z.literal('http://adaptivecards.io/schemas/adaptive-card.json'),
  type: z.literal('AdaptiveCard'),
  version: z.literal('1.2'),
  body: z.array(z.strictObject({ type: z.literal('RichTextBlock'), inlines: z.array(textRun) })),
  actions: z.array(z.strictObject({ type: z.literal('Action.OpenUrl'), title: z.string(), url: z.url() })),
})
const contentType = z.literal('application/vnd.microsoft.card.adaptive')
const FORMATS = {
  Teams: z.strictObject({
    type: z.literal('message'),
    attachments: z.array(z.strictObject({ contentType, contentUrl: z.null(), content: card })).min(1),
  }),
  Discord: z.strictObject({
    content: z.string().min(1).max(2000),
    allowed_mentions: z.strictObject({ parse: z.tuple([]) }),
  }),
  Mattermost: z.strictObject({ text: z.string().min(1).max(16_383) }),
  PagerDuty: z.strictObject({
    routing_key: z.literal(KEY),
    event_action: z.enum(['trigger', 'acknowledge', 'resolve']),
    dedup_key: z.string().max(255),
    payload: z.strictObject({
      summary: z.string().min(1).max(1024),
      source: z.string(),
      severity: z.enum(['critical', 'warning', 'error', 'info']),
      component: z.string(),
      custom_details: z.looseObject({}),
    }),
    links: z.array(z.strictObject({ href: z.url(), text: z.string() })),
  }),
}

describe('the example', () => {
  test.each(Object.keys(FORMATS).map((name, at) => [name, at]))('for %s has its documented format', (name, at) => {
    for (const event of [drifted, long, inSync, expiring, failed, destroyed]) {
      for (const publicUrl of [example.publicUrl, undefined]) {
        expect(FORMATS[name].safeParse(render(example.notify[at], event, publicUrl)).error).toBeUndefined()
      }
    }
  })

  test("keeps others' text where the service reads no markup", () => {
    expect(render(teams, failed).attachments[0].content.body[1].inlines[0].text).toContain(ODD)
    for (const event of [failed, long]) {
      for (const text of [render(discord, event).content, render(mattermost, event).text]) {
        expect(text.trim().split('```')).toEqual(['', expect.stringContaining('@everyone'), ''])
      }
    }
  })

  test('for PagerDuty resolves the alert that it has triggered', () => {
    expect([drifted, inSync, destroyed].map((event) => render(pagerDuty, event))).toMatchObject(
      ['trigger', 'resolve', 'resolve'].map((action) => ({ event_action: action, dedup_key: 'stackhand/shop' })),
    )
  })
})

describe('a body', () => {
  test('reads the variable "type", and leaves that word alone elsewhere', () => {
    const body = '{ "😀 type": (type) + " type", "of": data.changes.map(c, [c.type, type]), "n": data.revision + 1 }'
    expect(render({ body }, drifted)).toEqual({
      '😀 type': 'stack.drifted type',
      of: [[change.type, 'stack.drifted']],
      n: 5,
    })
  })

  test('that fails says why, without its secrets', () => {
    const route = { body: '{ "a": data[secrets.key] }', secrets: { key: 'hush' } }
    expect(() => render(route, drifted)).toThrow(/failed on this stack.drifted: No such key: \[secret\]$/)
    expect(() => render({ body: '[details]' }, about('request.failed', {}))).toThrow('need a whole callback')
    expect(() => render({ body: 'data.stack' }, drifted)).toThrow('has to give a map or a list')
  })
})

test.each([
  [{ body: '{ "text": titel }' }, 'notify[0].body: Unknown variable: titel'],
  [{ body: '{ "text": ' }, 'notify[0].body'],
  [{ body: 'title' }, 'gives a string, and has to give a map'],
  [{ headers: { 'Webhook-Id': 'a' } }, 'is set by stackhand'],
  [{ headers: { 'a b': 'a' } }, "must be a header's name"],
  [{ headers: { a: 'one\r\ntwo' } }, 'must be one line'],
  [{ secrets: { a: 'b' } }, 'are only for a "body" to read'],
  [{ url: undefined, slack: 'C1', body: '{}' }, 'go only with "url"'],
])('a route with %j is refused', (fields, message) => {
  const url = 'https://chat.example.com/'
  const targets = { prod: { consul: { address: 'https://consul.example.com' } } }
  const value = { targets, callbacks: { allow: [url] }, notify: [{ events: ['*'], url, ...fields }] }
  expect(() => resolveConfig({ value }, { readFile: read, credentials: true })).toThrow(message)
})

test.each([
  ['request.failed', 'requests/one'],
  ['rollout.failed', 'rollouts/one'],
  ['stack.drifted', 'stacks/shop'],
])('the link of %s leads to its page', (type, page) => {
  const event = { type, data: { id: 'one', stack: 'shop', target: 'prod' } }
  expect(linkOf(event, 'https://stackhand.example')).toBe(`https://stackhand.example/${page}`)
  expect(linkOf(event, undefined)).toBe('')
})
