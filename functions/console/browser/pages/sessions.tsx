import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Page as Items } from '../../../../core/model/record.ts'
import type { SessionView } from '../../../../services/access/sessions.ts'
import { post, route } from '../lib/api.ts'
import { useResource } from '../lib/use-resource.ts'
import { Dialog } from '../parts/dialog.tsx'
import { Page } from '../parts/page.tsx'
import { Loaded } from '../parts/states.tsx'
import { actionColumn, type Column, Table } from '../parts/table.tsx'
import { Time } from '../parts/time.tsx'

const COLUMNS: Column<SessionView>[] = [
  { title: 'Name', kind: 'lead', cell: ({ name, current }) => (current ? `${name} (this session)` : name) },
  { title: 'Signed in with', kind: 'named', cell: ({ email, token }) => email ?? <code>{token}</code> },
  { title: 'Started', kind: 'named', cell: ({ startedAt }) => startedAt && <Time at={startedAt} /> },
  { title: 'Expires', kind: 'named', cell: ({ expiresAt }) => <Time at={expiresAt} /> },
]

export function SessionsPage(): VNode {
  const sessions = useResource<Items<SessionView>>('/v1/sessions')
  const [doomed, setDoomed] = useState<SessionView>()
  const ending = actionColumn<SessionView>('End', ({ name }) => `End the session of ${name}`, setDoomed)
  async function end({ id }: SessionView): Promise<void> {
    await post(route`/v1/sessions/${id}/end`)
    await sessions.reload()
  }
  return (
    <Page title="Sessions" lead="Who is signed in to the console.">
      <div class="card">
        <Loaded of={sessions}>{({ items }) => <Table columns={[...COLUMNS, ending]} rows={items} />}</Loaded>
      </div>
      {doomed && (
        <Dialog
          title={`End this session of ${doomed.name}?`}
          verb="End the session"
          kind="danger"
          onConfirm={() => end(doomed)}
          onClose={() => setDoomed(undefined)}
        >
          <p>
            It stops at once, and so do its requests and approvals that have not begun to run. They can sign in again
            for as long as {doomed.token ? 'their token works' : 'the provider lets them'}.
          </p>
        </Dialog>
      )}
    </Page>
  )
}
