import { describeDriftStatus } from '../../../core/model/drift-status.ts'
import { describeOverride } from '../../../core/model/operation.ts'
import { isFinal, type RequestRecord } from '../../../core/model/record.ts'
import { changeLines, pageOf } from '../../../core/render/summary.ts'
import type { TemplateView } from '../../../services/stacks/templates.ts'
import {
  getDrift,
  getRequest,
  getStack,
  getTemplate,
  listRequests,
  listTemplates,
} from '../../../services/use-cases.ts'
import { describeParameter } from '../../../stacks/templates/parameter-text.ts'
import { button, code, context, header, type Message, say, section } from '../blocks.ts'
import { aboutRequest, driftButtons } from '../messages.ts'
import type { Interaction } from './interaction.ts'

// The answers to the commands that only look.

const MOST_TEMPLATES = 40
const MOST_REQUESTS = 15

export async function showTemplates(interaction: Interaction, name?: string): Promise<Message> {
  const offer = ({ name, description }: TemplateView): Message['blocks'][number] =>
    section([name, description].filter(Boolean).join(': '), button('new', 'Use it', [name]))
  if (name !== undefined) {
    const template = await getTemplate(interaction, name)
    const lines = Object.entries(template.parameters).map(([field, one]) =>
      [field, ...describeParameter(one)].join('  '),
    )
    return { text: name, blocks: [offer(template), ...code(lines)] }
  }
  const all = await listTemplates(interaction)
  const title = all.length > 0 ? 'You may use these templates:' : 'There is no template that you may use.'
  return say(
    title,
    ...all.slice(0, MOST_TEMPLATES).map(offer),
    ...code(all.slice(MOST_TEMPLATES).map((one) => one.name)),
  )
}

export async function showRequest(interaction: Interaction, id: string): Promise<Message> {
  const { config, origin } = interaction
  return aboutRequest(await getRequest(interaction, id), { publicUrl: config.publicUrl ?? origin })
}

export async function showStack(interaction: Interaction, name: string): Promise<Message> {
  const { config, origin } = interaction
  const stack = await getStack(interaction, name)
  const { changes } = await getDrift(interaction, name)
  const { revision, target, owner, template, expiresAt, drift, outputs, resources, overrides } = stack
  const facts = [
    `revision ${revision} on ${target}, owned by ${owner}, with ${resources.length} resources`,
    template && `from the template ${template.name}`,
    expiresAt && `expires at ${expiresAt}`,
    ...overrides.map(describeOverride),
    `drift: ${describeDriftStatus(drift)}${drift.cause ? ` (${drift.cause})` : ''}`,
  ]
  const values = (kind: string, named: object): string[] =>
    Object.entries(named).map(([field, value]) => `${kind} ${field} = ${JSON.stringify(value)}`)
  const lines = [
    ...changeLines(changes),
    ...values('value', template?.parameters ?? {}),
    ...values('output', outputs),
    ...(await latest(interaction, name)).slice(0, 5).map(lineOf),
  ]
  const url = pageOf(config.publicUrl ?? origin, 'stacks', name)
  return {
    text: name,
    blocks: [
      header(name),
      section(facts.filter(Boolean).join('\n')),
      ...code(lines, { url }),
      ...(changes.length > 0 ? driftButtons(stack) : []),
      context(`last changed at ${stack.updatedAt}`, { url, label: 'Open' }),
    ],
  }
}

export async function showRecent(interaction: Interaction): Promise<Message> {
  const records = (await latest(interaction)).filter(
    ({ status, requester }) => !isFinal(status) || requester === interaction.access.name,
  )
  const title = records.length > 0 ? 'Open requests, and your latest:' : 'No recent request is open, or yours.'
  return say(title, ...code(records.slice(0, MOST_REQUESTS).map(lineOf)))
}

async function latest(interaction: Interaction, stack?: string): Promise<RequestRecord[]> {
  return (await listRequests(interaction, { stack, limit: stack ? 5 : 100, brief: true })).items
}

function lineOf({ id, action, stack, status, requester }: RequestRecord): string {
  return `${id}  ${action} of ${stack} by ${requester}: ${status.replace('_', ' ')}`
}
