import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { navigate, useLocation, withQuery } from '../lib/location.ts'
import { label } from '../lib/words.ts'

/** A parameter of a list, by the same name in the address and in the API. */
export interface Filter {
  name: string
  title: string
  choices?: readonly string[]
  /** Goes before each choice. */
  prefix?: string
  type?: 'search' | 'date'
}

const PAUSE_MS = 200

export function Filters({ filters }: { filters: Filter[] }): VNode {
  const { searchParams, pathname } = useLocation()
  return (
    <search class="filters">
      {filters.map((filter) => (
        <Control key={filter.name} {...filter} value={searchParams.get(filter.name) ?? ''} />
      ))}
      {filters.some(({ name }) => searchParams.get(name)) && <a href={pathname}>Clear</a>}
    </search>
  )
}

function Control({ name, title, choices, prefix = '', type, value }: Filter & { value: string }): VNode {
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
        {choices.map((choice) => (
          <option key={choice} value={choice}>
            {label(prefix + choice)}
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
    <input
      {...common}
      type="search"
      class={type}
      aria-label={title}
      placeholder={title}
      maxLength={200}
      autocapitalize="off"
    />
  )
}
