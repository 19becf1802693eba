import type { SlackSettings } from '../../core/config/hooks.ts'
import { milliseconds } from '../../core/duration.ts'
import { hashOf } from '../../core/hooks/payload.ts'
import { failedWith, ServiceError, unless } from '../../core/hooks/service-error.ts'
import { retryAfter } from '../../core/retry-after.ts'
import type { Message } from '../../core/slack/blocks.ts'
import { callSlack } from '../../core/slack/client.ts'
import type { Reply, RequestMessage, SlackErrand } from '../../core/slack/errands.ts'
import { aboutRequest, aboutStack } from '../../core/slack/messages.ts'
import type { Handler, Turn } from './turn.ts'

const OUT_OF_REACH = ['channel_not_found', 'not_in_channel', 'is_archived', 'restricted_action']
const LITERAL = { parse: 'none', link_names: false } as const

interface Line {
  settings: SlackSettings
  timeout: number
}

export const tellSlack: Handler<SlackErrand> = async (turn) => {
  const { config, state } = turn
  if (!config.hooks.slack) throw new ServiceError("this worker's config has no hooks.slack")
  const line = { settings: config.hooks.slack, timeout: milliseconds(config.callbacks.timeout) }
  if (state.kind === 'request') return keepUpToDate({ ...turn, state }, line)
  await (state.kind === 'reply' ? reply(state, line) : post(line, state.channel, aboutStack(state, config.publicUrl)))
  return 'over'
}

async function keepUpToDate(
  { config, store, state, save }: Turn<RequestMessage>,
  line: Line,
): Promise<'over' | undefined> {
  const record = (await store.requests.unlessPruned(state.request))?.record
  if (!record) return 'over'
  const events = record.status === 'running' ? await store.events.all(record.id) : []
  const stack = record.action === 'check' && record.changes.length > 0 && (await store.stacks.get(record.stack))
  const drifted = stack ? { ...stack, revision: record.revision ?? 0 } : undefined
  const message = aboutRequest(record, { events, drifted, publicUrl: config.publicUrl ?? state.origin })
  const [hash, { posted, channel, user }] = [hashOf(JSON.stringify(message)), state]
  if (posted?.hash === hash) return undefined

  const updated =
    posted &&
    (await callSlack(line.settings, line.timeout, ({ chat }) =>
      chat.update({ channel: posted.channel, ts: posted.ts, ...message, ...LITERAL }),
    ).catch(unless('message_not_found')))
  const place = updated
    ? posted
    : await post(line, channel, message).catch((error) =>
        user && failedWith(error, ...OUT_OF_REACH) ? post(line, user, message) : Promise.reject(error),
      )
  state.posted = { ...place, hash }
  await save()
  return undefined
}

async function post(line: Line, to: string, message: Message): Promise<{ channel: string; ts: string }> {
  const { channel = to, ts = '' } = await callSlack(line.settings, line.timeout, ({ chat }) =>
    chat.postMessage({ channel: to, ...message, ...LITERAL, mrkdwn: false, unfurl_links: false, unfurl_media: false }),
  )
  return { channel, ts }
}

async function reply({ url, message, replaces }: Reply, { settings, timeout }: Line): Promise<void> {
  const [api, given] = [new URL(settings.apiUrl), URL.parse(url)]
  if (given?.origin !== api.origin && given?.origin !== `https://hooks.${api.host}`) {
    throw new ServiceError("a click's response_url is not Slack's", { final: true })
  }
  const { ok, status, headers, body } = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ ...message, response_type: 'ephemeral', replace_original: replaces }),
    redirect: 'manual',
    signal: AbortSignal.timeout(timeout),
  })
  await body?.cancel()
  if (ok) return
  const pause = { [status === 429 ? 'retryAfterMs' : 'downForMs']: retryAfter(headers.get('retry-after') ?? '') }
  throw new ServiceError(`Slack answered ${status} to the reply to a click`, { ...pause, final: status < 500 })
}
