import type { VNode } from 'preact'
import { useEffect, useId, useRef, useState } from 'preact/hooks'
import { navigate, useLocation, withQuery } from '../lib/location.ts'
import { label } from '../lib/words.ts'

/** A parameter of a list, by the same name in the address and in the API. */
export interface Filter<Row = unknown> {
  name: string
  title: string
  choices?: (string | [value: string, title: string])[]
  /** A row's value for it. Such a filter matches any part, and offers the values that have been seen. */
  of?(row: Row): string | undefined
  type?: 'search' | 'date'
}

const PAUSE_MS = 200

export function Filters<Row>({ filters, rows }: { filters: Filter<Row>[]; rows: Row[] }): VNode {
  const { searchParams, pathname } = useLocation()
  return (
    <search class="filters">
      {filters.map((filter) => (
        <Control key={filter.name} {...filter} rows={rows} value={searchParams.get(filter.name) ?? ''} />
      ))}
      {filters.some(({ name }) => searchParams.get(name)) && <a href={pathname}>Clear</a>}
    </search>
  )
}

function Control<Row>(props: Filter<Row> & { rows: Row[]; value: string }): VNode {
  const { name, title, choices, of, type, rows, value } = props
  const [id, seen] = [useId(), useRef(new Set<string>()).current]
  for (const one of rows.flatMap((row) => of?.(row) ?? [])) seen.add(one)
  const [typed, setTyped] = useState<string>()
  const apply = (text: string): void => navigate(withQuery({ [name]: text, after: undefined }), { replace: true })
  useEffect(() => {
    if (typed === undefined) return undefined
    const timer = setTimeout(() => {
      apply(typed)
      setTyped(undefined)
    }, PAUSE_MS)
    return () => clearTimeout(timer)
  }, [typed])

  if (choices) {
    return (
      <select aria-label={title} value={value} onInput={({ currentTarget }) => apply(currentTarget.value)}>
        <option value="">Any {title.toLowerCase()}</option>
        {choices
          .map((choice) => (typeof choice === 'string' ? [choice, label(choice)] : choice))
          .map(([one, text]) => (
            <option key={one} value={one}>
              {text}
            </option>
          ))}
      </select>
    )
  }
  const common = {
    value: typed ?? value,
    onInput: ({ currentTarget }: { currentTarget: HTMLInputElement }) => setTyped(currentTarget.value),
  }
  if (type === 'date') {
    return (
      <label>
        {title} <input {...common} type="date" />
      </label>
    )
  }
  return (
    <>
      <input
        {...common}
        list={of && id}
        type="search"
        class={type}
        aria-label={title}
        placeholder={title}
        maxLength={200}
        autocapitalize="off"
      />
      {of && (
        <datalist id={id}>
          {[...seen].sort().map((one) => (
            <option key={one} value={one} />
          ))}
        </datalist>
      )}
    </>
  )
}
