import { Hono } from 'hono'
import { checked } from '../core/input/validate.ts'
import { StackhandError } from '../core/util/errors.ts'
import { metrics, readiness, tracePosts } from './api/observe.ts'
import { openApiDocument } from './api/openapi.ts'
import type { Route } from './api/route.ts'
import { auditRoutes } from './api/routes/audit.ts'
import { driftRoutes } from './api/routes/drift.ts'
import { identityRoutes } from './api/routes/identity.ts'
import { requestRoutes } from './api/routes/requests.ts'
import { rolloutRoutes } from './api/routes/rollouts.ts'
import { stackRoutes } from './api/routes/stacks.ts'
import { authenticate } from './auth/authenticate.ts'
import { consoleRoutes } from './console/pages.ts'
import { receiveHook } from './hooks/receive.ts'
import { readBody } from './http/body.ts'
import type { HttpContext, Services } from './http/context.ts'
import { errorResponse } from './http/failure.ts'
import { serveMcp } from './mcp/route.ts'

export const ROUTES: Route[] = [
  ...requestRoutes,
  ...rolloutRoutes,
  ...stackRoutes,
  ...driftRoutes,
  ...identityRoutes,
  ...auditRoutes,
]

/** The whole API, and the console. It holds no state, so that each entry can hand it the services in its own way. */
export function createApp(): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>({ strict: false })
  app.use((http, next) => {
    http.header('cache-control', 'no-store')
    http.header('x-content-type-options', 'nosniff')
    return tracePosts(http, next)
  })

  app.get('/healthz', (http) => http.json({ status: 'ok' }))
  app.get('/readyz', readiness)
  app.get('/metrics', metrics)
  let openApi: object | undefined
  app.get('/openapi.json', (http) => {
    openApi ??= openApiDocument(ROUTES)
    return http.json(openApi)
  })

  for (const route of ROUTES) app[route.method](route.path, (http) => serve(route, http))
  app.post('/hooks/:source', receiveHook)
  app.all('/mcp', serveMcp)

  app.route('/', consoleRoutes())
  app.all('*', async (http) => {
    if (http.req.path.startsWith('/v1/')) await authenticate(http)
    throw new StackhandError('not_found', `there is no route ${http.req.method} ${http.req.path}; see /openapi.json`)
  })
  app.onError((error, http) => errorResponse(error, http.env.log))
  return app
}

async function serve(route: Route, http: HttpContext): Promise<Response> {
  const [id = ''] = Object.values<string>(http.req.param())
  const idempotencyKey = http.req.header('idempotency-key') || undefined
  const call = { ...(await authenticate(http, route)), http, id, idempotencyKey }
  await route.useCase.admit(call, id)
  const answer = await route.handle(call, await inputOf(route, http))
  if (answer instanceof Response) return answer
  // A list that is never long is a single page.
  return http.json(Array.isArray(answer) ? { items: answer, next: null } : answer, route.status ?? 200)
}

async function inputOf({ query, body, bodyIs }: Route, http: HttpContext): Promise<unknown> {
  if (!body || bodyIs === 'unread') return query && checked(query, { ...http.req.query() })
  const parse = await readBody(http.req.raw, http.env.config.limits, bodyIs === 'optional' ? '{}' : '')
  return checked(body, parse().value)
}
