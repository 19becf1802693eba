import { createHmac, randomUUID } from 'node:crypto'
import { expect } from 'vitest'
import { serveDouble } from './http.ts'

const TEAM = 'T0TEAM'

/** What Slack would refuse in these blocks, going by its documented limits. */
function faultsIn(blocks, most = 50) {
  const faults = []
  const text = (name, object, longest) => {
    if (object && !(object.text.length > 0 && object.text.length <= longest)) faults.push(`${name}: bad length`)
  }
  const element = ({ type, text: label, value = '', options = [], initial_value: initial }) => {
    if (type === 'button') text('button', label, 75)
    if (value.length > 2000 || options.length > 100 || initial === '') faults.push(`${type}: bad value`)
    for (const option of options) text('option', option.text, 75)
  }
  if (blocks.length > most) faults.push('too many blocks')
  for (const block of blocks) {
    const { type, elements = [] } = block
    text(type, block.text, type === 'header' ? 150 : 3000)
    text('label', block.label, 2000)
    text('hint', block.hint, 2000)
    if (type === 'context') for (const item of elements) text(type, item, 3000)
    if (type === 'actions' && new Set(elements.map((item) => item.action_id)).size < elements.length) {
      faults.push('an action_id is used twice')
    }
    if (elements.length > (type === 'context' ? 10 : 25) || block.block_id?.length > 255)
      faults.push(`${type}: too large`)
    for (const item of [block.accessory, block.element, ...(type === 'actions' ? elements : [])])
      if (item) element(item)
  }
  return faults
}

function textObjects(value) {
  if (typeof value !== 'object' || value === null) return []
  return ['plain_text', 'mrkdwn'].includes(value.type) ? [value] : Object.values(value).flatMap(textObjects)
}

/** All that a person reads in a message. */
export const textOf = (message) =>
  textObjects(message?.blocks)
    .map(({ text }) => text)
    .join('\n')

/** What Slack would turn into a mention, a link or formatting. */
export function liveParts({ blocks, text }) {
  const marked = textObjects(blocks).filter(({ type }) => type === 'mrkdwn')
  expect(marked.every(({ verbatim }) => verbatim)).toBe(true)
  const outsideCode = marked.map((object) => object.text.replace(/^```\n[^`<>]*```$/, ''))
  return [...outsideCode, ...(text.match(/<[^>]*>/g) ?? [])].filter(Boolean)
}

export function buttonIn(message, label) {
  const all = message.blocks.flatMap((block) =>
    [block.accessory ?? [], block.type === 'actions' ? block.elements : []].flat(),
  )
  return all.find(({ text }) => text.text.startsWith(label))
}

/** Slack's Web API for one workspace, and the deliveries that it sends. */
export async function slackDouble() {
  const settings = { signingSecret: 'slack-signing-secret', botToken: 'xoxb-test-token', team: TEAM }
  const [triggers, responseUrls] = [new Set(), new Map()]
  const slack = {
    messages: [],
    views: [],
    /** What only the person who clicked sees. */
    replies: [],
    /** Each call that broke one of Slack's rules. */
    violations: [],
    /** Answers to give in the place of the next calls. */
    faults: [],
    /** By method, since each has a limit of its own for the whole workspace. */
    quietUntil: {},
    /** The method and time of each call. */
    calls: [],
    /** While set, may give the answer in the place of a call to a method. */
    fault: undefined,
  }
  const fail = (error, detail?) => {
    if (detail) slack.violations.push(`${error}: ${detail}`)
    return { ok: false, error }
  }
  const refusal = ({ text = '', blocks }) => {
    if (text.length > 4000) return fail('msg_too_long', text.length)
    // Undocumented; see slackapi/bolt-js#2509.
    const size = Buffer.byteLength(JSON.stringify(blocks))
    if (size > 13_000) return fail('msg_blocks_too_long', size)
    return faultsIn(blocks).length > 0 ? fail('invalid_blocks', faultsIn(blocks)) : undefined
  }
  const METHODS = {
    'chat.postMessage'({ channel, text, blocks }) {
      if (channel.startsWith('G')) return fail('channel_not_found')
      const message = {
        channel: channel.replace(/^U/, 'D'),
        ts: `1700000000.${slack.messages.length}`,
        text,
        blocks,
        edits: 0,
      }
      slack.messages.push(message)
      return { ok: true, channel: message.channel, ts: message.ts }
    },
    'chat.update'({ channel, ts, text, blocks }) {
      const message = slack.messages.find((one) => one.channel === channel && one.ts === ts && !one.isDeleted)
      if (!message) return fail('message_not_found')
      Object.assign(message, { text, blocks, edits: message.edits + 1 })
      return { ok: true, channel, ts }
    },
    'views.open'({ trigger_id: trigger, view }) {
      if (!triggers.delete(trigger)) return fail('exchanged_trigger_id', trigger)
      const faults = faultsIn(view.blocks, 100)
      if (view.title.text.length > 24 || view.private_metadata.length > 3000) faults.push('title or metadata')
      if (faults.length > 0) return fail('invalid_arguments', faults)
      slack.views.push({ ...view, id: `V${slack.views.length}` })
      return { ok: true }
    },
  }
  const address = await serveDouble(async ({ url, headers, raw, body }) => {
    const [method, at] = [url.pathname.replace('/api/', ''), Date.now()]
    slack.calls.push({ method, at })
    if (at < slack.quietUntil[method]) slack.violations.push(`${method} was called before Retry-After had passed`)
    const fault = slack.faults.shift() ?? (await slack.fault?.(method, raw.toString()))
    if (fault?.headers?.['retry-after']) slack.quietUntil[method] = at + fault.headers['retry-after'] * 1000
    if (fault) return fault
    if (responseUrls.has(url.pathname)) {
      const uses = responseUrls.get(url.pathname) + 1
      responseUrls.set(url.pathname, uses)
      if (uses > 5 || refusal(body)) return { status: 404, body: 'used_url' }
      slack.replies.push({ ...body, path: url.pathname })
      return { body: 'ok' }
    }
    const form = Object.fromEntries(new URLSearchParams(raw.toString()))
    const args = { ...form, blocks: JSON.parse(form.blocks ?? '[]'), view: JSON.parse(form.view ?? 'null') }
    if (headers.authorization !== `Bearer ${settings.botToken}`) return { body: fail('invalid_auth', 'token') }
    return { body: refusal(args) ?? METHODS[method](args) }
  })

  function once() {
    const [trigger, path] = [randomUUID(), `/actions/${randomUUID()}`]
    triggers.add(trigger)
    responseUrls.set(path, 0)
    return { trigger_id: trigger, response_url: address + path }
  }

  /** A person in a channel, whose deliveries go to the stackhand at `url`. */
  function person(url, user, { team = TEAM, channel = 'C0OPS' } = {}) {
    async function deliver(form, { secret = settings.signingSecret, time = Math.floor(Date.now() / 1000) } = {}) {
      const body = new URLSearchParams(form).toString()
      const signature = `v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`
      const headers = { 'x-slack-request-timestamp': String(time), 'x-slack-signature': signature }
      const response = await fetch(`${url}/hooks/slack`, { method: 'POST', body, headers })
      const answer = JSON.parse((await response.text()) || '{}')
      expect(faultsIn(answer.blocks ?? [])).toEqual([])
      return { status: response.status, ...answer, again: () => deliver(form) }
    }
    const interact = (payload) =>
      deliver({ payload: JSON.stringify({ user: { id: user }, team: { id: team }, ...payload }) })
    return {
      type: (text, signing?) =>
        deliver({ command: '/stackhand', text, user_id: user, team_id: team, channel_id: channel, ...once() }, signing),
      /** Its `reply` waits for what only this person is then shown. */
      async click(message, label) {
        const [{ action_id, value }, ids] = [buttonIn(message, label), once()]
        const answer = await interact({
          type: 'block_actions',
          channel: { id: channel },
          actions: [{ action_id, value }],
          ...ids,
        })
        expect(answer.status).toBe(200)
        const find = () => slack.replies.find(({ path }) => ids.response_url.endsWith(path))
        const reply = async () => {
          await expect.poll(find).toBeDefined()
          return textOf(find())
        }
        return { reply }
      },
      submit({ id, callback_id, private_metadata, blocks }, typed) {
        const inputs = blocks.filter(({ type }) => type === 'input')
        const values = inputs.map(({ block_id: block, element }) => {
          const value = typed[block] ?? element.initial_value ?? element.initial_option?.value ?? null
          return [block, { [element.action_id]: element.options ? { selected_option: value && { value } } : { value } }]
        })
        return interact({
          type: 'view_submission',
          view: { id, callback_id, private_metadata, state: { values: Object.fromEntries(values) } },
        })
      },
    }
  }

  const about = (word) => slack.messages.filter((message) => !message.isDeleted && textOf(message).includes(word))
  return Object.assign(slack, {
    settings: { ...settings, apiUrl: `${address}/api/` },
    person,
    about,
    /** Waits until the latest message that holds `word` says this. */
    async shows(word, text) {
      await expect.poll(() => textOf(about(word).at(-1))).toContain(text)
      return structuredClone(about(word).at(-1))
    },
  })
}
