import { StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { mapInput } from '../../integrations/webhook/mapping.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { currentValues } from '../../stacks/document/current-values.ts'
import { strictly } from '../plan/evaluation.ts'
import type { AttemptContext } from './context.ts'
import type { OpenStack } from './open-stack.ts'

/** Gives a hook's request the values that follow from `current` now, since other changes may have run before it. */
export async function mapAgain(
  { id, request, registry, store }: AttemptContext,
  { record, revision }: OpenStack,
): Promise<void> {
  if (!request.mapping) return
  // An attempt that follows one of its own starts from where that one did.
  const base =
    revision?.request === id ? await store.stacks.revision({ ...record, revision: record.revision - 1 }) : revision
  const mapped = mapInput(request.mapping, currentValues(base))
  if ('error' in mapped) throw mapped.error
  if (!('key' in mapped) || mapped.ignored)
    throw new StackhandError('cancelled', `with the stack's values as they are now, ${mapped.ignored}`)
  const now = strictly((problems) => validateRequest(registry, mapped.request, problems)).request
  const kindOf = ({ stack, action, template, set, replace, ttl, revision, onFailure }: typeof now): unknown[] => [
    [stack, action, template?.name, set !== undefined],
    { replace, ttl, revision, onFailure },
  ]
  if (!sameJson(kindOf(now), kindOf(request)) || (now.target ?? request.target) !== request.target) {
    throw new StackhandError('stale_revision', 'the stack has changed, and the hook would now ask for something else')
  }
  Object.assign(request, { set: now.set, template: now.template, operation: now.operation })
}
