import type { VNode } from 'preact'
import type { Decision, RequestRecord } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { label } from '../../lib/words.ts'
import type { Tone } from '../../parts/badge.tsx'
import { Losses } from '../../parts/changes.tsx'
import { describeTemplate, InputValues } from '../../parts/inputs.tsx'
import { Card, Facts } from '../../parts/page.tsx'
import { Notice } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'

type Decided = Pick<RequestRecord, 'status' | 'decision' | 'approval'>

/** What an approver reads first: who asks, why, for what, and what would be lost. */
export function Summary({ record }: { record: RequestRecord }): VNode | null {
  const { status, requester, reason, inputs, changes } = record
  const isOpen = status === 'awaiting_approval'
  if (!isOpen && !inputs) return null
  return (
    <Card title="What is asked">
      {isOpen && <Losses changes={changes} />}
      <Facts
        of={{
          Who: isOpen && requester,
          Why: isOpen && (reason ? printable(reason) : <span class="muted">No reason was given.</span>),
          Template: inputs?.template && describeTemplate(inputs.template),
        }}
      />
      {inputs && <InputValues values={inputs.values} />}
    </Card>
  )
}

/** Who has decided about a request, and why. */
export function Verdicts({ record: { status, decision, approval } }: { record: Decided }): VNode {
  const verdict = (tone: Tone, verb: string, { by, at, reason }: Decision): VNode => (
    <Notice key={by} tone={tone} title={`${verb} by ${by}`}>
      {reason && `“${printable(reason)}” · `}
      <Time at={at} />
    </Notice>
  )
  if (decision && (status === 'rejected' || status === 'cancelled')) return verdict('bad', label(status), decision)
  return <>{approval?.given.map((one) => verdict('good', 'Approved', one))}</>
}
