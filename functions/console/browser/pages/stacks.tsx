import type { VNode } from 'preact'
import type { StackView } from '../../../../core/model/record.ts'
import { useCan } from '../lib/me.ts'
import { DRIFT_TONES, DriftBadge } from '../parts/badge.tsx'
import type { Filter } from '../parts/filters.tsx'
import { TemplateUse } from '../parts/inputs.tsx'
import { StackLink } from '../parts/links.tsx'
import { List } from '../parts/list.tsx'
import { Page } from '../parts/page.tsx'
import { Empty } from '../parts/states.tsx'
import type { Column } from '../parts/table.tsx'
import { Time } from '../parts/time.tsx'

const FILTERS: Filter<StackView>[] = [
  { name: 'q', title: 'Search by name', type: 'search' },
  { name: 'object', title: 'Exact object' },
  { name: 'owner', title: 'Owner', of: ({ owner }) => owner },
  { name: 'target', title: 'Target', of: ({ target }) => target },
  { name: 'template', title: 'Template', of: ({ template }) => template?.name },
  { name: 'outdated', title: 'Version', choices: [['true', 'Outdated']] },
  { name: 'drift', title: 'Drift', choices: Object.keys(DRIFT_TONES) },
  { name: 'expires', title: 'Expiry', choices: ['1h', '1d', '7d'].map((span) => [span, `Within ${span}`]) },
]

const COLUMNS: Column<StackView>[] = [
  { title: 'Stack', kind: 'lead', cell: ({ name }) => <StackLink name={name} /> },
  { title: 'Drift', cell: ({ drift }) => <DriftBadge drift={drift} /> },
  { title: 'Owner', kind: 'named', cell: ({ owner }) => owner },
  { title: 'Target', kind: 'named', cell: ({ target }) => target },
  { title: 'Template', kind: 'named', cell: (stack) => stack.template && <TemplateUse {...stack} /> },
  { title: 'Resources', kind: 'named', cell: ({ resourceCount }) => String(resourceCount) },
  { title: 'Expires', kind: 'named', cell: ({ expiresAt }) => expiresAt && <Time at={expiresAt} /> },
  { title: 'Changed', kind: 'named', cell: ({ updatedAt }) => <Time at={updatedAt} /> },
]

export function StacksPage(): VNode {
  const empty = <Empty title="No stacks yet">A stack is a set of resources that are made and removed together.</Empty>
  return (
    <Page title="Stacks" actions={<NewStack />}>
      <List path="/v1/stacks?brief=true" filters={FILTERS} columns={COLUMNS} whenEmpty={empty} />
    </Page>
  )
}

export function NewStack(): VNode | null {
  if (!useCan()('apply')) return null
  return (
    <a class="button primary" href="/catalog">
      New stack
    </a>
  )
}
