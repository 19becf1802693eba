import type { VNode } from 'preact'
import type { Comparison as Compared, Page, RevisionView, StackView } from '../../../../../core/model/record.ts'
import { route } from '../../lib/api.ts'
import { navigate, useLocation, withQuery } from '../../lib/location.ts'
import { useCan } from '../../lib/me.ts'
import { useResource } from '../../lib/use-resource.ts'
import { Badge } from '../../parts/badge.tsx'
import { Button } from '../../parts/button.tsx'
import { Changes } from '../../parts/changes.tsx'
import { Diff } from '../../parts/diff.tsx'
import { Field } from '../../parts/field.tsx'
import { RequestLink } from '../../parts/links.tsx'
import { Card } from '../../parts/page.tsx'
import { Empty, Loaded } from '../../parts/states.tsx'
import { type Column, Table } from '../../parts/table.tsx'
import { Time } from '../../parts/time.tsx'
import { useAsk } from '../change/change-dialog.tsx'
import { rollBack } from '../change/recovery.tsx'

const compare = (changes: { from?: string; to?: string }): void => navigate(withQuery(changes), { replace: true })

export function Revisions({ stack }: { stack: StackView }): VNode {
  const { name, revision: current, halfApplied } = stack
  const revisions = useResource<Page<RevisionView>>(route`/v1/stacks/${name}/revisions`, { reloadsOn: current })
  const [mayRollBack, ask] = [useCan(stack)('rollback'), useAsk()]
  const { searchParams } = useLocation()
  const [from, to] = [searchParams.get('from'), searchParams.get('to')]
  const actions = ({ number }: RevisionView): VNode => (
    <>
      {number === current ? (
        <Badge tone={halfApplied ? 'warn' : 'good'}>{halfApplied ? 'Last good' : 'Current'}</Badge>
      ) : (
        <Button
          kind="quiet"
          label={`Compare revision ${number}`}
          onClick={() => compare({ from: `${number}`, to: `${current}` })}
        >
          Compare
        </Button>
      )}
      {mayRollBack && (number !== current || halfApplied) && (
        <Button kind="quiet" label={`Roll back to revision ${number}`} onClick={() => ask(rollBack(stack, number))}>
          Roll back
        </Button>
      )}
    </>
  )
  const columns: Column<RevisionView>[] = [
    {
      title: 'Revision',
      kind: 'lead',
      cell: ({ number, request }) => <RequestLink id={request}>Revision {number}</RequestLink>,
    },
    { title: 'By', kind: 'named', cell: ({ author }) => author },
    { title: 'When', cell: ({ createdAt }) => <Time at={createdAt} /> },
    { title: 'Actions', kind: 'actions', cell: actions },
  ]
  return (
    <Card title="Revisions">
      <Loaded of={revisions}>
        {({ items }) => (
          <>
            {items.length > 0 ? <Table columns={columns} rows={items} /> : <Empty title="No apply has succeeded yet" />}
            {from && to && (
              <Comparison name={name} from={from} to={to} numbers={items.map(({ number }) => `${number}`)} />
            )}
          </>
        )}
      </Loaded>
    </Card>
  )
}

function Comparison({
  name,
  from,
  to,
  numbers,
}: Record<'name' | 'from' | 'to', string> & { numbers: string[] }): VNode {
  const compared = useResource<Compared>(route`/v1/stacks/${name}/compare?from=${from}&to=${to}`)
  return (
    // The list above may be long.
    <div class="comparison" aria-busy={compared.isStale} ref={intoView}>
      <div class="row body">
        <Field label="From revision" value={from} onChange={(value) => compare({ from: value })} choices={numbers} />
        <Field label="To revision" value={to} onChange={(value) => compare({ to: value })} choices={numbers} />
        <Button kind="quiet" onClick={() => compare({ from: undefined, to: undefined })}>
          Close
        </Button>
      </div>
      <Loaded of={compared}>{(found) => <Differences {...found} />}</Loaded>
    </div>
  )
}

const intoView = (element: HTMLElement | null): void => element?.scrollIntoView({ block: 'center' })

function Differences({ changes, outputs }: Compared): VNode {
  if (changes.length + outputs.length === 0) return <Empty title="Both declare the same resources and outputs" />
  return (
    <>
      <Changes steps={changes} opensAll />
      {outputs.length > 0 && (
        <>
          <h3 class="body">Outputs</h3>
          <Diff diff={outputs} />
        </>
      )}
    </>
  )
}
