import { Hono } from 'hono'
import { checked } from '../core/input/validate.ts'
import { StackhandError } from '../core/util/errors.ts'
import { auditingDenial } from '../services/access/caller.ts'
import { metrics, readiness, tracePosts } from './api/observe.ts'
import { openApiDocument } from './api/openapi.ts'
import type { Route } from './api/route.ts'
import { auditRoute, hookDeliveriesRoute } from './api/routes/audit.ts'
import { driftRoutes } from './api/routes/drift.ts'
import { freezeRoutes } from './api/routes/freezes.ts'
import { identityRoutes } from './api/routes/identity.ts'
import { overviewRoute } from './api/routes/overview.ts'
import { requestRoutes } from './api/routes/requests.ts'
import { stackRoutes } from './api/routes/stacks.ts'
import { templateRoutes } from './api/routes/templates.ts'
import { authenticate } from './auth/authenticate.ts'
import { consoleRoutes } from './console/pages.ts'
import { receiveHook } from './hooks/receive.ts'
import type { HttpContext, Services } from './http/context.ts'
import { errorResponse } from './http/failure.ts'

export const ROUTES: Route[] = [
  ...requestRoutes,
  ...stackRoutes,
  ...driftRoutes,
  ...templateRoutes,
  ...freezeRoutes,
  ...identityRoutes,
  overviewRoute,
  auditRoute,
  hookDeliveriesRoute,
]

/** The whole API, and the console. It holds no state, so that each entry can hand it the services in its own way. */
export function createApp(): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>({ strict: false })
  app.use(async (http, next) => {
    http.header('cache-control', 'no-store')
    http.header('x-content-type-options', 'nosniff')
    await next()
  })
  app.use(tracePosts)

  app.get('/healthz', (http) => http.json({ status: 'ok' }))
  app.get('/readyz', readiness)
  app.get('/metrics', async (http) => metrics(http, (await authenticate(http)).access))
  let openApi: object | undefined
  app.get('/openapi.json', (http) => {
    openApi ??= openApiDocument(ROUTES, http.env.registry)
    return http.json(openApi)
  })

  for (const route of ROUTES) app[route.method](route.path, (http) => serve(route, http))
  app.post('/hooks/:source', receiveHook)

  app.route('/', consoleRoutes())
  app.all('*', async (http) => {
    if (http.req.path.startsWith('/v1/')) await authenticate(http)
    throw new StackhandError('not_found', `there is no route ${http.req.method} ${http.req.path}; see /openapi.json`)
  })
  app.onError((error, http) => errorResponse(error, http.env.log))
  return app
}

async function serve(route: Route, http: HttpContext): Promise<Response> {
  const { access, channel } = await authenticate(http, route.streams)
  const [{ config, registry }, store] = [http.env, http.env.store()]
  const param = (name: string): string => http.req.param(name) ?? ''
  const named = (prefix: string, name: string): string | undefined =>
    (route.path.startsWith(prefix) && param(name)) || undefined
  const about = { operation: route.operation, stack: named('/v1/stacks', 'name'), request: named('/v1/requests', 'id') }
  const caller = { config, registry, store, access, channel }
  return auditingDenial(caller, about, async () => {
    if (route.permission) access.require(route.permission)
    else if (access.grants().length === 0)
      throw new StackhandError('forbidden', `"${access.name}" has no role that grants anything`)
    const query = route.query && checked(route.query, { ...http.req.query() })
    const answer = await route.handle({ ...caller, http, query, param })
    return answer instanceof Response ? answer : http.json(answer, route.status ?? 200)
  })
}
