import { deleteCookie, getCookie, setCookie } from 'hono/cookie'
import { isTrustworthy } from '../../core/config/allow-list.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Visitor } from '../../services/access/sign-in.ts'
import type { HttpContext } from '../http/context.ts'
import { CONSOLE_HEADER } from './protocol.ts'

/** Where the browser takes us to be, which a proxy that ends TLS hides. Off loopback, only `publicUrl` can waive TLS. */
export function originOf(http: HttpContext): URL {
  const { publicUrl } = http.env.config
  const url = new URL(publicUrl ?? http.req.url)
  const isExposed = !publicUrl && !isTrustworthy(url.origin)
  if (isExposed || http.req.header('x-forwarded-proto') === 'https') url.protocol = 'https:'
  return new URL(url.origin)
}

interface Cookie {
  get(): string | undefined
  set(value: string, ms: number): void
  clear(): void
}

/** `__Host-` keeps a sibling domain from planting one. Without TLS, the port keeps two sandboxes apart. */
export function cookieOf(http: HttpContext, purpose: string, sameSite: 'Strict' | 'Lax'): Cookie {
  const { protocol, port } = originOf(http)
  const secure = protocol === 'https:'
  const name = secure ? `__Host-stackhand-${purpose}` : `stackhand-${purpose}-${port || 80}`
  // Behind a proxy that rewrites `Host` to loopback, only the browser's `Origin` tells of TLS.
  const isFromTls = http.req.header('origin')?.startsWith('https:') ?? false
  const options = { path: '/', httpOnly: true, secure: secure || isFromTls, sameSite }
  return {
    get: () => getCookie(http, name),
    set: (value, ms) => setCookie(http, name, value, { ...options, maxAge: Math.ceil(ms / 1000) }),
    clear: () => void deleteCookie(http, name, options),
  }
}

export const sessionCookie = (http: HttpContext): Cookie => cookieOf(http, 'session', 'Strict')

/**
 * Another origin cannot send our header without a preflight, which is never granted. `SameSite` alone would trust sibling
 * domains, where the previews that stackhand deploys may well run.
 */
export function refuseForgery(http: HttpContext, { needsHeader = true } = {}): void {
  const isOurs = (http.req.header('sec-fetch-site') ?? 'same-origin') === 'same-origin'
  if (isOurs && (!needsHeader || http.req.header(CONSOLE_HEADER))) return
  const message = `a session counts only in the console's own calls; elsewhere, send "Authorization: Bearer TOKEN"`
  throw new StackhandError('forbidden', message)
}

export function visitorOf(http: HttpContext): Visitor {
  return { config: http.env.config, store: http.env.store(), secret: sessionCookie(http).get() }
}
