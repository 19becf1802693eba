import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect } from 'preact/hooks'
import type { RequestRecord } from '../../../../../core/model/record.ts'
import { useRequest } from '../../lib/use-request.ts'
import { FreezesOn } from '../../parts/freezes.tsx'
import { Plan } from '../../parts/plan.tsx'
import { Failure, Loaded, Notice, Warnings } from '../../parts/states.tsx'

interface ProposedPlanProps {
  id: string
  /** Called once the plan has ended, in whatever way. */
  onPlanned(record: RequestRecord): void
  /** Shown once the plan has succeeded. */
  children?: ComponentChildren
}

/** A worker's plan of a change, with all that would stop it or hold it up. */
export function ProposedPlan({ id, onPlanned, children }: ProposedPlanProps): VNode {
  const { record, events } = useRequest(id)
  const isPlanned = record.data?.status === 'succeeded'
  useLayoutEffect(() => void (record.data?.finishedAt && onPlanned(record.data)), [record.data?.finishedAt])
  return (
    <Loaded of={record}>
      {(data) => (
        <Plan record={data} events={events}>
          {data.finishedAt && (
            <div class="body flow">
              <Failure error={data.error ? { message: data.error.message.replace(/^resource: /, '') } : undefined} />
              {!isOnlySettings(data) && <FreezesOn stack={data.stack} target={data.target} />}
              <Warnings texts={data.notes} />
              {isPlanned && children}
            </div>
          )}
        </Plan>
      )}
    </Loaded>
  )
}

/** No freeze holds these. */
function isOnlySettings({ changes, settings, inputs }: RequestRecord): boolean {
  return settings.length > 0 && changes.length === 0 && !inputs
}

export function StackHasChanged(): VNode {
  return (
    <Notice tone="bad" title="The stack has changed">
      It is no longer as it was when you began. Plan again to see what this would do now.
    </Notice>
  )
}
