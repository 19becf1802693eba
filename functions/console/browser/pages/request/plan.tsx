import type { ComponentChildren, VNode } from 'preact'
import type { RequestEvent, RequestRecord } from '../../../../../core/model/record.ts'
import { describeSetting, printable, summarize } from '../../../../../core/render/text.ts'
import { isChanging, stepsOf } from '../../lib/progress.ts'
import { capital } from '../../lib/words.ts'
import { Changes, Losses } from '../../parts/changes.tsx'
import { Card, Facts } from '../../parts/page.tsx'
import { Empty } from '../../parts/states.tsx'

interface PlanProps {
  record: RequestRecord
  events: RequestEvent[]
  children?: ComponentChildren
}

const SETTINGS: Record<string, string> = {
  ttl: 'Lifetime',
  drift: 'Drift checks',
  snooze: 'Snooze',
  callback: 'Callback',
  ignoreChanges: 'Ignored',
}

/** What a request changes, and how far each resource has come. */
export function Plan({ record, events, children }: PlanProps): VNode {
  const { action, status, settings, finishedAt } = record
  const steps = stepsOf(record, events)
  const isDone = isChanging(record) && status === 'succeeded'
  const isAhead = !finishedAt || action === 'plan'
  const done = steps.filter(({ state }) => state === 'done').length
  const isUnderWay = status === 'running' && isChanging(record)
  const summary = steps.length > 0 && (
    <>
      {isUnderWay && <progress aria-label="Resources done" max={steps.length} value={done} />}
      <span class="muted">{isUnderWay ? `${done} of ${steps.length} done` : summarize(steps, isDone)}</span>
    </>
  )
  const ofStack = settings.map((one) => [SETTINGS[one.path] ?? one.path, describeSetting(one)])
  return (
    <Card title={action === 'check' ? 'What a repair would do' : isDone ? 'Changes' : 'Plan'} aside={summary}>
      {isAhead && <Losses changes={steps} />}
      {steps.length > 0 && <Changes steps={steps} opensAll={status === 'awaiting_approval'} />}
      {steps.length === 0 && settings.length === 0 && <Nothing record={record} />}
      {settings.length > 0 && <Facts of={Object.fromEntries(ofStack)} />}
      {children}
    </Card>
  )
}

function Nothing({ record: { action, status, finishedAt, waiting, plan } }: { record: RequestRecord }): VNode {
  const isPlanned = status === 'awaiting_approval' || (status === 'queued' && plan !== null)
  if (!finishedAt && !isPlanned) {
    return <Empty title="Working out the plan…">{waiting && printable(capital(waiting.message))}</Empty>
  }
  if (action === 'release') return <Empty title="No object changes">A release only makes the stack forget.</Empty>
  if (isPlanned) return <Empty title="No resource would change" />
  if (status !== 'succeeded') return <Empty title="No resource was changed" />
  return <Empty title="No changes">Everything is as it should be.</Empty>
}
