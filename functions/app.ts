import { Hono } from 'hono'
import { Access } from '../core/access/access.ts'
import { ERROR_STATUS, hasCode, StackhandError } from '../core/errors.ts'
import type { Log } from '../core/log.ts'
import { isOutage } from '../core/store/connection.ts'
import { principalOfJwt } from './oidc.ts'
import { openApiDocument } from './openapi.ts'
import { checked, type HttpContext, type Route, type Services } from './route.ts'
import { auditRoute } from './routes/audit.ts'
import { driftRoutes } from './routes/drift.ts'
import { freezeRoutes } from './routes/freezes.ts'
import { identityRoutes } from './routes/identity.ts'
import { requestRoutes } from './routes/requests.ts'
import { stackRoutes } from './routes/stacks.ts'
import { templateRoutes } from './routes/templates.ts'

export const ROUTES: Route[] = [
  ...requestRoutes,
  ...stackRoutes,
  ...driftRoutes,
  ...templateRoutes,
  ...freezeRoutes,
  ...identityRoutes,
  auditRoute,
]

/** The whole API. It holds no state, so that each entry can hand it the services in its own way. */
export function createApp(): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>({ strict: false })
  app.use(async (http, next) => {
    http.header('cache-control', 'no-store')
    http.header('x-content-type-options', 'nosniff')
    await next()
  })

  app.get('/healthz', (http) => http.json({ status: 'ok' }))
  app.get('/readyz', async (http) => {
    await http.env.store().installation.verify()
    return http.json({ status: 'ok' })
  })
  let openApi: object | undefined
  app.get('/openapi.json', (http) => {
    openApi ??= openApiDocument(ROUTES)
    return http.json(openApi)
  })

  for (const route of ROUTES) app[route.method](route.path, (http) => serve(route, http))

  app.all('*', async (http) => {
    if (http.req.path.startsWith('/v1/')) await authenticate(http)
    throw new StackhandError('not_found', `there is no route ${http.req.method} ${http.req.path}; see /openapi.json`)
  })
  app.onError((error, http) => errorResponse(error, http.env.log))
  return app
}

async function serve(route: Route, http: HttpContext): Promise<Response> {
  const { access, channel } = await authenticate(http)
  const [{ config }, store] = [http.env, http.env.store()]
  const param = (name: string): string => http.req.param(name) ?? ''
  try {
    if (route.permission) access.demand(route.permission)
    else if (access.grants().length === 0)
      throw new StackhandError('forbidden', `"${access.name}" has no role that grants anything`)
    const query = route.query && checked(route.query, { ...http.req.query() })
    const answer = await route.handle({ http, config, store, access, channel, query, param })
    return answer instanceof Response ? answer : http.json(answer, route.status ?? 200)
  } catch (error) {
    if (!hasCode(error, 'forbidden')) throw error
    // A refusal counts against the caller's rate, so that nobody can flood the log with them.
    await store.admission.countCall(access.principal, config.limits.requestsPerMinute)
    const named = (prefix: string, name: string): string | undefined =>
      (route.path.startsWith(prefix) && param(name).slice(0, 100)) || undefined
    const about = {
      stack: error.about?.slice(0, 100) ?? named('/v1/stacks', 'name'),
      request: named('/v1/requests', 'id'),
    }
    await store.audit.add({
      event: 'access.denied',
      by: access.name,
      channel,
      ...about,
      detail: `${route.operation}: ${error.message}`.slice(0, 500),
    })
    throw error
  }
}

async function authenticate(http: HttpContext): Promise<{ access: Access; channel: string }> {
  const { config } = http.env
  const token = /^Bearer +(\S+)$/i.exec(http.req.header('authorization') ?? '')?.[1]
  if (!token) throw new StackhandError('unauthorized', 'send a token as "Authorization: Bearer TOKEN"')
  const isJwt = token.includes('.')
  const principal = await (isJwt ? principalOfJwt(token, config) : http.env.store().tokens.principalOf(token))
  if (!principal) throw new StackhandError('unauthorized', 'the token is unknown or revoked')
  return { access: new Access(principal, config), channel: isJwt ? 'oidc' : 'api' }
}

export function errorResponse(thrown: Error, log: Log): Response {
  const { code, message, problems, retryAfter } = publicError(thrown, log)
  const headers = {
    'cache-control': 'no-store',
    ...(code === 'unauthorized' && { 'www-authenticate': 'Bearer' }),
    ...(retryAfter && { 'retry-after': String(retryAfter) }),
  }
  return Response.json({ error: { code, message, problems } }, { status: ERROR_STATUS[code], headers })
}

function publicError(error: Error, log: Log): StackhandError {
  if (error instanceof StackhandError && error.code !== 'unavailable') return error
  if (error instanceof StackhandError || isOutage(error) || error.name === 'ReplyError') {
    log('warn', `Redis: ${error.message}`)
    const message = 'Redis is down or full; try again, with the same Idempotency-Key'
    return new StackhandError('unavailable', message, { retryAfter: 2 })
  }
  log('error', error.stack ?? error.message)
  return new StackhandError('internal', "something went wrong in stackhand; the server's log has the details")
}
