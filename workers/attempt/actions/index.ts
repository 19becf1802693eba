import type { Action } from '../../../core/model/request.ts'
import type { ActionContext, Ending } from '../action-context.ts'
import { apply } from './apply.ts'
import { check } from './check.ts'
import { destroy } from './destroy.ts'
import { move } from './move.ts'
import { operate } from './operate.ts'
import { plan } from './plan.ts'
import { release } from './release.ts'

export const PERFORM: Record<Action, (context: ActionContext) => Promise<Ending>> = {
  plan,
  check,
  apply,
  rollback: apply,
  destroy,
  release,
  move,
  restart: operate,
  scale: operate,
  dispatch: operate,
}
