import { z } from 'zod'
import { DRIFT_STATUSES } from '../../core/model/drift-status.ts'
import { isFinal, isSettled, type Status } from '../../core/model/record.ts'
import { fieldLines } from '../../core/render/fields.ts'
import { shorten } from '../../core/util/shorten.ts'
import * as useCases from '../../services/use-cases.ts'
import { describeParameter } from '../../stacks/templates/parameter-text.ts'
import { aboutRequest, driftLines, paged, stackLine, stackLines } from './answers.ts'
import { from, readingTool, requestId, stack, type Tool, USUAL_WAIT_S } from './tool.ts'

const STACKS_AT_ONCE = 25
const LATEST_REQUESTS = 5

export const READING_TOOLS: Record<string, Tool> = {
  find_types: readingTool(
    "Finds the resource types and data sources that a document can use. Given a type's exact name, it lists its inputs and outputs.",
    { query: z.string().max(200).optional().describe('Words such as "consul key", or a name such as nomad:Job'), from },
    async (call, { query, from }) => {
      const { types, isExact } = await useCases.findTypes(call, query?.trim())
      if (types.length === 0) return { text: 'No type matches. Try fewer words, or none to list all.' }
      const lines = types.flatMap(({ name, kind, description, shapes }) => {
        if (!isExact && types.length > 1) return `${name} (${kind}): ${shorten(description, 100)}`
        const { inputs, outputs } = shapes()
        return [
          `${name} (${kind}): ${description}`,
          'inputs:',
          ...fieldLines(inputs),
          'outputs:',
          ...fieldLines(outputs),
        ]
      })
      return paged(lines, from)
    },
  ),

  find_templates: readingTool(
    "Lists the templates that you may use. Given a template's name, it lists its parameters.",
    { name: z.string().optional(), from },
    async (call, { name, from }) => {
      if (name === undefined) {
        const lines = (await useCases.listTemplates(call)).map((one) => `${one.name}: ${one.description}`)
        return lines.length > 0 ? paged(lines, from) : { text: 'There is no template that you may use.' }
      }
      const { description, targets, ttl, maxTtl, parameters } = await useCases.getTemplate(call, name)
      const lines = Object.entries(parameters).map(
        ([field, one]) => `  ${field}: ${describeParameter(one).filter(Boolean).join('; ')}`,
      )
      const lifetime = [ttl && `ttl: ${ttl} by default`, maxTtl && `ttl: ${maxTtl} at most`]
      return paged(
        [`${name}: ${description}`, `targets: ${targets.join(', ')}`, ...lifetime, 'parameters:', ...lines],
        from,
      )
    },
  ),

  find_stacks: readingTool(
    'Lists the stacks that you may read, with their target, owner and drift.',
    {
      query: z.string().max(200).optional().describe('Part of the name'),
      target: z.string().optional(),
      template: z.string().optional(),
      drift: z.enum(DRIFT_STATUSES).optional(),
      after: z.string().optional().describe('To read on, as the last answer says'),
    },
    async (call, { query, ...filter }) => {
      const { items, next } = await useCases.listStacks(call, {
        ...filter,
        q: query,
        brief: true,
        limit: STACKS_AT_ONCE,
      })
      if (items.length === 0 && !next) return { text: 'No stack matches.' }
      const more = next ? [`There may be more: call again with after: ${JSON.stringify(next)}`] : []
      return { text: [...items.map(stackLine), ...more].join('\n') }
    },
  ),

  read_stack: readingTool(
    "Gives a stack's parameters, outputs, resources and latest requests.",
    { stack, from },
    async (call, { stack, from }) => {
      const view = await useCases.getStack(call, stack)
      const { items } = await useCases.listRequests(call, { stack, brief: true, limit: LATEST_REQUESTS })
      const latest = items.map(
        ({ id, action, requester, status }) => `request ${id}: ${action} by ${requester}, ${status}`,
      )
      return paged([...stackLines(view), ...latest], from)
    },
  ),

  read_drift: readingTool(
    'Says whether the live objects still match a stack, and what differs. To undo drift, plan and apply { stack, action: repair }.',
    { stack, check: z.boolean().optional().describe('Looks now, instead of giving the last finding'), from },
    async (call, { stack, check, from }) => {
      if (!check) return paged(driftLines(await useCases.getDrift(call, stack)), from)
      const { id } = await useCases.submitRequest(call, { parse: () => ({ value: { stack, action: 'check' } }) })
      const record = await useCases.getRequest(call, id, { seconds: USUAL_WAIT_S, signal: call.signal })
      return aboutRequest(record, call.config.publicUrl)
    },
  ),

  read_request: readingTool(
    "Gives a request's status, error, changes and outputs as they are now.",
    { id: requestId, from },
    async (call, { id, from }) => aboutRequest(await useCases.getRequest(call, id), call.config.publicUrl, from),
  ),

  wait: readingTool(
    'Waits until a request ends or comes to need a person. If it needs one already, it waits for their decision and what follows.',
    { id: requestId, seconds: z.int().min(1).max(600).default(USUAL_WAIT_S).describe('How long at most') },
    async (call, { id, seconds }) => {
      const { status: before } = await useCases.getRequest(call, id)
      const until = (status: Status): boolean => isFinal(status) || (isSettled(status) && status !== before)
      const record = await useCases.getRequest(call, id, { seconds, signal: call.signal, until })
      return aboutRequest(record, call.config.publicUrl)
    },
  ),
}
