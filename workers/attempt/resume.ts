import { NOT_PROMOTED } from '../../core/lifecycle/completion.ts'
import type { Failure } from '../../core/model/record.ts'
import { hasCode, messageOf, StackhandError } from '../../core/util/errors.ts'
import { NotReady } from '../../stacks/provider/not-ready.ts'
import { type Resource, readToRemove, type WriteContext } from '../../stacks/provider/resource.ts'
import { look, Suspended, type Wait } from '../apply/wait.ts'
import { markOutputs } from '../plan/marking.ts'
import { attributedTo, inOrder } from '../plan/planner.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { AttemptContext } from './context.ts'
import { finishOperation, haltOperation } from './operation.ts'
import { reach } from './reach.ts'
import type { Suspension } from './suspend.ts'

/** Looks at all that a suspended request waits for, without opening its stack. Throws `Suspended` if none of it is ready. */
export async function lookAgain(context: AttemptContext, suspension: Suspension): Promise<void> {
  const { waits } = context
  const isPromoted = context.promotions > suspension.promotions
  for (const wait of waits) wait.isPromoted ||= isPromoted && wait.last.awaitsPromotion
  const looks = async (): Promise<boolean[]> => {
    await context.confirm()
    return inOrder([...waits].map((wait) => attributedTo(wait.name ?? '', isOver(context, wait))))
  }
  const over = await looks().catch((error): boolean[] => {
    // Another worker will look.
    if (hasCode(error, 'interrupted') && context.ready.length === 0) return []
    const hasLapsed = error === context.signal.reason && hasCode(error, 'timed_out') && suspension.isAwaitingPromotion
    throw hasLapsed && !isPromoted ? new StackhandError(NOT_PROMOTED.code, NOT_PROMOTED.message) : error
  })
  if (!over.includes(true)) throw new Suspended()
}

async function isOver(context: AttemptContext, wait: Wait): Promise<boolean> {
  const { write, removal, name = '', op = 'update' } = wait
  const entry = write?.note.entry ?? removal
  if (!entry) return (await look(context, wait, () => finishOperation(context))) !== undefined
  const [resource, stepContext] = reach(context, entry)
  const instance = instanceOf(entry)
  const found = await look(context, wait, async () => {
    if (!write) return requireRemovable(resource, entry, stepContext, wait)
    if (wait.isPromoted) await resource.lifecycle.promote?.(instance, write.pending, stepContext)
    wait.isPromoted = false
    return resource.lifecycle.awaitReady?.(instance, write.pending, stepContext)
  })
  if (!found) return false
  context.waits.splice(context.waits.indexOf(wait), 1)
  if (!write) return true
  const values = { ...entry.outputs.values, ...found.result }
  const outputs = markOutputs(context.redactor, resource, values, entry.inputs, entry.outputs.secrets)
  context.ready.push({ ...write.note, entry: { ...entry, outputs }, done: true })
  context.settled.add(name)
  context.report({ type: 'step', name, op, state: 'done' })
  return true
}

/** Goes through a delete as far as its first write, which is the gate's to make. */
async function requireRemovable(
  resource: Resource,
  entry: ResourceState,
  context: WriteContext,
  { last }: Wait,
): Promise<undefined> {
  const reached = new Error('it would write now')
  const stop = (): Promise<never> => Promise.reject(reached)
  const api = { ...context.api, send: stop, put: stop, upsert: stop, delete: stop }
  const waitFor: WriteContext['waitFor'] = async (_what, probe) =>
    (await probe()) ?? Promise.reject(new NotReady({ what: last.what }))
  const instance = instanceOf(entry)
  const live = await readToRemove(resource, instance, context)
  await (live && resource.remove({ instance, live, successor: undefined }, { ...context, api, waitFor }))?.catch(
    (error) => error === reached || Promise.reject(error),
  )
  return undefined
}

/**
 * Ends the waits of a request that has failed or is cancelled, and says what becomes of their objects. Only a cancel, or
 * a promotion that never came, stops what is under way.
 */
export async function abandonWaits(context: AttemptContext, failure: Failure): Promise<void> {
  const { code } = failure
  const stops = code === 'cancelled' || code === 'not_promoted'
  const endings = context.waits.splice(0).map(async ({ name, op, write, last }) => {
    if (name && op) context.report({ type: 'step', name, op, state: 'failed' })
    const entry = write?.note.entry
    const [resource, stepContext] = entry ? reach(context, entry) : []
    const ending = { stops, hasFailed: code === 'deployment_failed' && name === failure.resource }
    const said =
      entry && stepContext
        ? await resource?.lifecycle
            .abandon?.(instanceOf(entry), write.pending, ending, stepContext.forRollback())
            .catch((error) => `it could not be stopped, and may still go live: ${messageOf(error)}`)
        : await (stops ? haltOperation(context) : undefined)
    const isCause = (name ?? null) === failure.resource && !stops
    if (isCause && said) failure.message += `; ${context.redactor.clean(said)}`
    const goesOn = `what was begun ${stops ? 'cannot be stopped' : 'goes on'}; nobody waits for ${last.what} any more`
    if (!isCause && last.what) context.notes.push((name ? `${name}: ` : '') + (said ?? goesOn))
  })
  await Promise.all(endings)
}
