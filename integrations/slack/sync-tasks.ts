import type { Change } from '../../core/model/record.ts'
import type { SyncTask } from '../../store/outbox/deliveries.ts'
import { syncTaskId } from '../../store/outbox/sync-tasks.ts'
import type { Message } from './blocks.ts'

/** The one message about a request or a rollout in a channel. */
export interface RequestMessage {
  kind: 'request'
  request: string
  channel: string
  /** Who is written to instead, if the app cannot post in the channel. */
  user?: string
  /** Where Slack reached us, for links if the config has no `publicUrl`. */
  origin?: string
  /** `asksFor` is the plan whose approval it asks for. */
  posted?: Place & { hash: string; asksFor?: string }
  /** Earlier messages about the request, which have yet to say that a later one has taken their place. */
  replaced?: Place[]
}

export interface Place {
  channel: string
  ts: string
}

/** An event of a stack, for a notify route. */
export interface Notice {
  kind: 'notice'
  channel: string
  type: string
  stackId: string
  data: {
    stack: string
    target: string
    owner: string
    changes?: Change[]
    cause?: string | null
    revision?: number
    repairing?: boolean
    expiresAt?: string
  }
}

/** The answer to a click, which only whoever clicked sees. */
export interface Reply {
  kind: 'reply'
  url: string
  message: Message
  /** It takes the place of the message that had the button. */
  replaces: boolean
}

export type SlackTaskState = RequestMessage | Notice | Reply

export function requestMessage(state: Omit<RequestMessage, 'kind'>): SyncTask<RequestMessage> {
  const { request, channel } = state
  return { id: syncTaskId('slack', request, channel), state: { kind: 'request', ...state }, watches: [request] }
}

export function once(state: Notice | Reply): SyncTask<SlackTaskState> {
  return { id: syncTaskId('slack'), state }
}
