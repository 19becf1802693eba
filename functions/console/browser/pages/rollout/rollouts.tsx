import type { VNode } from 'preact'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { describeRollout } from '../../../../../core/render/rollout-brief.ts'
import { useCan } from '../../lib/me.ts'
import { STATUS_TONES, StatusBadge } from '../../parts/badge.tsx'
import type { Filter } from '../../parts/filters.tsx'
import { RequestLink } from '../../parts/links.tsx'
import { List } from '../../parts/list.tsx'
import { Card, Page } from '../../parts/page.tsx'
import { Item } from '../../parts/request-rows.tsx'
import { Empty } from '../../parts/states.tsx'
import type { Column } from '../../parts/table.tsx'
import { Time } from '../../parts/time.tsx'
import { rolloutTitle } from './words.ts'

const FILTERS: Filter[] = [{ name: 'status', title: 'Status', choices: Object.keys(STATUS_TONES) }]

const linkTo = (rollout: RolloutRecord): VNode => <RequestLink id={rollout.id}>{rolloutTitle(rollout)}</RequestLink>

const COLUMNS: Column<RolloutRecord>[] = [
  { title: 'Rollout', kind: 'lead', cell: linkTo },
  { title: 'Status', cell: ({ status }) => <StatusBadge status={status} /> },
  { title: 'Stacks', kind: 'long', cell: (rollout) => describeRollout(rollout)[1] },
  { title: 'By', kind: 'named', cell: ({ requester }) => requester },
  { title: 'Sent', kind: 'named', cell: ({ createdAt }) => <Time at={createdAt} /> },
]

export function RolloutsPage(): VNode {
  const empty = <Empty title="No rollouts yet">A rollout makes one change over many stacks, in waves.</Empty>
  const actions = useCan()('set') && (
    <a class="button primary" href="/rollouts/new">
      New rollout
    </a>
  )
  return (
    <Page title="Rollouts" actions={actions}>
      <List path="/v1/rollouts" filters={FILTERS} columns={COLUMNS} whenEmpty={empty} />
    </Page>
  )
}

export function OpenRollouts({ rollouts }: { rollouts: RolloutRecord[] }): VNode | null {
  if (rollouts.length === 0) return null
  return (
    <Card title="Open rollouts" aside={<a href="/rollouts">See all</a>}>
      <ul class="items">
        {rollouts.map((rollout) => (
          <Item key={rollout.id} link={linkTo(rollout)} badge={<StatusBadge status={rollout.status} />}>
            {rollout.requester}, <Time at={rollout.createdAt} /> · {describeRollout(rollout)[1]}
          </Item>
        ))}
      </ul>
    </Card>
  )
}
