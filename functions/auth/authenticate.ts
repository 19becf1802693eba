import { Access } from '../../core/access/access.ts'
import type { Principal } from '../../core/model/identity.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Caller } from '../../services/access/caller.ts'
import { CONSOLE, principalOfSession, principalOfToken } from '../../services/access/sign-in.ts'
import type { HttpContext } from '../http/context.ts'
import { principalOfJwt } from './oidc.ts'
import { refuseForgery, sessionCookie, visitorOf } from './session.ts'

/** Who is calling, by their bearer token or their session. Throws if neither holds at this moment. */
export async function authenticate(http: HttpContext, isStream = false): Promise<Caller> {
  const { config, store } = http.env
  const [principal, channel] = await identify(http, isStream)
  const reauthenticate = () => identify(http, isStream)
  const registry = await http.env.registry(store)
  return { config, registry, store: store(), access: new Access(principal, config), channel, reauthenticate }
}

async function identify(http: HttpContext, isStream: boolean): Promise<[Principal, channel: string]> {
  const token = /^Bearer\s+(\S+)$/i.exec(http.req.header('authorization')?.trim() ?? '')?.[1]
  if (token?.includes('.')) return [await principalOfJwt(token, http.env.config), 'oidc']
  if (token) return [await principalOfToken({ store: http.env.store() }, token), 'api']
  if (!sessionCookie(http).get())
    throw new StackhandError('unauthorized', 'send a token as "Authorization: Bearer TOKEN"')
  // A browser's EventSource cannot send the header.
  refuseForgery(http, { needsHeader: !isStream })
  return [await principalOfSession(visitorOf(http)), CONSOLE]
}
