import type { ActionContext, Ending } from '../action-context.ts'
import { planAndApply } from '../plan-and-apply.ts'
import { refuseIfRead } from '../readers.ts'

export async function destroy(context: ActionContext): Promise<Ending> {
  await refuseIfRead(context)
  if (!(await planAndApply(context))) return 'awaiting_approval'
  await context.stack.remove()
  return 'succeeded'
}
