import type { WithSecrets } from '../../core/crypto/secrets.ts'
import type { Status } from '../../core/model/record.ts'
import { HALTED } from '../../core/model/request.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { mapTexts, type Properties } from '../../core/util/json.ts'
import { NOT_KNOWN, UNKNOWN } from '../../stacks/provider/values.ts'
import type { AttemptContext } from './context.ts'

// What is different for a request that a rollout has sent.

/** Only for one that has not begun to write. */
export async function refuseIfHalted({ request, store }: AttemptContext): Promise<void> {
  if (request.rollout && !request.restores && (await store.rollouts.isHalted(request.rollout.id)))
    throw new StackhandError('cancelled', HALTED)
}

/** Does some planning as if the stack's upstreams had the outputs that the rollout planned for them. */
export async function withPlannedUpstreams<Result>(
  { request, store, authorizer }: AttemptContext,
  plan: () => Promise<Result>,
): Promise<Result> {
  if (!request.rollout?.upstreams?.length) return plan()
  const each = request.rollout.upstreams.map(async (upstream): Promise<[string, WithSecrets][]> => {
    const { stack, revision } = upstream
    // What someone else has applied there since is no part of the rollout.
    if (revision !== undefined && (await store.stacks.brief(stack))?.revision !== revision) return []
    const outputs = (await store.rollouts.forecast(upstream.plan))?.outputs
    const values = mapTexts(outputs?.values, (text) => (text === NOT_KNOWN ? UNKNOWN : text)) as Properties
    return outputs ? [[stack, { ...outputs, values }]] : []
  })
  authorizer.plannedOutputs = new Map((await Promise.all(each)).flat())
  return plan().finally(() => authorizer.plannedOutputs.clear())
}

/** It comes before the final status is stored, so that no other stack begins after this one has failed. */
export async function tellRollout(context: AttemptContext, status: Status): Promise<void> {
  const { id, lease, request, store, authorizer, forecast } = context
  if (!request.rollout) return
  if (request.action === 'plan')
    await store.rollouts.noteForecast(id, lease, { ...forecast, reads: [...authorizer.reads] })
  else if (status !== 'succeeded') await store.rollouts.halt(request.rollout.id)
}
