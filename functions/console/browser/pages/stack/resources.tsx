import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { shortType } from '../../../../../core/model/pulumi.ts'
import type { Change, RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { useCan } from '../../lib/me.ts'
import { isChanging, stepsOf } from '../../lib/progress.ts'
import { useEvents } from '../../lib/use-events.ts'
import { Badge } from '../../parts/badge.tsx'
import { STEP_LOOKS } from '../../parts/changes.tsx'
import { Card } from '../../parts/page.tsx'
import { Empty } from '../../parts/states.tsx'
import { actionColumn, type Column, Table } from '../../parts/table.tsx'
import { useAsk } from '../change/change-dialog.tsx'
import { Graph, type Node } from './graph.tsx'
import { replace } from './operations.ts'

/** More than this cannot be read in a drawing, and takes seconds to lay out. */
const MOST_DRAWN = 150

const COLUMNS: Column<Node>[] = [
  { title: 'Name', kind: 'lead', cell: ({ name }) => printable(name) },
  { title: 'State', cell: ({ look: [tone, text] }) => <Badge tone={tone}>{text}</Badge> },
  { title: 'Type', cell: ({ type }) => shortType(type) },
  { title: 'Depends on', kind: 'named', cell: ({ dependsOn = [] }) => printable(dependsOn.join(', ')) },
  { title: 'ID', kind: 'long', cell: ({ id }) => id && <code>{printable(id)}</code> },
]

interface ResourcesProps {
  stack: StackView
  /** What a repair would do. */
  drifted: Change[]
  /** The latest, newest first. */
  requests: RequestRecord[]
}

export function Resources({ stack, drifted, requests }: ResourcesProps): VNode {
  const [view, setView] = useState<'Drawing' | 'List'>('Drawing')
  const nodes = useNodes({ stack, drifted, requests })
  const [mayReplace, ask] = [useCan(stack)('apply'), useAsk()]
  const replacing = actionColumn<Node>(
    'Replace',
    ({ name }) => `Replace ${name}`,
    ({ name }) => ask(replace(stack.name, name)),
  )
  const aside = nodes.length > 0 && (
    <div class="switch">
      {(['Drawing', 'List'] as const).map((one) => (
        <button key={one} type="button" aria-pressed={one === view} onClick={() => setView(one)}>
          {one}
        </button>
      ))}
    </div>
  )
  const troubledFirst = (): Node[] =>
    nodes.toSorted((a, b) => Number(a.look[0] === 'good') - Number(b.look[0] === 'good'))
  return (
    <Card title="Resources" aside={aside}>
      {nodes.length === 0 ? (
        <Empty title="No resources" />
      ) : view === 'List' ? (
        <Table columns={mayReplace ? [...COLUMNS, replacing] : COLUMNS} rows={nodes} />
      ) : nodes.length > MOST_DRAWN ? (
        <>
          <p class="body muted">{`${MOST_DRAWN} of ${nodes.length} are drawn, with those that need attention first.`}</p>
          <Graph nodes={troubledFirst().slice(0, MOST_DRAWN)} />
        </>
      ) : (
        <Graph nodes={nodes} />
      )}
    </Card>
  )
}

/** A resource's state is what a running change does to it, or else what the last check or change found. */
function useNodes({ stack: { resources, drift }, drifted, requests }: ResourcesProps): Node[] {
  const changing = requests.filter(isChanging)
  const running = changing.find(({ status }) => status === 'running' || status === 'awaiting_promotion')
  const events = useEvents(running?.id)
  const steps = running ? stepsOf(running, events) : []
  const last =
    drift.status === 'in_sync'
      ? undefined
      : changing.find(({ unfinished, status }) => unfinished.length > 0 || status === 'succeeded')

  const looks = new Map<string, Node['look']>()
  for (const { name, op } of drifted) looks.set(name, op === 'create' ? ['bad', 'Missing'] : ['warn', 'Drifted'])
  for (const { name, state } of [...(last?.unfinished ?? []), ...steps]) if (state) looks.set(name, STEP_LOOKS[state])
  const seen: Node['look'] = drift.status === 'unknown' ? ['idle', 'Unknown'] : ['good', 'In sync']
  const usual: Node['look'] = drift.watched ? seen : ['idle', 'Not watched']
  const coming = steps.map(({ name, type }) => [name, { name, type, id: '' }] as const)
  const all = new Map<string, Omit<Node, 'look'>>([
    ...coming,
    ...resources.map((resource) => [resource.name, resource] as const),
  ])
  return [...all.values()].map((resource) => ({ ...resource, look: looks.get(resource.name) ?? usual }))
}
