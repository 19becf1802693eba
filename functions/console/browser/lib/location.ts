import { useLayoutEffect, useState } from 'preact/hooks'

const NOT_A_PAGE = /^\/(auth\/|v1\/|openapi\.json)/

export function navigate(to: string, { replace = false, state = null as unknown } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](state, '', to)
  dispatchEvent(new PopStateEvent('popstate'))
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
