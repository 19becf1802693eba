import type { VNode } from 'preact'
import type { AuditEntry } from '../../../../core/model/record.ts'
import { describeAudited, describeGrounds, printable, summarize } from '../../../../core/render/text.ts'
import type { Filter } from '../parts/filters.tsx'
import { RequestLink, StackLink } from '../parts/links.tsx'
import { List } from '../parts/list.tsx'
import { Page } from '../parts/page.tsx'
import { Empty } from '../parts/states.tsx'
import type { Column } from '../parts/table.tsx'
import { Time } from '../parts/time.tsx'

const FILTERS: Filter<AuditEntry>[] = [
  { name: 'q', title: 'Search the log', type: 'search' },
  { name: 'by', title: 'Who', of: ({ by }) => by },
  { name: 'stack', title: 'Stack', of: ({ stack }) => stack },
  { name: 'object', title: 'Exact object' },
  { name: 'event', title: 'Event', of: ({ event }) => event },
  { name: 'since', title: 'From', type: 'date' },
  { name: 'until', title: 'Before', type: 'date' },
]

const COLUMNS: Column<AuditEntry>[] = [
  {
    title: 'Event',
    kind: 'lead',
    cell: ({ event, request }) => (request ? <RequestLink id={request}>{event}</RequestLink> : event),
  },
  { title: 'When', cell: ({ at }) => <Time at={at} form="exact" /> },
  { title: 'By', kind: 'named', cell: ({ by }) => by },
  { title: 'Through', kind: 'named', cell: ({ channel }) => channel },
  { title: 'Stack', kind: 'named', cell: ({ stack }) => stack && <StackLink name={stack} /> },
  { title: 'Detail', kind: 'long', cell: detailOf },
]

export function AuditPage(): VNode {
  return (
    <Page title="Audit log" lead={`Dates and times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`}>
      <List
        path="/v1/audit"
        filters={FILTERS}
        columns={COLUMNS}
        whenEmpty={<Empty title="Nothing has happened yet" />}
      />
    </Page>
  )
}

function detailOf(entry: AuditEntry): string {
  const { event, token, changes = [], detail } = entry
  const wasDone = event === 'request.succeeded' || event === 'request.failed'
  const summary = changes.length > 0 && summarize(changes, wasDone)
  const partlyKept = changes.filter(({ keptObjects }) => keptObjects).map(describeAudited)
  return printable([token, summary, ...partlyKept, detail, ...describeGrounds(entry)].filter(Boolean).join(' · '))
}
