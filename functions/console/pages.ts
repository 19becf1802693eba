import { gzipSync } from 'node:zlib'
import { Hono } from 'hono'
import { getRuntimeKey } from 'hono/adapter'
import { own } from '../../core/util/json.ts'
import { signInRoutes } from '../auth/sign-in.ts'
import type { HttpContext, Services } from '../http/context.ts'

const PAGE = /^\/($|(sign-in|audit|tokens|sessions)$|(catalog|stacks|requests|rollouts)(\/[^/]+)?$)/
const API = /^\/(v1|hooks|assets)\//

const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((name) => `${name} 'none'`),
  "require-trusted-types-for 'script'",
].join('; ')

/** The same for every page and every person: all that they see comes from the API. */
const SHELL = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>stackhand</title>
<link rel="icon" href="/assets/icon.svg">
<link rel="stylesheet" href="/assets/console.css">
<script type="module" src="/assets/console.js"></script>
<noscript>The console needs JavaScript. All that it does is in the API too: see /openapi.json.</noscript>
<div id="console"></div>
</html>
`

const gzipped = new Map<string, Uint8Array<ArrayBuffer>>()

/** The console's pages, files and sign-in. It takes any path that a browser strays to, so it is mounted last. */
export function consoleRoutes(): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>()
  app.route('/auth', signInRoutes())
  app.get('/assets/:name', async (http, next) => (await serveAsset(http, http.req.param('name'))) ?? next())
  app.get('*', async (http, next) => servePage(http) ?? next())
  return app
}

function servePage(http: HttpContext): Response | undefined {
  const isPage = PAGE.test(http.req.path)
  if (!isPage && (API.test(http.req.path) || !http.req.header('accept')?.includes('text/html'))) return undefined
  return http.html(SHELL, isPage ? 200 : 404, {
    'content-security-policy': POLICY,
    'cross-origin-opener-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
  })
}

async function serveAsset(http: HttpContext, name: string): Promise<Response | undefined> {
  const asset = own((await import('#console')).default, name)
  if (!asset) return undefined
  const { type, text, etag } = asset
  http.header('cache-control', 'no-cache')
  http.header('etag', `W/"${etag}"`)
  http.header('vary', 'accept-encoding')
  if (http.req.header('if-none-match')?.includes(etag)) return http.body(null, 304)
  http.header('content-type', `${type}; charset=utf-8`)
  const takesGzip = /\bgzip\b(?!;q=0(,|$))/.test(http.req.header('accept-encoding') ?? '')
  // Cloudflare compresses by itself, and would do it a second time.
  if (!takesGzip || getRuntimeKey() === 'workerd') return http.body(text)
  const bytes = gzipped.get(name) ?? gzipSync(text)
  gzipped.set(name, bytes)
  return http.body(bytes, 200, { 'content-encoding': 'gzip' })
}
