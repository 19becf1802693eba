import type { ComponentChildren, VNode } from 'preact'
import type { Difference, RequestEvent, RequestRecord } from '../../../../core/model/record.ts'
import { describeSetting, printable, summarize } from '../../../../core/render/text.ts'
import { isChanging, type Step, stepsOf } from '../lib/progress.ts'
import { capital } from '../lib/words.ts'
import { Changes, Losses } from './changes.tsx'
import { Card, Facts } from './page.tsx'
import { Empty } from './states.tsx'
import { Time } from './time.tsx'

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
  const { action, status, settings, inputs, finishedAt } = record
  const steps = stepsOf(record, events)
  const isDone = isChanging(record) && status === 'succeeded'
  // An approver has been told of these above.
  const isAhead = (!finishedAt && status !== 'awaiting_approval') || action === 'plan'
  const done = steps.filter(({ state }) => state === 'done').length
  const isUnderWay = status === 'running' && isChanging(record)
  const hasStopped = finishedAt && isChanging(record) && !isDone
  const summary = steps.length > 0 && (
    <>
      {isUnderWay && <progress aria-label="Resources done" max={steps.length} value={done} />}
      <span class="muted">
        {isUnderWay ? `${done} of ${steps.length} done` : hasStopped ? tally(steps) : summarize(steps, isDone)}
      </span>
    </>
  )
  const ofStack = settings.map((one) => [SETTINGS[one.path] ?? one.path, settingOf(one)])
  return (
    <Card title={action === 'check' ? 'What a repair would do' : isDone ? 'Changes' : 'Plan'} aside={summary}>
      {isAhead && <Losses changes={steps} />}
      {steps.length > 0 && <Changes steps={steps} opensAll={status === 'awaiting_approval' && !inputs?.template} />}
      {steps.length === 0 && settings.length === 0 && <Nothing record={record} />}
      {settings.length > 0 && <Facts of={Object.fromEntries(ofStack)} />}
      {children}
    </Card>
  )
}

/** Such as "1 created, 1 failed, 2 not done". */
function tally(steps: Step[]): string {
  const { done, failed, skipped } = Object.groupBy(steps, ({ state }) => state ?? 'skipped')
  const parts = [
    done && summarize(done, true),
    failed && `${failed.length} failed`,
    skipped && `${skipped.length} not done`,
  ]
  return parts.filter(Boolean).join(', ')
}

function settingOf(setting: Difference): ComponentChildren {
  const { path, from, to } = setting
  if (path !== 'ttl' || typeof to !== 'string') return describeSetting(setting)
  return (
    <>
      {/^\d+-/.test(to) ? (
        <>
          until <Time at={to} form="exact" />
        </>
      ) : (
        to
      )}
      {typeof from === 'string' && (
        <p class="muted">
          It was to expire at <Time at={from} form="exact" />
        </p>
      )}
    </>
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
