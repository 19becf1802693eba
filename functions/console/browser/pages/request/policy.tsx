import type { VNode } from 'preact'
import type { Need, RequestRecord } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { capital, count } from '../../lib/words.ts'
import { Badge, type Tone } from '../../parts/badge.tsx'
import { Card } from '../../parts/page.tsx'

type Result = [tone: Tone, verdict: string, text: string]

/** A plan waits for nobody, so it says in a note what the change would need. */
export const isNeed = (note: string): boolean => /^an? \w+ would need /.test(note)

export function describeNeed({ count: number, role, reason, on }: Need): string {
  const where = on ? ` for the stack ${on.stack}` : ''
  return `${capital(reason)}: ${count(number, 'approval')}${role ? ` from the role ${role}` : ''}${where}`
}

export function Policy({ record }: { record: RequestRecord }): VNode | null {
  const results = resultsOf(record)
  if (results.length === 0) return null
  return (
    <Card title="Policy">
      <ul class="items">
        {results.map(([tone, verdict, text]) => (
          <li key={text}>
            <div>{printable(text)}</div>
            <Badge tone={tone}>{verdict}</Badge>
          </li>
        ))}
      </ul>
    </Card>
  )
}

function resultsOf(record: RequestRecord): Result[] {
  const { action, status, error, approval, notes, breakGlass, changes, settings } = record
  if (error?.code === 'policy_denied') {
    return error.message.split(/; (?=the rule ")/).map((denial) => ['bad', 'Denied', capital(denial)])
  }
  const wasJudged = approval || (status === 'succeeded' && action !== 'check' && changes.length + settings.length > 0)
  if (!wasJudged) return []
  const isOpen = status === 'awaiting_approval'
  const needs = (approval?.needs ?? []).map(
    (need): Result => [isOpen ? 'warn' : 'idle', 'Required', describeNeed(need)],
  )
  const approvers = approval?.given.map(({ by }) => by) ?? []
  return [
    ['good', 'Passed', 'No rule denies this plan'],
    ...needs,
    ...notes.filter(isNeed).map((note): Result => ['warn', 'Required', capital(note)]),
    ...approvers.map((name): Result => ['good', 'Approved', `By ${name}`]),
    ...(breakGlass ? [['bad', 'Glass broken', 'It passed freezes and approval'] satisfies Result] : []),
  ]
}
