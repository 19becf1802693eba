import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import type { Page } from '../../../../core/model/record.ts'
import { get } from '../lib/api.ts'
import { historyEntry } from '../lib/history-entry.ts'
import { navigate, useLocation, withQuery } from '../lib/location.ts'
import { useResource } from '../lib/use-resource.ts'
import { Button } from './button.tsx'
import { type Filter, Filters } from './filters.tsx'
import { Empty, Loaded } from './states.tsx'
import { type Column, Table } from './table.tsx'

const PAGE_SIZE = 50
const MOST_CALLS = 5

interface ListProps<Row> {
  /** Of the API, with any parameters that never change. */
  path: string
  filters: Filter<Row>[]
  columns: Column<Row>[]
  whenEmpty: ComponentChildren
}

/** A list that is kept current, and whose filters and page are in the address. */
export function List<Row>({ path, filters, columns, whenEmpty }: ListProps<Row>): VNode {
  const { searchParams } = useLocation()
  const url = new URL(path, location.origin)
  const typed = (name: string): string => searchParams.get(name)?.trim() ?? ''
  const given = [...filters, { name: 'after', title: 'Page' }].filter(({ name }) => typed(name))
  for (const { name, type, of } of given) {
    url.searchParams.set(name, type === 'date' ? localMidnight(typed(name)) : typed(name))
    if (of) url.searchParams.set('partial', 'true')
  }
  const page = useResource(url.pathname + url.search, { read: readPage<Row>, live: true })
  return (
    <>
      <Filters filters={filters} rows={page.data?.items ?? []} />
      <div class="card" aria-busy={page.isStale}>
        <Loaded of={page}>
          {({ items, next }) => (
            <>
              {items.length > 0 ? (
                <Table columns={columns} rows={items} />
              ) : given.length === 0 && !next ? (
                whenEmpty
              ) : (
                <Empty title={next ? 'No match so far' : 'Nothing matches'}>
                  {next ? 'The next page searches further.' : 'Try fewer filters, or another spelling.'}
                </Empty>
              )}
              <Pager after={searchParams.get('after') ?? ''} next={next} isStale={page.isStale} />
            </>
          )}
        </Loaded>
      </div>
    </>
  )
}

/** The API would take a date for midnight in UTC, while the rows show local times. */
function localMidnight(date: string): string {
  return new Date(`${date}T00:00`).toJSON() ?? date
}

/** The API pages only forwards, so the way back is kept with the browser's history. */
function Pager({ after, next, isStale }: { after: string; next: string | null; isStale: boolean }): VNode | null {
  const nav = useRef<HTMLElement>(null)
  // At either end, the button that was pressed is disabled, and would drop the focus.
  useLayoutEffect(() => {
    const { activeElement } = document
    if (nav.current?.contains(activeElement) && activeElement?.matches(':disabled'))
      nav.current.querySelector<HTMLElement>(':enabled')?.focus({ preventScroll: true })
  })
  if (!after && !next) return null
  const { trail = [] } = historyEntry()
  function turn(to: string | undefined, before: string[]): void {
    if (!isStale) navigate(withQuery({ after: to }), { trail: before })
  }
  return (
    <nav class="row end body" aria-label="Pages" ref={nav}>
      <Button disabled={!after} onClick={() => turn(trail.at(-1), trail.slice(0, -1))}>
        {after && trail.length === 0 ? 'First' : 'Previous'}
      </Button>
      <Button disabled={!next} onClick={() => turn(next ?? undefined, [...trail, after])}>
        Next
      </Button>
    </nav>
  )
}

/** The API gives a short page when a filter matches little, so this asks on. */
async function readPage<Row>(path: string): Promise<Page<Row>> {
  const url = new URL(path, location.origin)
  const items: Row[] = []
  for (let calls = 1; ; calls++) {
    url.searchParams.set('limit', String(PAGE_SIZE - items.length))
    const { items: more, next } = await get<Page<Row>>(url.pathname + url.search)
    items.push(...more)
    if (!next || items.length === PAGE_SIZE || calls === MOST_CALLS) return { items, next }
    url.searchParams.set('after', next)
  }
}
