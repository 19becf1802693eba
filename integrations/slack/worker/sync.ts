import type { SlackSettings } from '../../../core/config/hooks.ts'
import { isFinal, type RequestRecord } from '../../../core/model/record.ts'
import { isRolloutId } from '../../../core/model/rollout.ts'
import { milliseconds } from '../../../core/util/duration.ts'
import { retryAfter } from '../../../core/util/retry-after.ts'
import { failedWith, ServiceError, unless } from '../../../core/util/service-error.ts'
import { routedRollout } from '../../../services/notifications/routed-rollout.ts'
import type { SyncTasks } from '../../../store/outbox/sync-tasks.ts'
import { type Handler, Postponed, type SyncContext } from '../../common/sync-context.ts'
import { hashOf } from '../../webhook/payload.ts'
import { type Message, section } from '../blocks.ts'
import { slackChannel } from '../channel.ts'
import { callSlack } from '../client.ts'
import { aboutRequest, aboutStack } from '../messages.ts'
import { aboutRollout } from '../rollout-message.ts'
import type { Place, Reply, RequestMessage, SlackTaskState } from '../sync-tasks.ts'
import { type Urgency, withinRateLimit } from './rate-limit.ts'

const OUT_OF_REACH = ['channel_not_found', 'not_in_channel', 'is_archived', 'restricted_action']
const LITERAL = { parse: 'none', link_names: false } as const
const REPLACED = 'This request goes on in a later message.'

interface Connection {
  settings: SlackSettings
  timeout: number
  tasks: SyncTasks
  urgency: Urgency
}

interface Shown {
  record: Pick<RequestRecord, 'status' | 'plan' | 'waiting'>
  message: Message
}

export const slackHandler: Handler<SlackTaskState> = async (task) => {
  const { config, store, state } = task
  if (!config.hooks.slack) throw new ServiceError("this worker's config has no hooks.slack")
  const timeout = milliseconds(config.callbacks.timeout)
  const slack: Connection = { settings: config.hooks.slack, timeout, tasks: store.syncTasks, urgency: 'outcome' }
  if (state.kind === 'request') return keepUpToDate({ ...task, state }, slack)
  await (state.kind === 'reply' ? reply(state, slack) : post(slack, state.channel, aboutStack(state, config.publicUrl)))
  return 'over'
}

async function keepUpToDate(task: SyncContext<RequestMessage>, slack: Connection): Promise<'over' | undefined> {
  const { state, save } = task
  const shown = await (isRolloutId(state.request) ? rolloutNow(task) : requestNow(task))
  if (!shown) return 'over'
  const { record, message } = shown
  const hash = hashOf(JSON.stringify(message))
  if (state.posted?.hash !== hash) {
    const urgency = urgencyOf(record, state)
    const asksFor =
      urgency === 'approval'
        ? `${record.status === 'awaiting_promotion' ? 'canaries ' : ''}${record.plan ?? ''}`
        : undefined
    state.posted = { ...(await show({ ...slack, urgency }, state, message, asksFor)), hash, asksFor }
    await save()
  }
  for (const place of state.replaced ?? []) {
    await update(slack, place, { text: REPLACED, blocks: [section(REPLACED)] })
    state.replaced = state.replaced?.slice(1)
    await save()
  }
  return undefined
}

async function requestNow({ config, store, state }: SyncContext<RequestMessage>): Promise<Shown | undefined> {
  const record = (await store.requests.unlessPruned(state.request))?.record
  if (!record) return undefined
  const events = record.status === 'running' ? await store.events.all(record.id) : []
  const stack = record.action === 'check' && record.changes.length > 0 && (await store.stacks.get(record.stack))
  const drifted = stack ? { ...stack, revision: record.revision ?? 0 } : undefined
  return { record, message: aboutRequest(record, { events, drifted, publicUrl: config.publicUrl ?? state.origin }) }
}

async function rolloutNow({ config, store, state }: SyncContext<RequestMessage>): Promise<Shown | undefined> {
  const rollout = await store.rollouts.brief(state.request)
  const record = rollout && (await store.rollouts.record(rollout))
  if (!record) return undefined
  const message = aboutRollout(routedRollout(record, config.notify, slackChannel, state.channel))
  return { record: { ...record, waiting: null }, message }
}

function urgencyOf({ status, waiting }: Shown['record'], { posted }: RequestMessage): Urgency {
  if (status === 'awaiting_approval' || status === 'awaiting_promotion') return 'approval'
  const isHeld = waiting?.reason === 'frozen' || waiting?.reason === 'scheduled'
  return isFinal(status) || isHeld || posted?.asksFor ? 'outcome' : 'progress'
}

/** A call for approval does not wait for a pause in updates: it is posted anew, which Slack limits apart. */
async function show(slack: Connection, state: RequestMessage, message: Message, asksFor?: string): Promise<Place> {
  const { posted, channel, user, replaced = [] } = state
  const anew = (): Promise<Place> =>
    post(slack, channel, message).catch((error) =>
      user && failedWith(error, ...OUT_OF_REACH) ? post(slack, user, message) : Promise.reject(error),
    )
  if (!posted) return anew()
  const isUpdated = await update(slack, posted, message).catch((error) =>
    error instanceof Postponed && asksFor && asksFor !== posted.asksFor ? false : Promise.reject(error),
  )
  if (isUpdated) return posted
  const place = await anew()
  if (isUpdated === false) state.replaced = [...replaced, { channel: posted.channel, ts: posted.ts }]
  return place
}

/** Gives nothing if the message has been deleted. */
function update(slack: Connection, { channel, ts }: Place, message: Message): Promise<true | undefined> {
  return withinRateLimit(slack.tasks, { method: 'chat.update', channel, urgency: slack.urgency }, () =>
    callSlack(slack.settings, slack.timeout, ({ chat }) => chat.update({ channel, ts, ...message, ...LITERAL })),
  ).then(() => true, unless('message_not_found'))
}

async function post({ settings, timeout, tasks, urgency }: Connection, to: string, message: Message): Promise<Place> {
  const plain = { ...LITERAL, mrkdwn: false, unfurl_links: false, unfurl_media: false }
  const { channel = to, ts = '' } = await withinRateLimit(
    tasks,
    { method: 'chat.postMessage', channel: to, urgency },
    () => callSlack(settings, timeout, ({ chat }) => chat.postMessage({ channel: to, ...message, ...plain })),
  )
  return { channel, ts }
}

async function reply({ url, message, replaces }: Reply, { settings, timeout }: Connection): Promise<void> {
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
  const downForMs = retryAfter(headers.get('retry-after') ?? '')
  if (status === 429) throw new Postponed(Math.max(downForMs, 1000), 'Slack limits replies to clicks')
  throw new ServiceError(`Slack answered ${status} to the reply to a click`, { downForMs, final: status < 500 })
}
