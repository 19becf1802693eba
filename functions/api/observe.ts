import { SpanKind } from '@opentelemetry/api'
import type { Next } from 'hono'
import { matchedRoutes } from 'hono/route'
import { exposition } from '../../core/telemetry/metrics.ts'
import { describeSpan, failSpan, inTrace, isTracing } from '../../core/telemetry/trace.ts'
import { publicError } from '../../services/public-error.ts'
import { getMetrics } from '../../services/use-cases.ts'
import { authenticate } from '../auth/authenticate.ts'
import type { HttpContext } from '../http/context.ts'
import { errorResponse } from '../http/failure.ts'

/** Only a POST starts work. Reads are mostly probes and polls, and would bury the traces that matter. */
export function tracePosts(http: HttpContext, next: Next): Promise<void> {
  if (!isTracing() || http.req.method !== 'POST') return next()
  return inTrace('POST', http.req.header('traceparent'), { kind: SpanKind.SERVER }, async () => {
    await next()
    const { status } = http.res
    const route = matchedRoutes(http).find(({ method }) => method === 'POST')?.path ?? '/*'
    const attributes = { 'http.request.method': 'POST', 'http.route': route, 'http.response.status_code': status }
    describeSpan(attributes, `POST ${route}`)
    if (status >= 500) failSpan(String(status))
  })
}

/** Whether a request that came now would be accepted. That takes no worker, as one may be woken for it. */
export async function readiness(http: HttpContext): Promise<Response> {
  const { store, log } = http.env
  try {
    await store().installation.probe()
    return http.json({ status: 'ok' })
  } catch (error) {
    const { body, headers } = errorResponse(publicError(error as Error, log), () => {})
    return new Response(body, { status: 503, headers })
  }
}

export async function metrics(http: HttpContext): Promise<Response> {
  const samples = await getMetrics(await authenticate(http))
  return http.body(exposition(samples), 200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' })
}
