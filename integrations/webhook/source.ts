import { Access } from '../../core/access/access.ts'
import type { Source } from '../../core/config/hooks.ts'
import { isFinal } from '../../core/model/record.ts'
import { statusOf } from '../../core/util/error-codes.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Caller } from '../../services/access/caller.ts'
import { listRequests } from '../../services/requests/list.ts'
import { withdraw } from '../../services/requests/withdraw.ts'
import { currentOf, isChanging, stackExists } from '../../services/stacks/current.ts'
import { submitRequest } from '../../services/use-cases.ts'
import type { Delivery } from '../common/delivery.ts'
import { verifySource } from '../common/verify.ts'
import {
  type Item,
  inputOf,
  itemsOf,
  type Mapped,
  mapItem,
  principalOfSource,
  requireFewEnough,
  stackOf,
} from './mapping.ts'
import { payloadsOf } from './payload.ts'
import { hasLastingKey, isGuardedByBody, REPLAY, withKey } from './repeats.ts'

interface Result {
  outcome: 'accepted' | 'duplicate' | 'ignored' | 'refused'
  request?: string
  reason?: string
  error?: StackhandError
  /** What it asked for is so already, which is a success. */
  isAlreadySo?: boolean
}

type Call = Delivery & Caller & { source: Source }

/** An item that may make a request. `revision` is the one that `current` came from. */
type Wanted = Extract<Mapped, { key: string }> & { item: Item; revision: number }

/** Turns a delivery of a configured sender into requests. */
export async function receiveFromSource(delivery: Delivery, source: Source): Promise<Response> {
  verifySource(delivery, source)
  const access = new Access(principalOfSource(delivery.name, source), delivery.config)
  const call = { ...delivery, source, access, channel: 'hook' }
  const steps: { stack?: unknown; step: Result | Wanted }[] = []
  for (const payload of payloadsOf(delivery.bytes, delivery.headers, source)) {
    for (const item of itemsOf(source, payload)) {
      steps.push('facts' in item ? await prepareItem(call, item) : { step: resultOf(item) })
    }
  }
  const wanted = steps.flatMap(({ step }) => ('item' in step && !step.ignored ? step : []))
  requireFewEnough(await countRequests(call, wanted))

  const [results, noted]: [Result[], Set<string>] = [[], new Set()]
  for (const { stack, step } of steps) {
    const { error, isAlreadySo, ...result } = 'item' in step ? await submitItem(call, step).catch(asRefusal) : step
    const receipt = { ...result, event: typeof stack === 'string' ? stack : undefined }
    // A large group that is mostly ignored would push all else out of the list.
    if (!noted.has(JSON.stringify(receipt))) await delivery.note(receipt)
    noted.add(JSON.stringify(receipt))
    results.push({ ...result, error, isAlreadySo })
  }
  return answer(results)
}

async function prepareItem(call: Call, item: Item): Promise<{ stack?: unknown; step: Result | Wanted }> {
  const { values, revision } = await currentOf(call, stackOf(item))
  const mapped = mapItem(item, values)
  if (!('key' in mapped)) return { step: resultOf(mapped) }
  const repeat = hasLastingKey(call.source, item) && !mapped.ignored && (await duplicateOf(call, item, mapped.key))
  return { stack: mapped.request.stack, step: repeat || { ...mapped, item, revision } }
}

/** Items with the same key make one request, and the end of a stack that is gone makes none. */
async function countRequests(call: Call, wanted: Wanted[]): Promise<number> {
  const [keys, stacks] = [new Set<string>(), new Set<string>()]
  for (const { request, key } of wanted) {
    const stack = String(request.stack)
    if (mayEnd(call, request) && !stacks.has(stack) && !(await stackExists(call, stack))) continue
    keys.add(key)
    stacks.add(stack)
  }
  return keys.size
}

async function duplicateOf({ store, access, source }: Call, item: Item, key: string): Promise<Result | undefined> {
  const request = await store.admission.earlier(access.principal, { key, body: '' })
  if (!request) return undefined
  return { outcome: 'duplicate', request, reason: isGuardedByBody(source, item) ? REPLAY : undefined }
}

async function submitItem(call: Call, wanted: Wanted): Promise<Result> {
  const { name, source } = call
  const { item, request: value, ignored, usesCurrent } = wanted
  const stack = String(value.stack)
  // If the stack changes, `when` may yet come true, and the worker decides.
  if (ignored && !(await isChanging(call, stack, wanted.revision))) return { outcome: 'ignored', reason: ignored }
  const mapping = usesCurrent ? inputOf(item) : undefined
  return withKey<Result>(call, source, { item, key: wanted.key, stack }, async (once) => {
    const repeat = await duplicateOf(call, item, once)
    if (repeat) return repeat
    const parse = () => ({ value })
    try {
      const { id: request } = await submitRequest({ ...call, operation: name }, { parse, once, mapping })
      return { outcome: 'accepted', request }
    } catch (error) {
      if (!hasCode(error, 'not_found') || !mayEnd(call, value)) throw error
      await withdrawWaiting(call, stack)
      const reason = `there is no stack "${stack}", so nothing is left to ${value.action}`
      return { outcome: 'ignored', reason, isAlreadySo: true }
    }
  })
}

function mayEnd({ access, config }: Call, { stack, action }: Properties): boolean {
  if (action !== 'destroy' && action !== 'release') return false
  return Object.keys(config.targets).some((target) => access.can(action, { stack: String(stack), target }))
}

/** A request of this hook that awaits approval, or the end of a freeze, would still make the stack. */
async function withdrawWaiting(call: Call, stack: string): Promise<void> {
  const { items } = await listRequests(call, { stack, requester: call.access.name, limit: 100, brief: true })
  for (const record of items.filter(({ status }) => !isFinal(status))) await withdraw(call, record)
}

function resultOf(mapped: { ignored: string } | { error: StackhandError }): Result {
  return 'error' in mapped ? asRefusal(mapped.error) : { outcome: 'ignored', reason: mapped.ignored }
}

function asRefusal(error: unknown): Result {
  if (!(error instanceof StackhandError) || error.code === 'unavailable') throw error
  return { outcome: 'refused', reason: error.message, error }
}

function answer(all: Result[]): Response {
  const results = all.map(({ error: _, isAlreadySo: __, ...result }) => result)
  const errors = all.flatMap(({ error }) => error ?? [])
  const temporary = errors.find((error) => hasCode(error, 'rate_limited', 'queue_full'))
  const error = temporary ?? (all.some(({ request, isAlreadySo }) => request || isAlreadySo) ? undefined : errors[0])
  if (!error)
    return Response.json({ results }, { status: all.some(({ outcome }) => outcome === 'accepted') ? 202 : 200 })
  const { code, message, problems, retryAfter } = error
  // Alertmanager tries again after a 5xx, but takes a 429 as final.
  const init = temporary ? { status: 503, headers: { 'retry-after': String(retryAfter) } } : { status: statusOf(code) }
  return Response.json({ error: { code, message, problems }, results }, init)
}
