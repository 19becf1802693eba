import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import type { FormRequest } from '../../lib/command-line.ts'
import { useCan } from '../../lib/me.ts'
import { send } from '../../lib/send.ts'
import { useAction } from '../../lib/use-action.ts'
import { useRequest } from '../../lib/use-request.ts'
import { Button } from '../../parts/button.tsx'
import { Failure, Loaded, Warnings } from '../../parts/states.tsx'
import { Plan } from '../request/plan.tsx'

/** The plan that a form has asked for, and the button that makes it happen. */
export function Preview({ id, request }: { id: string; request: FormRequest }): VNode {
  const { record, events } = useRequest(id)
  const place = useRef<HTMLDivElement>(null)
  const isFinished = Boolean(record.data?.finishedAt)
  // On a phone it is below the form, and for a keyboard it is what comes next.
  useEffect(() => void (isFinished && place.current?.focus()), [isFinished])
  return (
    <div ref={place} tabIndex={-1}>
      <Loaded of={record}>
        {(data) => (
          <Plan record={data} events={events}>
            {data.finishedAt && (
              <div class="body flow">
                <Failure error={data.error ?? undefined} />
                <Warnings texts={data.notes} />
                {data.status === 'succeeded' && <Submit request={request} once={id} />}
              </div>
            )}
          </Plan>
        )}
      </Loaded>
    </div>
  )
}

/** With `once`, a second click after a lost answer leads to the same request. */
function Submit({ request, once }: { request: FormRequest; once: string }): VNode {
  const sending = useAction()
  if (!useCan()('apply')) return <p class="muted">Your role may plan this, but not create it.</p>
  return (
    <>
      <Failure error={sending.error} />
      <Button kind="primary" isBusy={sending.isBusy} onClick={() => sending.run(() => send(request, { key: once }))}>
        Create {request.stack}
      </Button>
    </>
  )
}
