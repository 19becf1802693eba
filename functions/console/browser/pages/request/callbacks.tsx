import type { VNode } from 'preact'
import type { DeliveryView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { post, route } from '../../lib/api.ts'
import { useAction } from '../../lib/use-action.ts'
import { label } from '../../lib/words.ts'
import { Badge, type Tone } from '../../parts/badge.tsx'
import { Button } from '../../parts/button.tsx'
import { Card } from '../../parts/page.tsx'
import { Failure } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import type { DecisionProps } from './decision.tsx'

const TONES: Record<DeliveryView['status'], Tone> = { pending: 'warn', delivered: 'good', failed: 'bad' }

export function Callbacks({ record: { id, callback }, choices, reload }: DecisionProps): VNode | null {
  const resending = useAction()
  if (!callback) return null
  const resend = (delivery: string): Promise<void> =>
    resending.run(() => post(route`/v1/requests/${id}/redeliver`, { delivery }).then(reload))
  return (
    <Card title="Callback">
      <Failure error={resending.error} />
      <p class="body">
        <code>{printable(callback.url)}</code>
        {callback.deliveries.length === 0 && <span class="muted"> is told when the request ends.</span>}
      </p>
      <ul class="items">
        {callback.deliveries.map(({ id: delivery, type, status, attempts, nextAttemptAt }) => (
          <li key={delivery}>
            <div>
              <strong>{type}</strong>
              {attempts.map(({ at, status: answer, error }, index) => (
                <p key={index} class="muted">
                  Attempt {index + 1}, <Time at={at} form="clock" />:{' '}
                  {answer ? `answered ${answer}` : printable(error ?? 'no answer')}
                </p>
              ))}
              {nextAttemptAt && (
                <p class="muted">
                  Next attempt: <Time at={nextAttemptAt} form="exact" />
                </p>
              )}
            </div>
            <div class="row">
              {choices?.redeliver && (
                <Button
                  kind="quiet"
                  label={`Resend ${type}`}
                  isBusy={resending.isBusy}
                  onClick={() => resend(delivery)}
                >
                  Resend
                </Button>
              )}
              <Badge tone={TONES[status]}>{label(status)}</Badge>
            </div>
          </li>
        ))}
      </ul>
    </Card>
  )
}
