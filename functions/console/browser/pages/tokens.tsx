import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Page as Items, TokenView } from '../../../../core/model/record.ts'
import { post, route } from '../lib/api.ts'
import { useMe } from '../lib/me.ts'
import { useResource } from '../lib/use-resource.ts'
import { Badge } from '../parts/badge.tsx'
import { Button, Copy } from '../parts/button.tsx'
import { Dialog } from '../parts/dialog.tsx'
import { Page } from '../parts/page.tsx'
import { Empty, Loaded, Notice } from '../parts/states.tsx'
import { actionColumn, type Column, Table } from '../parts/table.tsx'
import { Time } from '../parts/time.tsx'
import { type MadeToken, NewToken } from './new-token.tsx'

const COLUMNS: Column<TokenView>[] = [
  { title: 'Name', kind: 'lead', cell: ({ name }) => name },
  { title: 'ID', kind: 'named', cell: ({ id }) => <code>{id}</code> },
  { title: 'Roles', kind: 'named', cell: ({ roles }) => roles.join(', ') || 'those of the person' },
  { title: 'Groups', kind: 'named', cell: ({ groups }) => groups.join(', ') },
  { title: 'Made', kind: 'named', cell: ({ createdAt }) => <Time at={createdAt} /> },
  { title: 'Made by', kind: 'named', cell: ({ madeBy }) => madeBy },
  { title: 'Expires', kind: 'named', cell: expiryOf },
]

export function TokensPage(): VNode {
  const tokens = useResource<Items<TokenView>>('/v1/tokens')
  const { token: ownId } = useMe()
  const [isMaking, setMaking] = useState(false)
  const [made, setMade] = useState<MadeToken>()
  const [doomed, setDoomed] = useState<TokenView>()
  const revoking = actionColumn<TokenView>('Revoke', ({ name }) => `Revoke ${name}`, setDoomed)
  async function revoke({ id }: TokenView): Promise<void> {
    await post(route`/v1/tokens/${id}/revoke`)
    if (made?.id === id) setMade(undefined)
    await tokens.reload()
  }
  const actions = tokens.data && (
    <Button kind="primary" onClick={() => setMaking(true)}>
      New token
    </Button>
  )
  return (
    <Page
      title="API tokens"
      lead="For pipelines, the command line, and people without single sign-on."
      actions={actions}
    >
      {made && (
        <Notice tone="good" title={`Copy the token for ${made.name} now; it is not shown again`}>
          <code>{made.token}</code> <Copy text={made.token} what="the token" />
        </Notice>
      )}
      <div class="card">
        <Loaded of={tokens}>
          {({ items }) =>
            items.length > 0 ? <Table columns={[...COLUMNS, revoking]} rows={items} /> : <Empty title="No tokens yet" />
          }
        </Loaded>
      </div>
      {isMaking && (
        <NewToken
          taken={tokens.data?.items.map(({ name }) => name) ?? []}
          onMade={(token) => {
            setMade(token)
            return tokens.reload()
          }}
          onClose={() => setMaking(false)}
        />
      )}
      {doomed !== undefined && (
        <Dialog
          title={`Revoke ${doomed.name}?`}
          verb="Revoke"
          kind="danger"
          onConfirm={() => revoke(doomed)}
          onClose={() => setDoomed(undefined)}
        >
          {doomed.id === ownId && (
            <Notice tone="bad" title="You are signed in with this token">
              Revoking it signs you out, and you need another way to sign in again.
            </Notice>
          )}
          <p>
            The token <code>{doomed.id}</code> stops at once, with its sign-ins, and its requests and approvals that
            have not begun to run. Other tokens of this name go on working.
          </p>
        </Dialog>
      )}
    </Page>
  )
}

function expiryOf({ expiresAt }: TokenView): VNode | string {
  if (!expiresAt) return 'never'
  return Date.parse(expiresAt) > Date.now() ? <Time at={expiresAt} /> : <Badge tone="bad">Expired</Badge>
}
