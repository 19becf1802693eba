/** An http or https URL that carries no user or password. */
export function parseHttpUrl(text: string): URL | undefined {
  const url = URL.parse(text)
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined
}

// A receiver that decodes these, or drops `;…`, could land outside the prefix that we checked.
const HIDDEN_STEP = /%2f|%5c|%25(2e|2f|5c)|(\.|%2e){2}(;|%3b)/i

/** The entry of `allow` that lets `text` be called: the same origin, and a path at or under the entry's. */
export function allowedBy(allow: string[], text: string): string | undefined {
  const url = parseHttpUrl(text)
  if (!url) return undefined
  return allow.find((entry) => {
    const { origin, pathname } = new URL(entry)
    const folder = pathname.endsWith('/') ? pathname : `${pathname}/`
    if (url.origin !== origin) return false
    if (url.pathname === pathname || folder === '/') return true
    return url.pathname.startsWith(folder) && !HIDDEN_STEP.test(url.pathname.slice(folder.length))
  })
}

/** A query often carries a token, so it is never shown. */
export function displayUrl(text: string): string {
  const url = parseHttpUrl(text)
  return url ? url.origin + url.pathname : ''
}

/** Keys come over TLS, unless they come from this machine. */
export function isTrustworthy(text: string): boolean {
  const url = parseHttpUrl(text)
  return url !== undefined && (url.protocol === 'https:' || /^(127\.[\d.]+|localhost|\[::1\])$/.test(url.hostname))
}
