import { createHmac } from 'node:crypto'
import { Access } from '../../../core/access/access.ts'
import { type SlackSettings, secretsOf } from '../../../core/config/hooks.ts'
import { describeProblem } from '../../../core/input/problems.ts'
import { personWith } from '../../../core/model/identity.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { own } from '../../../core/util/json.ts'
import { auditingDenial } from '../../../services/access/caller.ts'
import { publicError } from '../../../services/public-error.ts'
import type { Delivery } from '../../common/delivery.ts'
import { freshTime, headerOf, mustMatch, type Raw } from '../../common/verify.ts'
import { hashOf, parseBody } from '../../webhook/payload.ts'
import { code, type Message, say } from '../blocks.ts'
import { once } from '../sync-tasks.ts'
import { CLICKS } from './clicks.ts'
import { isVerb, runCommand } from './commands.ts'
import { DECISION_FORM, submitDecisionForm } from './decision-form.ts'
import { asTakenName, type FilledForm, formErrors, submitForm } from './form.ts'
import type { Answer, Interaction } from './interaction.ts'
import { wordsOf } from './words.ts'

type Identified = { id?: string } | null

interface Payload {
  type: string
  user?: Identified
  team?: Identified
  enterprise?: Identified
  channel?: Identified
  trigger_id?: string
  response_url?: string
  actions?: { action_id?: string; value?: string }[]
  view?: FilledForm
}

/** Who sent it, and from where, in Slack's IDs. */
type Sender = Partial<Record<'user' | 'team' | 'enterprise' | 'conversation' | 'trigger', string>>

const nothing = (): Response => new Response(null, { status: 200 })

/** Slack shows only a general failure for any other status, so all that is verified gets a 200 with the reason. */
export async function receiveFromSlack(delivery: Delivery, settings: SlackSettings): Promise<Response> {
  // Slack's probe of the certificate may come unsigned.
  if (/(^|&)ssl_check=1(&|$)/.test(delivery.bytes.subarray(0, 1000).toString())) return nothing()
  verifySlack(delivery, settings)
  const body = parseBody(delivery.bytes) as Record<string, string>
  return body.command
    ? onCommand(delivery, settings, body)
    : onInteraction(delivery, settings, body as unknown as Payload)
}

export function verifySlack(raw: Raw, settings: Pick<SlackSettings, 'signingSecret' | 'previousSigningSecret'>): void {
  const sent = headerOf(raw, 'X-Slack-Signature')
  const time = freshTime(raw, 'X-Slack-Request-Timestamp')
  const sign = (secret: string): string =>
    `v0=${createHmac('sha256', secret).update(`v0:${time}:`).update(raw.bytes).digest('hex')}`
  mustMatch(sent, secretsOf(settings.signingSecret, settings.previousSigningSecret).map(sign), 'signature')
}

async function onCommand(delivery: Delivery, settings: SlackSettings, form: Record<string, string>): Promise<Response> {
  const { command = '', text = '', user_id: user, team_id: team, enterprise_id: enterprise } = form
  const sender = { user, team, enterprise, conversation: form.channel_id, trigger: form.trigger_id }
  // Only the verb is ever noted, since any other word may be a secret.
  const verb = text.trim().split(/\s/)[0]?.toLowerCase() || 'help'
  const result = await runAsSender(
    delivery,
    settings,
    sender,
    `${command} ${isVerb(verb) ? verb : '…'}`,
    (interaction) => runCommand(interaction, wordsOf(text), command),
  )
  const { message, isPublic }: Answer =
    result instanceof StackhandError ? { message: explain(verb === 'new' ? asTakenName(result) : result) } : result
  return message ? Response.json({ response_type: isPublic ? 'in_channel' : 'ephemeral', ...message }) : nothing()
}

async function onInteraction(delivery: Delivery, settings: SlackSettings, payload: Payload): Promise<Response> {
  const { type, view, actions: [action] = [], response_url: url } = payload
  const [user, team, enterprise] = [payload.user?.id, payload.team?.id, payload.enterprise?.id]
  const sender = { user, team, enterprise, conversation: payload.channel?.id, trigger: payload.trigger_id }
  if (type === 'view_submission' && view) {
    const result = await runAsSender(delivery, settings, sender, 'the form', (interaction) =>
      (view.callback_id === DECISION_FORM ? submitDecisionForm : submitForm)(interaction, view),
    )
    if (!(result instanceof StackhandError)) return nothing()
    return Response.json({ response_action: 'errors', errors: formErrors(view, asTakenName(result)) })
  }
  const click = type === 'block_actions' && own(CLICKS, action?.action_id ?? '')
  if (!click) {
    await delivery.note({ outcome: 'ignored', reason: 'it is no command, click or form of ours' })
    return nothing()
  }
  const values = action?.value?.split(' ') ?? []
  const result = await runAsSender(delivery, settings, sender, `the button ${action?.action_id}`, (interaction) =>
    click(interaction, values),
  )
  const { message, replaces = false }: Answer = result instanceof StackhandError ? { message: explain(result) } : result
  // Slack ignores the body of the answer to a click.
  if (message && url) await delivery.store.syncTasks.post(once({ kind: 'reply', url, message, replaces }))
  return nothing()
}

/** Does the work as the sender's person, and notes how it went. */
async function runAsSender(
  { config, registry, store, log, note, bytes, origin }: Delivery,
  settings: SlackSettings,
  sender: Sender,
  event: string,
  handle: (interaction: Interaction) => Promise<Answer>,
): Promise<Answer | StackhandError> {
  const { user = '', conversation = '', trigger = '' } = sender
  const isOurs = [sender.team, sender.enterprise].includes(settings.team)
  const person = isOurs ? personWith(config.people, 'slack', user) : undefined
  const by = person?.name ?? user
  try {
    if (!person) throw unknownSender(sender, isOurs, settings)
    const caller = { config, registry, store, access: new Access(person, config), channel: 'slack', operation: event }
    const interaction = { ...caller, settings, user, conversation, trigger, origin, key: hashOf(bytes) }
    const answer = await auditingDenial(interaction, { operation: event }, () => handle(interaction))
    await note({ outcome: 'accepted', event, by, request: answer.request })
    return answer
  } catch (thrown) {
    const error = publicError(thrown as Error, log)
    if (error.code === 'unavailable')
      return new StackhandError(error.code, 'Redis is down or full; see "status" before you try again')
    const reason = error.code === 'bad_request' ? 'it was not understood' : error.message
    await note({ outcome: 'refused', event, by, reason })
    return error
  }
}

function unknownSender({ user, team }: Sender, isOurs: boolean, { accessHelp }: SlackSettings): StackhandError {
  const message = isOurs
    ? `stackhand does not know you. Ask whoever runs it to add "slack: ${user}" to your entry under people in its config.`
    : `stackhand does not serve this workspace (${team}). Whoever runs it names the workspace in hooks.slack.team.`
  return new StackhandError('forbidden', [message, isOurs && accessHelp].filter(Boolean).join(' '))
}

function explain({ message, problems = [] }: StackhandError): Message {
  return problems.length > 1
    ? say('❌ Nothing was done:', ...code(problems.map(describeProblem)))
    : say(`❌ ${message}`)
}
