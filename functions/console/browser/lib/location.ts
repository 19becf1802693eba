import { useLayoutEffect, useState } from 'preact/hooks'
import { amendHistoryEntry, historyEntry } from './history-entry.ts'

const NOT_A_PAGE = /^\/(auth\/|v1\/|openapi\.json)/

const LIST = /^\/(stacks|requests|rollouts|audit)$/

export function navigate(to: string, { replace = false, trail = [] as string[] } = {}): void {
  const { lists, wasSignedIn } = historyEntry()
  const left = LIST.test(location.pathname) && { [location.pathname]: location.search }
  const entry = { lists: { ...lists, ...left }, wasSignedIn, trail, scroll: replace ? undefined : 0 }
  if (!replace) amendHistoryEntry({ scroll: scrollY })
  history[replace ? 'replaceState' : 'pushState'](entry, '', to)
  dispatchEvent(new PopStateEvent('popstate'))
}

/** The address of a list as it was last seen, with its filters and page. Any other path stays as it is. */
export function lastSeen(path: string): string {
  const isHere = LIST.test(path) && path === location.pathname
  return path + (isHere ? location.search : (historyEntry().lists?.[path] ?? ''))
}

/** The current address with these parameters changed. An empty one is left out. */
export function withQuery(changes: Record<string, string | undefined>): string {
  const url = new URL(location.href)
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value)
    else url.searchParams.delete(name)
  }
  return url.pathname + url.search
}

export function useLocation(): URL {
  const [, setHref] = useState(location.href)
  useLayoutEffect(() => {
    const update = (): void => setHref(location.href)
    addEventListener('popstate', update)
    return () => removeEventListener('popstate', update)
  }, [])
  return new URL(location.href)
}

/** Lets plain links change the page without loading it again. */
export function followLinks(): void {
  addEventListener('click', (event) => {
    const link = event.target instanceof Element ? event.target.closest('a') : null
    const isPlain = !(event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
    if (!link || !isPlain || link.origin !== location.origin || link.hash || NOT_A_PAGE.test(link.pathname)) return
    event.preventDefault()
    navigate(link.pathname + link.search)
  })
}
