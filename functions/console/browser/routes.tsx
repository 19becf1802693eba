import type { VNode } from 'preact'
import { own } from '../../../core/util/json.ts'
import { AuditPage } from './pages/audit.tsx'
import { CatalogPage } from './pages/catalog/catalog.tsx'
import { TemplatePage } from './pages/catalog/template.tsx'
import { OverviewPage } from './pages/overview.tsx'
import { RequestPage } from './pages/request/request.tsx'
import { RequestsPage } from './pages/requests.tsx'
import { NewRolloutPage } from './pages/rollout/new-rollout.tsx'
import { RolloutPage } from './pages/rollout/rollout.tsx'
import { RolloutsPage } from './pages/rollout/rollouts.tsx'
import { SessionsPage } from './pages/sessions.tsx'
import { StackPage } from './pages/stack/stack.tsx'
import { StacksPage } from './pages/stacks.tsx'
import { TokensPage } from './pages/tokens.tsx'
import { Page } from './parts/page.tsx'
import { Empty } from './parts/states.tsx'

const LISTS: Record<string, () => VNode> = {
  '': OverviewPage,
  catalog: CatalogPage,
  stacks: StacksPage,
  requests: RequestsPage,
  rollouts: RolloutsPage,
  audit: AuditPage,
  tokens: TokensPage,
  sessions: SessionsPage,
}

const DETAILS: Record<string, (props: { name: string }) => VNode> = {
  catalog: TemplatePage,
  stacks: StackPage,
  requests: RequestPage,
  rollouts: ({ name }) => (name === 'new' ? <NewRolloutPage /> : <RolloutPage name={name} />),
}

export function pageAt(path: string): VNode {
  const [, section = '', name, ...rest] = path.replace(/\/$/, '').split('/')
  const [List, Detail] = [own(LISTS, section), own(DETAILS, section)]
  if (List && name === undefined) return <List />
  if (Detail && name && rest.length === 0) return <Detail key={path} name={decoded(name)} />
  return (
    <Page title="Page not found">
      <Empty title="There is nothing at this address">
        <a href="/">Go to the overview</a>
      </Empty>
    </Page>
  )
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    return segment
  }
}
