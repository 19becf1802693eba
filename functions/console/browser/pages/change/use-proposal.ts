import { useState } from 'preact/hooks'
import type { RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { sameJson } from '../../../../../core/util/json.ts'
import { type ApiError, post, route } from '../../lib/api.ts'
import { navigate } from '../../lib/location.ts'

const REQUESTS = '/v1/requests'

interface Options {
  /** As it is now. Nothing if there is no such stack. */
  stack?: StackView
  /** Where the change is sent, if that is not as a request. */
  path?: string
  /** For someone who may not go on to make the change. */
  onlyPlans?: boolean
}

/** A change that is planned first, and then sent as exactly that plan. */
export interface Proposal {
  /** The plan's request. Nothing until one has been made of the change as it now reads. */
  id: string | undefined
  /** Its record, once it has succeeded. */
  planned: RequestRecord | undefined
  hadPlan: boolean
  /** Whether someone has changed the stack since this person first saw it, or last planned. */
  isOutdated: boolean
  plan(): Promise<void>
  onPlanned(record: RequestRecord): void
  /** `rest` is what has no bearing on the plan. It goes on to the new request's page. */
  submit(rest?: object, onSent?: (id: string) => void): Promise<void>
}

export function useProposal(change: object, { stack, path = REQUESTS, onlyPlans }: Options = {}): Proposal {
  const [seen, setSeen] = useState({ stack, isRefused: false })
  const [made, setMade] = useState<{ id: string; change: object }>()
  const [record, onPlanned] = useState<RequestRecord>()
  const isOutdated = seen.isRefused || !sameJson(stateOf(seen.stack), stateOf(stack))
  const id = !isOutdated && sameJson(made?.change, change) ? made?.id : undefined
  const planned = record?.id === id ? record : undefined

  const send = (body: object, headers = {}): Promise<RequestRecord> =>
    post<RequestRecord>(path, { ifRevision: stack?.revision, ...change, ...body }, headers).catch((error: ApiError) => {
      if (stack && error.code === 'stale_revision') setSeen({ stack, isRefused: true })
      throw error
    })
  async function plan(): Promise<void> {
    setMade(undefined)
    setSeen({ stack, isRefused: false })
    // With `planOf`, whatever would stop the change stops its plan.
    const planOf = path !== REQUESTS || onlyPlans ? undefined : 'action' in change ? change.action : 'apply'
    setMade({ id: (await send({ action: 'plan', planOf })).id, change })
  }
  async function submit(rest = {}, onSent?: (id: string) => void): Promise<void> {
    if (!planned) return
    // With the key, a second click after a lost answer leads to the same request.
    const sent = await send({ ...rest, ifPlan: planned.plan ?? undefined }, { 'idempotency-key': planned.id })
    onSent?.(sent.id)
    navigate(route`/requests/${sent.id}`)
  }
  return { id, planned, hadPlan: made !== undefined, isOutdated, plan, onPlanned, submit }
}

function stateOf(stack: StackView | undefined): unknown {
  return [stack?.id, stack?.revision, stack?.halfApplied]
}
