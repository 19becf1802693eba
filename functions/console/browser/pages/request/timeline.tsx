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
  const moments = [...approvalsOf(record, events), ...events.flatMap((event) => momentOf(event, record))]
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

/** The record has only the approvals that count. One that was given to a rollout has no event. */
function approvalsOf({ approval }: RequestRecord, events: RequestEvent[]): Moment[] {
  const given = approval?.given ?? []
  const heard = events.filter((event) => event.type === 'approval')
  const askedAgain = events.flatMap((event) =>
    event.type === 'status' && event.status === 'awaiting_approval' ? event : [],
  )
  const unheard = given.filter((one) => !heard.some(({ by }) => by === one.by))
  return [...unheard, ...heard].map((one) => {
    const text = describeDecision('Approved', one)
    // An event is stamped just after its approval, and may get here before the record does.
    const counts = given.some(({ by, at }) => by === one.by && at <= one.at)
    const isVoid = !counts && [...askedAgain, ...given].some(({ at }) => at > one.at)
    return isVoid
      ? { at: one.at, tone: 'idle', text: `${text} (no longer counts)` }
      : { at: one.at, tone: 'good', text }
  })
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
