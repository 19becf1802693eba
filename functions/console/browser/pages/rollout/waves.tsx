import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { countStacks } from '../../../../../core/render/rollout-brief.ts'
import { printable } from '../../../../../core/render/text.ts'
import { capital, label } from '../../lib/words.ts'
import { Badge, StatusBadge } from '../../parts/badge.tsx'
import { Button } from '../../parts/button.tsx'
import { RequestLink, StackLink } from '../../parts/links.tsx'
import { Card } from '../../parts/page.tsx'
import { type Column, Table } from '../../parts/table.tsx'

type Member = RolloutRecord['stacks'][number]

const AT_ONCE = 50

const COLUMNS: Column<Member>[] = [
  { title: 'Stack', kind: 'lead', cell: ({ stack }) => <StackLink name={stack} /> },
  {
    title: 'Status',
    cell: ({ status }) => (status === 'skipped' ? <Badge tone="idle">Skipped</Badge> : <StatusBadge status={status} />),
  },
  { title: 'Detail', kind: 'long', cell: (member) => printable(capital(troubleOf(member))) },
  {
    title: 'Requests',
    kind: 'actions',
    cell: ({ request, rollback }) => (
      <>
        {request && <RequestLink id={request}>Request</RequestLink>}
        {rollback && ' · '}
        {rollback && (
          <RequestLink id={rollback.request}>
            {rollback.status === 'succeeded' ? 'Rolled back' : `Rollback: ${label(rollback.status)}`}
          </RequestLink>
        )}
      </>
    ),
  },
]

function troubleOf({ error, waiting, rollback }: Member): string {
  return [error?.message, waiting, rollback?.error?.message].filter(Boolean).join('; ')
}

const needsAttention = (member: Member): number => Number(troubleOf(member) !== '' || /^awaiting/.test(member.status))

export function Waves({ rollout }: { rollout: RolloutRecord }): VNode {
  const waves = [...Map.groupBy(rollout.stacks, ({ wave }) => wave)]
  return (
    <>
      {waves.map(([wave, members]) => (
        <Wave key={wave} wave={wave} members={members} />
      ))}
    </>
  )
}

function Wave({ wave, members }: { wave: number; members: Member[] }): VNode {
  const [most, setMost] = useState(AT_ONCE)
  const sorted = members.toSorted((a, b) => needsAttention(b) - needsAttention(a))
  return (
    <Card title={`Wave ${wave}`} aside={<span class="muted">{countStacks(members)}</span>}>
      <Table columns={COLUMNS} rows={sorted.slice(0, most)} />
      {members.length > most && (
        <div class="body">
          <Button onClick={() => setMost(most + AT_ONCE)}>Show more ({members.length - most} left)</Button>
        </div>
      )}
    </Card>
  )
}
