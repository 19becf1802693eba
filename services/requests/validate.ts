import { withoutExtensions } from '../../core/config/resolve.ts'
import { scalarText } from '../../core/input/as-typed.ts'
import type { DocumentLimits } from '../../core/input/limits.ts'
import type { Problems } from '../../core/input/problems.ts'
import { kindOf, validate } from '../../core/input/validate.ts'
import { isOperation, OPERATIONS } from '../../core/model/operation.ts'
import {
  type ChangeRequest,
  intendedAction,
  RESOURCES_REQUIRED,
  type RequestFields,
  requestSchema,
  type StackDocument,
} from '../../core/model/request.ts'
import { checkWindow, windowFields } from '../../core/model/window.ts'
import { isPlainObject, type Properties } from '../../core/util/json.ts'
import { type Analysis, analyzeDocument } from '../../stacks/document/analyze.ts'
import { readConfig } from '../../stacks/document/config.ts'
import { checkKept } from '../../stacks/document/kept-values.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import { moveIn } from './move.ts'
import { operationIn } from './operation.ts'

export interface Validated {
  request: Omit<ChangeRequest, 'target'> & { target?: string }
  /** Of a document that the request itself carries. */
  analysis?: Analysis
  promote?: RequestFields['promote']
}

/** The fields that only some actions take. */
const ONLY_FOR: Partial<Record<keyof RequestFields, string[]>> = {
  template: ['apply', 'plan'],
  parameters: ['apply', 'plan'],
  set: ['apply', 'plan'],
  keep: ['apply', 'plan'],
  promote: ['apply', 'plan'],
  upgrade: ['apply', 'plan'],
  adopt: ['apply', 'plan'],
  replace: ['apply', 'plan'],
  ttl: ['apply', 'plan'],
  drift: ['apply', 'plan'],
  onFailure: ['apply', 'plan'],
  revision: ['rollback'],
  ifPlan: ['apply', 'plan', 'destroy', 'rollback', 'release', 'move', ...OPERATIONS],
  resource: ['move', ...OPERATIONS],
  to: ['move'],
  as: ['move'],
  group: ['restart', 'scale'],
  count: ['scale'],
  for: ['scale'],
  meta: ['dispatch'],
  payload: ['dispatch'],
}

const RESTRICTED = Object.entries(ONLY_FOR)

const FORMS = ['resources', 'template', 'set', 'promote'] as const

/** Finds all that is wrong with a request without asking a server. The result is sound if no problem was added. */
export function validateRequest(
  registry: Registry,
  body: unknown,
  problems: Problems,
  limits?: DocumentLimits,
): Validated {
  if (!isPlainObject(body)) {
    problems.add([], `a request is a map with "stack" and "resources", but this is ${kindOf(body)}`)
    throw problems.toError()
  }
  // `validate` knows no unions, so `drift: false` goes past it.
  const optOut = Object.keys(body).find(
    (field) => /^drift$/i.test(field) && /^false$/i.test(scalarText(body[field]) ?? ''),
  )
  const fields = validate(requestSchema, withoutExtensions(optOut ? { ...body, [optOut]: {} } : body), problems)
  // To `validate`, null is the same as leaving a field out.
  const clears = (name: string): boolean =>
    Object.entries(body).some(([field, value]) => field.toLowerCase() === name && value === null)
  const { stack, action, planOf, target, reason, callback, resources, set, upgrade, revision, breakGlass } = fields
  const { notBefore, notAfter } = fields
  const guards = {
    notBefore,
    notAfter,
    ifRevision: fields.ifRevision,
    ifPlan: fields.ifPlan,
    onFailure: fields.onFailure,
    breakGlass,
  }
  const ttl = clears('ttl') ? null : fields.ttl
  const drift = clears('drift') ? null : !optOut && fields.drift
  const request = { stack, action, planOf, target, reason, callback, set, upgrade, revision, ttl, drift, ...guards }
  const intended = intendedAction(request)
  if (planOf !== undefined && action !== 'plan') problems.add(['planOf'], 'goes only with the action plan')
  for (const [field, actions] of RESTRICTED) {
    if (field in fields && !actions.includes(intended))
      problems.add([field], `goes only with the action ${actions.join(' or ')}`)
  }
  for (const field of intended === 'check' ? Object.keys(windowFields) : []) {
    if (field in fields) problems.add([field], 'goes only with a change; use drift.schedule for regular checks')
  }
  checkWindow(fields, problems)
  if (breakGlass && !scalarText(reason)?.trim()) problems.add(['reason'], 'is required to break the glass')

  if (isOperation(intended)) {
    const operation = operationIn({ ...fields, count: clears('count') ? null : fields.count }, intended, problems)
    return { request: { ...request, operation } }
  }
  if (intended === 'move') return { request: { ...request, move: moveIn(fields, problems) } }
  if (intended === 'release' && resources !== undefined) {
    const names = Array.isArray(resources) ? resources.map(scalarText) : []
    if (names.length > 0 && !names.includes(undefined)) return { request: { ...request, release: names as string[] } }
    problems.add(['resources'], 'must list the names to release; leave it out to release the whole stack')
  }
  if (intended !== 'apply') return { request }

  const { template, parameters = {}, promote, replace, keep } = fields
  const onlyOutputs = fields.outputs !== undefined && FORMS.every((form) => fields[form] === undefined)
  const wanted = onlyOutputs ? {} : resources
  if (
    checkForm({ ...fields, config: hasConfig(fields) || undefined, resources: wanted, ttl, drift }, problems) !==
    'resources'
  ) {
    const use = (template ?? promote) === undefined ? undefined : { name: template ?? '', parameters }
    return {
      request: {
        ...request,
        replace,
        keep,
        adopt: fields.adopt,
        template: use,
        set: set ?? ((upgrade || replace) && !use ? {} : undefined),
      },
      promote,
    }
  }
  if (!isPlainObject(wanted))
    problems.add(['resources'], `must be a map from names to resources, not ${kindOf(resources)}`)
  const section = (value: unknown): unknown => (isPlainObject(value) ? value : {})
  const config = isPlainObject(fields.config) ? readConfig(fields.config, fields.name, problems) : undefined
  const document = {
    ...(config && { config }),
    variables: section(fields.variables),
    resources: section(resources),
    outputs: section(fields.outputs),
  } as StackDocument
  if (Array.isArray(keep)) checkKept(document, keep, problems)
  return {
    request: { ...request, replace, keep, document, ...(onlyOutputs && { onlyOutputs }) },
    analysis: analyzeDocument(registry, document, scalarText(stack) ?? '', problems, { limits }),
  }
}

function hasConfig({ config = {} }: RequestFields): boolean {
  return Object.keys(config).some((name) => name !== 'pulumi:tags')
}

/** Gives the field by which an apply says what it wants, and refuses those that do not go with it. */
function checkForm(fields: Properties, problems: Problems): string | undefined {
  const [form, ...others] = FORMS.filter((field) => fields[field] !== undefined)
  for (const other of others) problems.add([other], `cannot go with "${form}"; a request says what it wants in one way`)
  const companions: Record<string, (string | undefined)[]> = {
    config: ['resources'],
    variables: ['resources'],
    outputs: ['resources'],
    parameters: ['template', 'promote'],
    keep: ['resources', 'template'],
    upgrade: ['template', 'set', undefined],
    adopt: ['template', 'promote', 'set', undefined],
  }
  const strays = Object.entries(companions).filter(
    ([field, forms]) => fields[field] !== undefined && !forms.includes(form),
  )
  const saysSomething =
    form !== undefined ||
    (strays.length === 0 &&
      (fields.ttl !== undefined || fields.drift !== undefined || fields.upgrade || fields.replace))
  if (!saysSomething) {
    problems.add(['resources'], RESOURCES_REQUIRED)
  } else
    for (const [field, forms] of strays) problems.add([field], `goes only with ${forms.filter(Boolean).join(' or ')}`)
  return form
}
