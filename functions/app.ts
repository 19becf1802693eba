import { Hono } from 'hono'
import { ERROR_STATUS, StackhandError } from '../core/errors.ts'
import { demand, type Principal, withListedRoles } from '../core/identity.ts'
import type { Log } from '../core/log.ts'
import { isOutage } from '../core/store/connection.ts'
import { openApiDocument } from './openapi.ts'
import { checked, type HttpContext, type Route, type Services } from './route.ts'
import { auditRoute } from './routes/audit.ts'
import { requestRoutes } from './routes/requests.ts'
import { stackRoutes } from './routes/stacks.ts'

export const ROUTES: Route[] = [...requestRoutes, ...stackRoutes, auditRoute]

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

  for (const route of ROUTES) {
    app[route.method](route.path, async (http) => {
      const principal = await authenticate(http)
      demand(principal, route.permission)
      const query = route.query && checked(route.query, { ...http.req.query() })
      const param = (name: string): string => http.req.param(name) ?? ''
      const answer = await route.handle({
        http,
        config: http.env.config,
        store: http.env.store(),
        principal,
        query,
        param,
      })
      return answer instanceof Response ? answer : http.json(answer, route.status ?? 200)
    })
  }

  app.all('*', async (http) => {
    if (http.req.path.startsWith('/v1/')) await authenticate(http)
    throw new StackhandError('not_found', `there is no route ${http.req.method} ${http.req.path}; see /openapi.json`)
  })
  app.onError((error, http) => errorResponse(error, http.env.log))
  return app
}

async function authenticate(http: HttpContext): Promise<Principal> {
  const token = /^Bearer +(\S+)$/i.exec(http.req.header('authorization') ?? '')?.[1]
  if (!token) throw new StackhandError('unauthorized', 'send a token as "Authorization: Bearer TOKEN"')
  const principal = await http.env.store().tokens.principalOf(token)
  if (!principal) throw new StackhandError('unauthorized', 'the token is unknown or revoked')
  return withListedRoles(principal, http.env.config.people)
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
