import { isDestructive } from '../plan/decide.ts'
import type { Plan } from '../plan/planner.ts'
import { changeOf, type Step } from '../plan/step.ts'
import type { Begun, Work } from './work.ts'

export function needsApproval({ run, approved, outcome }: Work, destructive: boolean): boolean {
  if (approved === outcome.plan) return false
  if (approved === undefined)
    return run.target.approval === 'always' || (run.target.approval === 'destructive' && destructive)
  run.notes.push('the plan has changed since it was approved, so it needs approval again')
  return true
}

/** Whether a plan may run now. An approved one is noted first, since its own progress will change its digest. */
export async function mayCarryOut(work: Work, plan: Plan): Promise<boolean> {
  const { run, approved, begun } = work
  const changing = plan.steps.filter((step) => changeOf(step).length > 0)
  if (changing.length === 0 || (begun && changing.every((step) => isLeftOf(begun, step)))) return true
  if (needsApproval(work, isDestructive(plan))) return false
  if (approved === undefined) return true
  const steps = plan.changes.map(({ name, type, op }) => ({ name, type, op }))
  await run.store.lifecycle.noteBegun(run.id, run.lease, { steps, data: plan.evaluation.data } satisfies Begun)
  return true
}

/** Whether a step is an approved one, or finishes or tidies up after one that was cut off. */
function isLeftOf({ steps }: Begun, { name, resource, op = 'update', entry }: Step): boolean {
  const approved = steps.filter((step) => step.name === name && step.type === resource.type).map((step) => step.op)
  if (approved.includes(op) || (entry?.condemned && approved.length > 0)) return true
  return op === 'update'
    ? approved.some((other) => other !== 'delete')
    : op === 'create' && approved.includes('replace')
}
