import type { VNode } from 'preact'
import type { RequestEvent, RequestRecord } from '../../../../../core/model/record.ts'
import { describeDecision } from '../../../../../core/render/decision.ts'
import { printable, summarize } from '../../../../../core/render/text.ts'
import { capital, label } from '../../lib/words.ts'
import { STATUS_TONES, type Tone } from '../../parts/badge.tsx'
import { Card } from '../../parts/page.tsx'
import { Loading } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'

interface Moment {
  at: string
  tone: Tone
  text: string
}

export function Timeline({ record, events }: { record: RequestRecord; events: RequestEvent[] }): VNode {
  const given = record.approval?.given ?? []
  const approvals = given.map((one): Moment => ({ at: one.at, tone: 'good', text: describeDecision('Approved', one) }))
  const moments = [...approvals, ...events.flatMap((event) => momentOf(event, record))]
  return (
    <Card title="Timeline">
      {events.length === 0 ? (
        <Loading />
      ) : (
        <ol class="timeline">
          {moments
            .sort((a, b) => a.at.localeCompare(b.at))
            .map(({ at, tone, text }, index) => (
              <li key={index} class={tone}>
                <span>{printable(text)}</span>
                <Time at={at} form="clock" />
              </li>
            ))}
        </ol>
      )}
    </Card>
  )
}

function momentOf(event: RequestEvent, { decision }: RequestRecord): Moment[] {
  const { at } = event
  if (event.type === 'plan') return [{ at, tone: 'idle', text: `Planned: ${summarize(event.changes, false)}` }]
  if (event.type === 'log' && !event.name) return [{ at, tone: 'warn', text: capital(event.message) }]
  if (event.type !== 'status') return []
  const isDecided = decision && (event.status === 'rejected' || event.status === 'cancelled')
  const text = isDecided ? describeDecision(label(event.status), decision) : label(event.status)
  return [{ at, tone: STATUS_TONES[event.status], text }]
}
