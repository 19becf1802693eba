import type { VNode } from 'preact'
import type { RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { route } from '../../lib/api.ts'
import { useResource } from '../../lib/use-resource.ts'
import { FreezesOn } from '../../parts/freezes.tsx'
import { RequestLink } from '../../parts/links.tsx'
import { Notice } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { Recovery } from '../change/recovery.tsx'

/** What someone should know before they change a stack. `requests` are those that have not ended. */
export function Attention({ stack, requests }: { stack: StackView; requests: RequestRecord[] }): VNode {
  return (
    <>
      {stack.halfApplied && <HalfApplied key={stack.halfApplied} stack={stack} id={stack.halfApplied} />}
      <FreezesOn stack={stack.name} target={stack.target} />
      {requests.map((record) => (
        <Waiting key={record.id} record={record} />
      ))}
    </>
  )
}

function HalfApplied({ stack, id }: { stack: StackView; id: string }): VNode | null {
  const live = ({ finishedAt }: RequestRecord): boolean => !finishedAt
  const { data, error } = useResource<RequestRecord>(route`/v1/requests/${id}`, { live })
  // A change that is still under way is half-way too.
  if (data ? !data.finishedAt || data.status === 'succeeded' : error?.status !== 404) return null
  return (
    <Notice tone="bad" title="A change stopped half-way">
      <RequestLink id={id}>{data ? `The ${data.action} by ${data.requester}` : 'Its request'}</RequestLink> may have
      changed some objects, and made no revision. {data?.error && printable(data.error.message)}
      <Recovery record={data} stack={stack} />
    </Notice>
  )
}

function Waiting({ record }: { record: RequestRecord }): VNode | null {
  const { id, action, requester, status, waiting, notBefore } = record
  const request = <RequestLink id={id}>{`The ${action} by ${requester}`}</RequestLink>
  if (status === 'awaiting_promotion') {
    return (
      <Notice tone="warn" title="Canaries await promotion">
        {request} goes on once they are promoted. Until then, the old version runs beside them.
      </Notice>
    )
  }
  if (status === 'awaiting_approval') return <Notice tone="warn">{request} awaits approval.</Notice>
  if (waiting?.reason !== 'scheduled' || !notBefore) return null
  return (
    <Notice tone="warn">
      {request} is scheduled for <Time at={notBefore} form="exact" />.
    </Notice>
  )
}
