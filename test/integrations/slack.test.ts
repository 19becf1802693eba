import { readFileSync } from 'node:fs'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { parse } from 'yaml'
import { verifySource } from '../../integrations/common/verify.ts'
import { verifySlack } from '../../integrations/slack/webhook/receive.ts'
import { wordsOf } from '../../integrations/slack/webhook/words.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { buttonIn, liveParts, slackDouble, textOf } from '../doubles/slack.ts'
import { canaryStack, versionsRunning } from '../support/canaries.ts'
import { prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'

const slack = await slackDouble()
const app = await startStackhand({
  publicUrl: 'https://stackhand.example.com',
  targets: { test: target(), prod: target({ approval: 'always' }) },
  callbacks: { retry: ['100ms', '100ms'] },
  templates: {
    note: keysTemplate({ text: { type: 'text' }, size: { type: 'integer', default: 1 } }),
    login: keysTemplate({ password: { type: 'text', secret: true } }),
  },
  people: {
    developer: { roles: ['requester'], slack: 'U0DEV' },
    oncall: { roles: ['operator', 'approver'], slack: 'U0CALL' },
  },
  hooks: { slack: { ...slack.settings, accessHelp: 'Ask in the platform channel.' } },
  notify: [
    { events: ['stack.*', 'request.awaiting_approval', 'request.failed'], stacks: ['watched-*'], slack: 'C0ALERTS' },
  ],
})
const [developer, oncall] = ['U0DEV', 'U0CALL'].map((user) => slack.person(app.url, user))
afterEach(() => expect(slack.violations).toEqual([]))

const idIn = (answer) => /req_\w+/.exec(textOf(answer))?.[0] ?? textOf(answer)

/** Gives the message that follows the command's request, once it says `text`. */
async function run(person, command, text = 'succeeded') {
  const id = idIn(await person.type(command))
  expect(id).toMatch(/^req_/)
  return { id, ...(await slack.shows(id, text)) }
}

async function made(name = 'chat') {
  const stack = fresh(name)
  await run(developer, `new note ${stack} text=first --target test`)
  return stack
}

test('the published signatures of Slack and of Standard Webhooks are taken at their time, and not now', () => {
  const body =
    'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c'
  const raw = (text, headers) => ({ bytes: Buffer.from(text), headers: new Headers(headers) })
  const vectors = {
    1531420618: () =>
      verifySlack(
        raw(body, {
          'x-slack-request-timestamp': '1531420618',
          'x-slack-signature': 'v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503',
        }),
        { signingSecret: '8f742231b10e8888abcd99yyyzzz85a5' },
      ),
    1614265330: () =>
      verifySource(
        raw('{"test": 2432232314}', {
          'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
          'webhook-timestamp': '1614265330',
          'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
        }),
        { scheme: 'standard', secret: 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw' },
      ),
  }
  for (const [time, verify] of Object.entries(vectors)) {
    expect(verify).toThrow('within 5 minutes')
    const clock = vi.spyOn(Date, 'now').mockReturnValue(time * 1000)
    try {
      expect(verify).not.toThrow()
    } finally {
      clock.mockRestore()
    }
  }
})

test('the manifest points commands and clicks at the hook, with the scopes for what is called', () => {
  const { features, settings, oauth_config } = parse(readFileSync('infra/slack/manifest.yaml', 'utf8'))
  const urls = [features.slash_commands[0].url, settings.interactivity.request_url]
  expect(urls.map((url) => new URL(url).pathname)).toEqual(['/hooks/slack', '/hooks/slack'])
  expect(oauth_config.scopes.bot).toEqual(['commands', 'chat:write'])
})

describe('what is typed', () => {
  test.each([
    ['SET  web\u00a0 a=“two words”  b=‘x y’', { verb: 'set', args: ['web'], values: { a: 'two words', b: 'x y' } }],
    [
      'set <http://shop.web|shop.web> url=<https://a.example/?x=1&amp;y=2>',
      { args: ['shop.web'], values: { url: 'https://a.example/?x=1&y=2' } },
    ],
    ['set web to=<mailto:a@b.example|a@b.example> op=&amp;lt;', { values: { to: 'a@b.example', op: '&lt;' } }],
    ["set web a = 1 b=don't c= d=`x`", { values: { a: '1', b: "don't", c: '', d: 'x' } }],
    ['extend web 8h —reason “more time”', { args: ['web', '8h'], options: { reason: 'more time' } }],
    ['  ', { verb: 'help' }],
  ])('%s', (text, words) => expect(wordsOf(text)).toMatchObject(words))

  test.each([
    ['stauts', 'did you mean "status"'],
    ['new noet x text=a', 'did you mean "note"'],
    ['new note x txet=a --target test', 'did you mean "text"'],
    ['set x a="open', 'a quote is not closed'],
    ['set x a=1 a=2', 'given twice'],
    ['extend x', 'extend STACK DURATION'],
    ['check x --tll 1h', 'did you mean "ttl"'],
    ['new note x text=a', 'the choices are test, prod'],
  ])('%s is answered with the cause', async (text, cause) => {
    const answer = await developer.type(text)
    expect([answer.status, answer.response_type, textOf(answer)]).toEqual([
      200,
      'ephemeral',
      expect.stringContaining(cause),
    ])
  })
})

test('a stranger, or another workspace, can do nothing and is told how to get access', async () => {
  const stranger = slack.person(app.url, 'U0NEW')
  expect(textOf(await stranger.type('new note x text=a'))).toMatch(/add "slack: U0NEW".*platform channel/)
  expect(textOf(await slack.person(app.url, 'U0CALL', { team: 'T0OTHER' }).type('status'))).toContain('(T0OTHER)')
  const waiting = await run(developer, `new note ${fresh()} text=a --target prod`, 'awaiting approval')
  expect(await (await stranger.click(waiting, 'Approve')).reply()).toContain('does not know you')
  expect((await app.record(waiting.id)).status).toBe('awaiting_approval')
})

test('a stack is made, changed, rolled back, extended, shown and destroyed', async () => {
  expect(textOf(await developer.type('help'))).toMatch(
    /templates.*new.*set.*status.*check.*rollback.*extend.*destroy.*cancel.*freeze/s,
  )
  await developer.click(await developer.type('templates note'), 'Use it')
  expect(slack.views.at(-1).blocks.flatMap((block) => block.block_id ?? [])).toEqual([
    ...['stack', 'target', 'parameters.text', 'parameters.size', 'ttl', 'reason'],
  ])
  const stack = await made()
  expect(textOf(await developer.type(`new note ${stack} text=other`))).toContain('a stack of this name exists')
  const set = await developer.type(`set ${stack} size=2`)
  expect(idIn(await set.again())).toBe(idIn(set))
  expect(textOf(await slack.shows(idIn(set), 'succeeded'))).toContain('"1" -&gt; "2"')
  expect(await kv.under(`${stack}/`)).toEqual({ text: 'first', size: '2' })
  await run(developer, `rollback ${stack}`)
  await run(developer, `extend ${stack} 8h`)
  expect(textOf(await developer.type(`status ${stack}`))).toMatch(/revision 3.*expires at.*value size = 1/s)
  expect(textOf(await developer.type('status'))).toContain(`rollback of ${stack} by developer: succeeded`)

  const outdated = await developer.type(`destroy ${stack}`)
  expect(await (await developer.click(outdated, 'Keep it')).reply()).toContain('is kept')
  await run(developer, `set ${stack} size=3`)
  expect(await (await developer.click(outdated, 'Destroy it')).reply()).toContain('at revision 4')
  const question = await developer.type(`destroy ${stack}`)
  await Promise.all([developer.click(question, 'Destroy it'), developer.click(question, 'Destroy it')])
  await slack.shows(`destroy of ${stack}`, 'succeeded')
  expect([await kv.under(`${stack}/`), slack.about(`destroy of ${stack}`).length]).toEqual([{}, 1])
  const { items } = await app.get(`/v1/audit?stack=${stack}`)
  expect(items).toContainEqual(expect.objectContaining({ event: 'request.destroy', by: 'developer', channel: 'slack' }))
})

test('a destroy names the keys that go, and says which are kept', async () => {
  const stack = fresh()
  const key = (name, rest = {}) => ({ path: `${stack}/${name}`, value: '1', ...rest })
  const listOf = (...keys) => ({ type: 'consul:Keys', properties: { keys } })
  const resources = { loose: listOf(key('loose')), mixed: listOf(key('stays'), key('goes', { delete: true })) }
  await app.apply(stack, resources, { target: 'test' })
  const question = await oncall.type(`destroy ${stack}`)
  for (const line of ['forget loose (kept)', `delete mixed (kept: ${stack}/stays)`])
    expect(textOf(question)).toContain(line)
  await oncall.click(question, 'Destroy it')
  const result = textOf(await slack.shows(`destroy of ${stack}`, 'succeeded'))
  for (const line of ['1 deleted, 1 kept', `"1" (${stack}/stays, kept)`, `- keys[1].value: "1" (${stack}/goes)`])
    expect(result).toContain(line)
  expect(await kv.under(`${stack}/`)).toEqual({ loose: '1', stays: '1' })
})

test('a button counts only for the plan that it was shown with, and never for the requester', async () => {
  const stack = fresh()
  await oncall.click(await run(developer, `new note ${stack} text=a --target prod`, 'awaiting approval'), 'Approve')
  await slack.shows(stack, 'succeeded')
  const first = await run(developer, `set ${stack} size=2`, 'awaiting approval')
  await kv.set(`${stack}/text`, 'by hand')
  await oncall.click(first, 'Approve')
  const second = await slack.shows(first.id, 'overwrites a manual edit')
  expect(await (await oncall.click(first, 'Approve')).reply()).toContain("not the request's plan")
  await oncall.click(second, 'Reject')
  expect(buttonIn(await slack.shows(first.id, 'rejected by oncall'), 'Approve')).toBeUndefined()

  const own = await run(oncall, `set ${stack} size=3`, 'awaiting approval')
  expect(await (await oncall.click(own, 'Approve')).reply()).toContain('their own request')
  await oncall.type(`cancel ${stack}`)
  await slack.shows(own.id, 'cancelled by oncall')
  expect([await kv.get(`${stack}/size`), slack.about(first.id).length]).toEqual(['1', 1])
})

test('canaries are promoted or failed by a button, by someone who may', async () => {
  const stack = fresh('canary')
  await app.succeed(canaryStack(stack, '1', { target: 'test' }))
  const waiting = await run(oncall, `set ${stack} version=2`, 'awaiting promotion')
  for (const label of ['Promote', 'Fail canaries']) await (await developer.click(waiting, label)).reply()
  expect((await app.record(waiting.id)).status).toBe('awaiting_promotion')
  await oncall.click(waiting, 'Promote')
  await slack.shows(waiting.id, 'succeeded')
  expect(await kv.get(`${stack}/version`)).toBe('2')

  const bad = await run(oncall, `set ${stack} version=3`, 'awaiting promotion')
  await oncall.click(bad, 'Fail canaries')
  await slack.shows(bad.id, 'version 1 runs in 1 allocation')
  expect([(await app.record(bad.id)).status, await versionsRunning(stack)]).toEqual(['cancelled', [1]])
})

test('a call for approval shows the window, and then that the request is scheduled', async () => {
  const stack = fresh('watched')
  const window = { notBefore: '2999-01-01T22:00:00Z', notAfter: '2999-01-01T23:00:00Z' }
  const { id } = await app.run({ stack, target: 'prod', template: 'note', parameters: { text: 'later' }, ...window })
  const span = `from ${window.notBefore} until ${window.notAfter}`
  await oncall.click(await slack.shows(id, `window: ${span}`), 'Approve')
  await slack.shows(id, `scheduled to begin ${span}`)
})

test('a freeze holds a change until it is lifted', async () => {
  const stack = await made()
  expect(textOf(await developer.type(`freeze ${stack} sale`))).toContain('lacks the permission "freeze"')
  expect(textOf(await oncall.type(`freeze ${stack} --target test sale`))).toContain('not both')
  const frozen = await oncall.type(`freeze ${stack} --for 1h the sale is on`)
  expect(frozen.response_type).toBe('in_channel')
  const held = await run(developer, `set ${stack} size=2`, 'the sale is on')
  await oncall.type(`unfreeze ${/\((\w+)\)$/.exec(textOf(frozen))[1]}`)
  await slack.shows(held.id, 'succeeded')
})

test('a check and a drift alert show what differs, with Repair and Snooze', async () => {
  const stack = await made('watched')
  await kv.set(`${stack}/text`, 'by hand')
  const check = await run(developer, `check ${stack}`, 'drifted')
  const alert = await slack.shows(`${stack} has drifted`, 'by hand')
  expect([alert.channel, textOf(check)]).toEqual(['C0ALERTS', expect.stringContaining('by hand')])
  expect(await (await oncall.click(alert, 'Snooze')).reply()).toContain('neither reported nor repaired')
  expect((await app.get(`/v1/stacks/${stack}`)).drift.snoozedUntil).not.toBeNull()
  await developer.click(check, 'Repair')
  await expect.poll(() => kv.get(`${stack}/text`)).toBe('first')
})

test('where a snooze needs approval, the button asks for it, and the snooze begins once it is given', async () => {
  const stack = fresh('watched')
  await oncall.click(await run(developer, `new note ${stack} text=a --target prod`, 'awaiting approval'), 'Approve')
  await slack.shows(stack, 'succeeded')
  await kv.set(`${stack}/text`, 'by hand')
  await developer.click(await slack.shows(`${stack} has drifted`, 'by hand'), 'Snooze')
  const waiting = async () => (await app.get(`/v1/requests?stack=${stack}&status=awaiting_approval`)).items
  await expect.poll(waiting).toHaveLength(1)
  const [{ id }] = await waiting()
  const message = await slack.shows(id, 'awaiting approval')
  const snoozedUntil = async () => (await app.get(`/v1/stacks/${stack}`)).drift.snoozedUntil
  expect([textOf(message), await snoozedUntil()]).toEqual([expect.stringMatching(/snooze.*4h/is), null])
  await oncall.click(message, 'Approve')
  await slack.shows(id, 'succeeded')
  expect([await snoozedUntil(), await kv.get(`${stack}/text`)]).toEqual([expect.any(String), 'by hand'])
})

test('a stack that is not watched says so, with the time of its last check', async () => {
  const stack = await made('unwatched')
  await app.succeed({ stack, drift: false })
  const { checkedAt } = (await app.get(`/v1/stacks/${stack}`)).drift
  expect(textOf(await developer.type(`status ${stack}`))).toContain(`not watched, last checked at ${checkedAt}`)
})

test("a route's message follows a request from the API; users' text stays text, and a long plan is cut", async () => {
  const [stack, nasty] = [fresh('watched'), '<!channel> <@U0CALL> *bold* ``` <https://evil.example|click> \u202e']
  const subkeys = Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`key${index}`, nasty]))
  const request = { stack, target: 'prod', reason: nasty.repeat(25), resources: { keys: prefix(`${stack}/`, subkeys) } }
  const [{ id }, unrouted] = [await app.run(request), await app.run({ ...request, stack: fresh() })]
  const message = await slack.shows(id, 'awaiting approval')
  const page = `https://stackhand.example.com/requests/${id}`
  expect(liveParts(message)).toEqual([`<${page}|See it all>`, `<${page}|Open>`])
  expect(textOf(message)).toMatch(/&lt;!channel&gt;.*(do not fit|are cut) here/s)
  expect(textOf(message)).not.toContain('\u202e')
  await app.call('POST', `/v1/requests/${id}/cancel`)
  await slack.shows(id, 'cancelled by admin')
  expect([slack.about(id).length, slack.about(unrouted.id)]).toEqual([1, []])
})

test('a secret that is typed is shown and kept nowhere', async () => {
  const stack = fresh()
  await run(developer, `new login ${stack} password=hunter2-x --target test`)
  const answers = await Promise.all(
    [`status ${stack}`, 'hunter2-x', `set ${stack} hunter2-x`].map((text) => developer.type(text)),
  )
  expect(await kv.get(`${stack}/password`)).toBe('hunter2-x')
  const kept = [answers[0], slack.messages, app.logs, await app.get('/v1/hooks/deliveries'), await app.get('/v1/audit')]
  expect(JSON.stringify(kept)).not.toContain('hunter2')
})

test('a message goes to the person where the app cannot post, and is posted anew if it was deleted', async () => {
  const message = await run(
    slack.person(app.url, 'U0DEV', { channel: 'G0PRIVATE' }),
    `new note ${fresh()} text=a --target prod`,
    'awaiting approval',
  )
  expect(message.channel).toBe('D0DEV')
  slack.about(message.id)[0].isDeleted = true
  await oncall.click(message, 'Reject')
  await slack.shows(message.id, 'rejected')
})

test('a Slack that is down or throttles delays no change, and gets the result later', async () => {
  const stack = await made()
  await expect.poll(() => app.store.db.redis.zcard(KEYS.outbox)).toBe(0)
  slack.faults.push(
    { status: 429, headers: { 'retry-after': '1' } },
    { status: 503, headers: { 'retry-after': '1' } },
    { body: { ok: false, error: 'internal_error' } },
  )
  await run(developer, `set ${stack} size=2`)
  expect((await app.get('/v1/hooks/deliveries?outcome=undelivered')).items[0].reason).toContain('trying again')

  slack.faults.push(...Array(100).fill({ status: 503 }))
  expect((await app.settled(idIn(await developer.type(`set ${stack} size=3`)))).status).toBe('succeeded')
  slack.faults.length = 0
})
