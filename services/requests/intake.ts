import { allowedBy } from '../../core/config/allow-list.ts'
import { pluginSettings } from '../../core/config/providers.ts'
import type { Config } from '../../core/config/schema.ts'
import { providerBlocks } from '../../core/config/target.ts'
import { scalarText } from '../../core/input/as-typed.ts'
import type { Parsed } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import { lifetimeOf } from '../../core/model/lifetime.ts'
import {
  ACTIONS,
  type ChangeRequest,
  intendedAction,
  RESOURCES_REQUIRED,
  staleRevision,
} from '../../core/model/request.ts'
import type { Grant } from '../../core/model/roles.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { acceptWindow } from '../../core/model/window.ts'
import { hasCode } from '../../core/util/errors.ts'
import { canonicalJson, isPlainObject, own } from '../../core/util/json.ts'
import { type Analysis, analyzeDocument } from '../../stacks/document/analyze.ts'
import { PLUGIN_PACKAGE } from '../../stacks/provider/resource.ts'
import type { LookedUp, Queued } from '../../store/requests/admission.ts'
import { type Caller, countCall } from '../access/caller.ts'
import { unknownStack } from '../access/visibility.ts'
import { refuseConversion } from './conversion.ts'
import { enqueue, type Prepared, type Source } from './enqueue.ts'
import { type Asker, intentOf, requireSecret, underPermission } from './intent.ts'
import { admitDestination } from './move.ts'
import { namingOf, requireActionOrFreeName } from './naming.ts'
import { operandOf } from './operation.ts'
import { promoted } from './promote.ts'
import { type Validated, validateRequest } from './validate.ts'

export interface Submission
  extends Pick<Source, 'origin' | 'series' | 'syncLease'>,
    Pick<ChangeRequest, 'mapping' | 'needsApproval' | 'isFromFile'> {
  /** Called once the sender is known to be within its rate. */
  parse(): Parsed
  /** A guess at its stack, which saves a call to Redis if it is right. */
  likelyStack?: string
  idempotencyKey?: string
  /** Like an idempotency key, but a repeat gets the first request whatever it would ask now. */
  once?: string
}

/** Checks a request as someone wrote it, and queues it, without calling any target. */
export async function submit(caller: Caller, submission: Submission): Promise<Queued> {
  const { once, idempotencyKey: key = once, origin, series, syncLease } = submission
  const lookedUp = await countCall(caller, submission.likelyStack)
  const body = submission.parse()
  const idempotency = key === undefined ? undefined : { key, body: once === undefined ? canonicalJson(body.value) : '' }
  const sender = { principal: caller.access.principal, channel: caller.channel, idempotency, origin, series, syncLease }
  let name: string | undefined
  return enqueue(caller, sender, () => {
    const problems = new Problems(body.lineOf)
    refuseTooManyResources(body.value, caller.config.limits.resources, problems)
    const validated = validateRequest(caller.registry, body.value, problems, caller.config.limits)
    name = scalarText(validated.request.stack) ?? ''
    return prepare(caller, name, validated, submission, problems, lookedUp)
  }).catch((error) => {
    if (hasCode(error, 'forbidden')) error.about = name
    throw error
  })
}

export async function prepare(
  { config, registry, store, access }: Caller,
  name: string,
  { request: asked, analysis, promote }: Validated,
  { needsApproval, isFromFile, mapping }: Omit<Submission, 'parse'>,
  problems: Problems,
  lookedUp?: LookedUp,
): Promise<Prepared> {
  if (ACTIONS.includes(intendedAction(asked)) && !asked.set) underPermission(asked, (one) => access.require(one))
  checkCallback(asked, config, problems)
  const window = acceptWindow(asked, problems)
  const { pending, stack } = lookedUp?.name === name ? lookedUp : await store.admission.lookUp(name)
  const makesStack = asked.document !== undefined || asked.template !== undefined
  if (!makesStack && !stack && !pending && problems.count === 0) throw await unknownStack(store, access, name)
  const target = chooseTarget(config, asked.target, stack?.target ?? pending, problems)
  const asker = { access, config, place: { stack: name, target: stack?.target ?? target, owner: stack?.owner } }
  if (analysis) checkPackages(analysis, config, target, problems)
  problems.throwIfAny()

  const template = promote
    ? await promoted(promote, asked.template?.parameters ?? {}, { store, access, config }, problems)
    : asked.template
  problems.throwIfAny()
  const request = { ...asked, ...window, target, template, needsApproval, isFromFile, mapping }
  const grants = await precheck(
    request,
    { stack, isBusy: pending !== undefined, analysis },
    asker,
    { registry, store },
    problems,
  )
  return { request, owner: stack?.owner, naming: stack ? undefined : namingOf(request, asker, grants) }
}

/** Refuses now what the worker would refuse later. With others in the queue, the stack may be different by then. */
async function precheck(
  request: ChangeRequest,
  { stack, isBusy, analysis }: { stack: StackBrief | undefined; isBusy: boolean; analysis: Analysis | undefined },
  asker: Asker,
  { registry, store }: Pick<Caller, 'registry' | 'store'>,
  problems: Problems,
): Promise<Grant[]> {
  const { access, place, config } = asker
  const grants = requireActionOrFreeName(request, asker)
  if (stack && stack.target !== request.target) {
    problems.add(['target'], `the stack is bound to "${stack.target}"; use another stack name for "${request.target}"`)
  }
  if (request.onlyOutputs && !isBusy && stack?.resourceCount) problems.add(['resources'], RESOURCES_REQUIRED)
  for (const [permission, uses] of analysis?.permissions ?? []) access.require(permission, place, uses)
  for (const secret of analysis?.secrets ?? []) requireSecret(access, place, secret)
  if (analysis?.imports) access.require('import', place)
  if (request.move) admitDestination(access, request, request.move.to, await store.stacks.brief(request.move.to))
  const { ifRevision, template, set } = request
  const revision = stack?.revision ?? 0
  if (ifRevision !== undefined && (isBusy ? revision > ifRevision : revision !== ifRevision))
    throw staleRevision(ifRevision, revision)
  if (stack && !isBusy && request.operation)
    operandOf(registry, (await store.stacks.get(stack.name))?.resources ?? [], request.operation, problems)
  if (stack && !isBusy) await refuseConversion(store, request, access.principal.name, stack)

  if (intendedAction(request) === 'apply' && !(isBusy && !template && !analysis)) {
    const base =
      stack && (template || set || request.ttl !== undefined) ? await store.stacks.revision(stack) : undefined
    const intent = intentOf(registry, request, base, asker, problems)
    problems.throwIfAny()
    if (intent && !analysis)
      checkPackages(
        analyzeDocument(registry, intent.document, place.stack, problems, { limits: config.limits }),
        config,
        request.target,
        problems,
      )
    lifetimeOf(request, { stack, template: (intent ?? base)?.template, previous: stack?.template?.name, grants })
  }
  problems.throwIfAny()
  return grants
}

export function checkCallback(asked: Pick<ChangeRequest, 'callback'>, config: Config, problems: Problems): void {
  const url = asked.callback?.url
  if (typeof url === 'string' && !allowedBy(config.callbacks.allow, url)) {
    problems.add(['callback', 'url'], "is not under any entry of callbacks.allow in stackhand's config")
  }
}

/** Before anything is evaluated, so that the answer is quick. */
function refuseTooManyResources(body: unknown, most: number, problems: Problems): void {
  for (const [field, value] of Object.entries(isPlainObject(body) ? body : {})) {
    const count = field.toLowerCase() === 'resources' && isPlainObject(value) ? Object.keys(value).length : 0
    if (count > most) problems.add([field], `has ${count}, and a stack may have ${most} (limits.resources); split it`)
  }
  problems.throwIfAny()
}

function chooseTarget(
  { targets }: Config,
  named: string | undefined,
  bound: string | undefined,
  problems: Problems,
): string {
  const names = Object.keys(targets)
  const name = named ?? bound ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined) problems.add(['target'], `is required for a new stack; the choices are ${names.join(', ')}`)
  else if (typeof name !== 'string') return ''
  else if (!own(targets, name)) problems.add(['target'], `unknown target "${name}"${suggest(name, names)}`)
  return name ?? ''
}

function checkPackages({ packages }: Analysis, { targets, providers }: Config, name: string, problems: Problems): void {
  const target = own(targets, name)
  if (!target) return
  const plugins = Object.keys(pluginSettings(providers, target)).map((provider) => PLUGIN_PACKAGE + provider)
  for (const [kind, path] of packages) {
    if (!own(providerBlocks(target), kind) && !plugins.includes(kind))
      problems.add(path, `needs ${kind}, and target "${name}" has no ${kind} block`)
  }
}
