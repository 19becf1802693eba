import type { VNode } from 'preact'
import type { RequestRecord } from '../../../../core/model/record.ts'
import type { Action } from '../../../../core/model/request.ts'
import { printable } from '../../../../core/render/text.ts'
import { gistOf } from '../lib/words.ts'
import { STATUS_TONES, StatusBadge } from '../parts/badge.tsx'
import type { Filter } from '../parts/filters.tsx'
import { RequestLink } from '../parts/links.tsx'
import { List } from '../parts/list.tsx'
import { Page } from '../parts/page.tsx'
import { titleOf } from '../parts/request-rows.tsx'
import { Empty } from '../parts/states.tsx'
import type { Column } from '../parts/table.tsx'
import { Time } from '../parts/time.tsx'

const ACTIONS: Action[] = [
  'apply',
  'plan',
  'check',
  'destroy',
  'rollback',
  'release',
  'move',
  'restart',
  'scale',
  'dispatch',
]

const FILTERS: Filter<RequestRecord>[] = [
  { name: 'q', title: 'Search by stack, requester or ID', type: 'search' },
  { name: 'stack', title: 'Stack', of: ({ stack }) => stack },
  { name: 'requester', title: 'Requester', of: ({ requester }) => requester },
  { name: 'status', title: 'Status', choices: Object.keys(STATUS_TONES) },
  { name: 'action', title: 'Action', choices: ACTIONS },
]

const COLUMNS: Column<RequestRecord>[] = [
  { title: 'Request', kind: 'lead', cell: (record) => <RequestLink id={record.id}>{titleOf(record)}</RequestLink> },
  { title: 'Status', cell: ({ status }) => <StatusBadge status={status} /> },
  {
    title: 'Result',
    kind: 'long',
    cell: (record) => gistOf(record) && <p class="clipped">{printable(gistOf(record))}</p>,
  },
  { title: 'By', kind: 'named', cell: ({ requester }) => requester },
  { title: 'Through', kind: 'named', cell: ({ channel }) => channel },
  { title: 'Sent', kind: 'named', cell: ({ createdAt }) => <Time at={createdAt} /> },
]

export function RequestsPage(): VNode {
  const empty = <Empty title="No requests yet">Each change, plan and check shows here, however it was sent.</Empty>
  return (
    <Page title="Requests">
      <List path="/v1/requests?brief=true" filters={FILTERS} columns={COLUMNS} whenEmpty={empty} />
    </Page>
  )
}
