import { Access } from '../../core/access/access.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { CONSOLE } from '../../services/access/sign-in.ts'
import { authenticate } from '../auth/authenticate.ts'
import { originOf } from '../auth/session.ts'
import type { HttpContext } from '../http/context.ts'

/** `/mcp`. It keeps no session, so any instance can answer any call. */
export async function serveMcp(http: HttpContext): Promise<Response> {
  const caller = await authenticate(http)
  if (caller.channel === CONSOLE)
    throw new StackhandError('unauthorized', 'send a token as "Authorization: Bearer TOKEN"')
  // The protocol demands this, against DNS rebinding.
  if (![undefined, originOf(http).origin].includes(http.req.header('origin')))
    throw new StackhandError('forbidden', 'a page of another origin may not call /mcp')
  const access = new Access({ ...caller.access.principal, agent: true }, caller.config)
  // The SDK is large, and most processes never need it.
  const { answer } = await import('./server.ts')
  const response = await answer(http.req.raw, { ...caller, access, channel: 'mcp' }, http.env.log)
  return http.newResponse(response.body, response)
}
