import type { SlackSettings } from '../../../core/config/hooks.ts'
import type { Json, Properties } from '../../../core/util/json.ts'
import type { Caller } from '../../../services/access/caller.ts'
import { submitRequest } from '../../../services/use-cases.ts'
import type { Message } from '../blocks.ts'
import { requestMessage } from '../sync-tasks.ts'

/** One command, click or form of a person whom the config knows. */
export interface Interaction extends Caller {
  settings: SlackSettings
  /** Slack's IDs. */
  user: string
  conversation: string
  trigger: string
  /** The same for a delivery that is sent again. */
  key: string
  /** Where Slack reached us. */
  origin: string
}

/** What an interaction has come to. */
export interface Answer {
  /** For that person's eyes only, unless it `isPublic`. */
  message?: Message
  isPublic?: boolean
  /** It takes the place of the message whose button was clicked. */
  replaces?: boolean
  /** The request that it has made. */
  request?: string
}

/** Submits a request, and has a message in the conversation follow it. */
export async function ask(interaction: Interaction, request: Properties, once = interaction.key): Promise<string> {
  const parse = (): { value: Json } => ({ value: request as Json })
  const { id } = await submitRequest(interaction, { parse, once })
  return follow(interaction, id)
}

export async function follow({ store, conversation, user, origin }: Interaction, request: string): Promise<string> {
  await store.syncTasks.post(requestMessage({ request, channel: conversation || user, user, origin }))
  return request
}
