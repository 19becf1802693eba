import { suggest } from '../../../core/input/suggest.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { importIdOf } from '../../../stacks/provider/resource.ts'
import { toMarked } from '../../../stacks/provider/values.ts'
import { resourceValue } from '../../plan/evaluation.ts'
import { urnOf } from '../../state/checkpoint.ts'
import { addressOf, instanceOf, type ResourceState } from '../../state/entry.ts'
import { type ActionContext, type Ending, nextRevision } from '../action-context.ts'
import { mustWait, needsOf } from '../approval.ts'
import { digestOf, refuseOtherPlan } from '../plan-digest.ts'
import { PolicyCheck } from '../policy-check.ts'
import { refuseIfRead } from '../readers.ts'
import { noteBegunInWindow, refuseIfLate } from '../window.ts'

/** Forgets a stack, or some of its resources. The whole stack can go even when its target is gone. */
export async function release(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome } = context
  const names = attempt.request.release
  if (names) await stack.recover()
  else await refuseIfRead(context)
  const released = stack.revision?.released ?? {}
  const known = stack.entries.map(({ name }) => name)
  const missing = names?.find((name) => !known.includes(name) && !Object.hasOwn(released, name))
  if (missing !== undefined) throw noSuchResource(missing, stack.entries)
  const going = stack.entries.filter(({ name }) => names?.includes(name) ?? true)
  const dropsProtection = going.some(({ protect }) => protect)
  outcome.plan = digestOf(context, [])
  refuseOtherPlan(context)
  refuseIfLate(context)
  const isPlan = attempt.request.action === 'plan'
  const needs = await needsOf(context, new PolicyCheck(context, [], dropsProtection))
  const waits = isPlan || mustWait(context, needs)
  attempt.notes.push(
    ...going.map((entry) => `${entry.name}: ${waits ? 'to be released' : 'released'}; ${whatIsLeft(context, entry)}`),
  )
  if (waits) return isPlan ? 'succeeded' : 'awaiting_approval'
  await noteBegunInWindow(context)
  if (!names) return stack.remove().then(() => 'succeeded')
  await forget(context, going)
  outcome.revision = stack.record.revision
  return 'succeeded'
}

export function noSuchResource(name: string, entries: ResourceState[]): StackhandError {
  const known = entries.map((entry) => entry.name)
  return new StackhandError('not_found', `the stack has no resource "${name}"${suggest(name, known)}`)
}

/** It asks the target nothing, since that may be gone. */
function whatIsLeft({ attempt }: ActionContext, entry: ResourceState): string {
  const resource = attempt.registry.resource(entry.type)
  const id = resource && importIdOf(resource, instanceOf(entry))
  return id ? `its object is left as it is, and its import ID is ${JSON.stringify(id)}` : 'it has no object to import'
}

/** Takes entries out of the state. The document goes on with their last values. */
export async function forget(context: ActionContext, going: ResourceState[]): Promise<void> {
  const { attempt, stack } = context
  const released = { ...stack.revision?.released }
  for (const entry of going.filter(({ condemned }) => !condemned)) {
    const identity = { id: entry.id, urn: urnOf(attempt.request.stack, addressOf(entry)) }
    released[entry.name] = toMarked({
      ...identity,
      ...resourceValue(attempt.registry.resourceOf(entry), entry.inputs, entry.outputs),
    })
  }
  stack.entries = stack.entries.filter((entry) => !going.includes(entry))
  const last = stack.revision
  await stack.publish(
    {},
    last && nextRevision(context, { ...last, authority: last.authority ?? last.author, released }),
  )
  await stack.reconcile()
}
