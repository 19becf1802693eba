import { WINDOW_MISSED } from '../../core/lifecycle/hold.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { ActionContext } from './action-context.ts'

/** An attempt can start after the window, when an earlier one was cut off. It goes on only with what that one began. */
export function refuseIfLate({ isLate, begun }: ActionContext): void {
  if (isLate && !begun) throw new StackhandError(WINDOW_MISSED.code, WINDOW_MISSED.message)
}

/** Lets a change that has no steps finish after its window. */
export async function noteBegunInWindow({ attempt: { request, store, id, lease } }: ActionContext): Promise<void> {
  if (request.notAfter) await store.lifecycle.noteBegun(id, lease, { steps: [], data: {} })
}
