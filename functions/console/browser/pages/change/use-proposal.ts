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

/** The stack as the person last saw it, and whether the API has said since that it has moved on. */
type Seen = Partial<Pick<StackView, 'id' | 'revision' | 'expiresAt'>> & { isRefused?: true }

/** A change that is planned first, and then sent as exactly that plan. */
export interface Proposal {
  /** The plan's request. Nothing until one has been made of the change as it now reads. */
  id: string | undefined
  /** Its record, once it has succeeded. */
  planned: RequestRecord | undefined
  /** Why it did not succeed. */
  failure: string | undefined
  hadPlan: boolean
  /** Whether someone has changed the stack since this person first saw it, or last planned. */
  isOutdated: boolean
  plan(): Promise<void>
  onPlanned(record: RequestRecord): void
  /** `rest` is what has no bearing on the plan. It goes on to the new request's page. */
  submit(rest?: object, onSent?: (id: string) => void): Promise<void>
}

export function useProposal(change: object, { stack, path = REQUESTS, onlyPlans }: Options = {}): Proposal {
  const [seen, setSeen] = useState<Seen>({ ...stack })
  const [made, setMade] = useState<{ id: string; change: object }>()
  const [record, setRecord] = useState<RequestRecord>()
  // A plan may be of a later revision than the page has read yet.
  const isRevised = seen.id !== stack?.id || (stack?.revision ?? 0) > (seen.revision ?? 0)
  // An extension makes no revision, and someone else's must not be cut short.
  const isExtended = 'ttl' in change && ![seen.expiresAt, change.ttl].includes(stack?.expiresAt)
  const isOutdated = seen.isRefused || isRevised || isExtended
  const id = !isOutdated && sameJson(made?.change, change) ? made?.id : undefined
  const finished = record?.id === id ? record : undefined
  const planned = finished?.status === 'succeeded' ? finished : undefined
  const failure = finished && !planned ? (finished.error?.message ?? finished.status) : undefined

  async function plan(): Promise<void> {
    setMade(undefined)
    setSeen({ ...stack })
    // With `planOf`, whatever would stop the change stops its plan.
    const planOf = path !== REQUESTS || onlyPlans ? undefined : 'action' in change ? change.action : 'apply'
    setMade({ id: (await post<RequestRecord>(path, { ...change, action: 'plan', planOf })).id, change })
  }
  function onPlanned(ended: RequestRecord): void {
    setRecord(ended)
    setSeen((before) => ({ ...before, revision: ended.revision ?? before.revision }))
  }
  async function submit(rest = {}, onSent?: (id: string) => void): Promise<void> {
    if (!planned) return
    const body = { ifRevision: seen.revision, ...change, ...rest, ifPlan: planned.plan ?? undefined }
    // With the key, a second click after a lost answer leads to the same request.
    const sent = await post<RequestRecord>(path, body, { 'idempotency-key': planned.id }).catch((error: ApiError) => {
      if (stack && error.code === 'stale_revision') setSeen({ ...seen, isRefused: true })
      throw error
    })
    onSent?.(sent.id)
    navigate(route`/requests/${sent.id}`)
  }
  return { id, planned, failure, hadPlan: made !== undefined, isOutdated, plan, onPlanned, submit }
}
