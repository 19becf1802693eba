import { allowedBy } from '../core/config/allow-list.ts'
import type { Config } from '../core/config/schema.ts'
import type { PackageName } from '../core/config/target.ts'
import { StackhandError } from '../core/errors.ts'
import { demand, type Principal } from '../core/identity.ts'
import { scalarText } from '../core/input/as-typed.ts'
import type { Parsed } from '../core/input/parse.ts'
import { Problems } from '../core/input/problems.ts'
import { didYouMean, suggest } from '../core/input/suggest.ts'
import { canonicalJson, isPlainObject, own } from '../core/json.ts'
import { ACTIONS } from '../core/request.ts'
import type { Store } from '../core/store/store.ts'
import { type Validated, validateRequest } from '../stacks/validate.ts'

export interface Submission {
  /** Called once the sender is known to be within its rate. */
  parse(): Parsed
  principal: Principal
  channel: string
  idempotencyKey?: string
}

/** Checks a request and queues it, without calling any target. Every trigger comes through here. Gives its ID. */
export async function submit(config: Config, store: Store, submission: Submission): Promise<string> {
  const { principal, channel, idempotencyKey: key } = submission
  await store.admission.countCall(principal, config.limits.requestsPerMinute)
  const body = submission.parse()
  const idempotency = key === undefined ? undefined : { key, body: canonicalJson(body.value) }
  // First, because a retry must get its answer even if the request could not be made again, as after a destroy.
  const earlier = idempotency && (await store.admission.earlier(principal, idempotency))
  if (earlier) return earlier

  const problems = new Problems(body.lineOf)
  refuseTooManyResources(body.value, config.limits.resources, problems)
  const validated = validateRequest(body.value, problems, config.limits)
  const { request } = validated
  if (ACTIONS.includes(request.action)) demand(principal, request.action)
  if (validated.imports) demand(principal, 'import')
  const url = request.callback?.url
  if (typeof url === 'string' && !allowedBy(config.callbacks.allow, url)) {
    problems.add(['callback', 'url'], "is not under any entry of callbacks.allow in stackhand's config")
  }

  // The line is read first: an apply leaves it only after its stack has been stored.
  const name = scalarText(request.stack) ?? ''
  const [pending, stack] = await Promise.all([store.requests.pendingTarget(name), store.stacks.get(name)])
  if (!request.document && !stack && !pending && problems.count === 0) throw await unknownStack(store, request.stack)
  const target = chooseTarget(config, validated, stack?.target, pending, problems)
  problems.throwIfAny()
  return store.admission.submit({ ...request, target }, { principal, channel, idempotency }, config)
}

/** Before anything is evaluated, so that the answer is quick. */
function refuseTooManyResources(body: unknown, most: number, problems: Problems): void {
  for (const [field, value] of Object.entries(isPlainObject(body) ? body : {})) {
    const count = field.toLowerCase() === 'resources' && isPlainObject(value) ? Object.keys(value).length : 0
    if (count > most) problems.add([field], `has ${count}, and a stack may have ${most} (limits.resources); split it`)
  }
  problems.throwIfAny()
}

export async function unknownStack(store: Store, name: string): Promise<StackhandError> {
  const hint = didYouMean(
    name,
    (await store.stacks.list(200)).items.map((stack) => stack.name),
  )
  return new StackhandError('not_found', `there is no stack "${name}"${hint}`)
}

function chooseTarget(
  { targets }: Config,
  { request, packages }: Validated,
  bound: string | undefined,
  pending: string | undefined,
  problems: Problems,
): string {
  const names = Object.keys(targets)
  const name = request.target ?? bound ?? pending ?? (names.length === 1 ? names[0] : undefined)
  const target = typeof name === 'string' ? own(targets, name) : undefined
  if (name === undefined) problems.add(['target'], `is required for a new stack; the choices are ${names.join(', ')}`)
  else if (typeof name !== 'string') return ''
  else if (!target) problems.add(['target'], `unknown target "${name}"${suggest(name, names)}`)
  else if (bound !== undefined && bound !== name) {
    problems.add(['target'], `the stack is bound to "${bound}"; use another stack name for "${name}"`)
  }
  for (const [kind, path] of target ? packages : []) {
    if (!target?.[kind as PackageName]) problems.add(path, `needs ${kind}, and target "${name}" has no ${kind} block`)
  }
  return name ?? ''
}
