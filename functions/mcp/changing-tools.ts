import { z } from 'zod'
import { parseText } from '../../core/input/parse.ts'
import { checked } from '../../core/input/validate.ts'
import { OPERATIONS, operationSchema } from '../../core/model/operation.ts'
import { isFinal } from '../../core/model/record.ts'
import { requestSchema } from '../../core/model/request.ts'
import { badRequest } from '../../core/util/errors.ts'
import { filterValues, isPlainObject, type Json, type Properties } from '../../core/util/json.ts'
import * as useCases from '../../services/use-cases.ts'
import { fieldOf, withoutFields } from '../../stacks/document/request-file.ts'
import type { Queued } from '../../store/requests/admission.ts'
import { aboutRequest } from './answers.ts'
import { type Answer, changingTool, readingTool, stack, type Tool, type ToolCall, USUAL_WAIT_S } from './tool.ts'

const request = z.union([z.record(z.string(), z.unknown()), z.string()])
const reason = requestSchema.shape.reason.describe('Why, for the approver and the audit log')
const idempotencyKey = z
  .string()
  .min(1)
  .max(200)
  .optional()
  .describe('Any new text. A retry with the same one is not sent twice')
const repair = z.strictObject({ stack, reason, ifRevision: requestSchema.shape.ifRevision })

const FORMS = `An object, or YAML or JSON text, in one of these forms:
{ stack, template, parameters: {…} } makes or replaces a stack from a template.
{ stack, set: {…} } changes only these parameters or variables.
{ stack, resources: { NAME: { type, properties } }, variables?, outputs? } is Pulumi YAML with \${NAME.output} references. It is the whole state: a resource that it leaves out is deleted.
{ stack, action: destroy | rollback | repair }.
Add target for a new stack if there are several, reason to say why, and ttl (such as 8h) for one that expires.`

export const CHANGING_TOOLS: Record<string, Tool> = {
  plan: readingTool(
    'Shows what a request would change, and gives the digest that apply needs. It changes nothing.',
    { request: request.describe(FORMS) },
    async (call, input) => outcomeOf(call, await send(call, input.request)),
  ),

  apply: changingTool(
    'Carries out a request that you have planned. It is refused unless it would still do exactly what that plan showed.',
    {
      request: request.describe('The very request that you gave to plan'),
      digest: z.string('is required; call plan first').min(1).max(200).describe("From plan's answer"),
      idempotencyKey,
    },
    async (call, input) => outcomeOf(call, await send(call, input.request, input.digest, input.idempotencyKey)),
  ),

  operate: changingTool(
    "Restarts or scales a stack's Nomad job, or dispatches a parameterized one. The stack's document stays as it is.",
    {
      stack,
      action: z.enum(OPERATIONS),
      ...operationSchema.shape,
      count: operationSchema.shape.count.nullable(),
      reason,
      idempotencyKey,
    },
    async (call, { idempotencyKey, ...fields }) => {
      const parse = () => ({ value: fields as Json })
      return outcomeOf(call, await useCases.submitRequest(call, { parse, idempotencyKey }))
    },
  ),
}

/** Without a digest it is a plan, whatever the request says, and with one it is held to that plan. */
async function send(call: ToolCall, given: Properties | string, ifPlan?: string, key?: string): Promise<Queued> {
  const text = typeof given === 'string' ? given : JSON.stringify(given)
  const { value, lineOf } = parseText(text, 'invalid_document', call.config.limits)
  if (!isPlainObject(value)) throw badRequest('the request must be a map, such as { "stack": "shop", "set": { … } }')
  const written = fieldOf(value, 'action') ?? 'apply'
  const action = written === 'plan' ? (fieldOf(value, 'planOf') ?? 'apply') : written
  const rest = withoutFields(value, ['action', 'planOf', 'ifPlan'])
  if (action === 'repair') {
    const { stack, ...fields } = checked(repair, rest)
    return useCases.repairStack(call, stack, { ...fields, ...(ifPlan ? { ifPlan } : { action: 'plan' }) }, key)
  }
  // Without `planOf`, the permission to plan is enough.
  const fields = ifPlan ? { action, ifPlan } : { action: 'plan', planOf: action === 'apply' ? undefined : action }
  const sent = { ...rest, ...filterValues(fields, (one) => one !== undefined) } as Json
  const parse = () => ({ value: sent, lineOf: typeof given === 'string' ? lineOf : undefined })
  return useCases.submitRequest(call, { parse, idempotencyKey: key })
}

async function outcomeOf(call: ToolCall, { id }: Queued): Promise<Answer> {
  const record = await useCases.getRequest(call, id, { seconds: USUAL_WAIT_S, signal: call.signal })
  const isError = isFinal(record.status) && record.status !== 'succeeded'
  return { ...aboutRequest(record, call.config.publicUrl), isError }
}
