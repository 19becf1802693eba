import { Access } from '../../core/access/access.ts'
import type { Principal } from '../../core/model/identity.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Caller } from '../../services/access/caller.ts'
import { CONSOLE, principalOfSession, principalOfToken } from '../../services/access/sign-in.ts'
import type { HttpContext } from '../http/context.ts'
import { principalOfJwt } from './oidc.ts'
import { refuseForgery, sessionCookie, visitorOf } from './session.ts'

export interface RouteTraits {
  streams?: boolean
  /** Its use case begins with `countCall`, which also finds out whether a token is revoked. */
  countsFirst?: true
}

/** Who is calling, by their bearer token or their session. Throws if neither holds, unless the route finds that out itself. */
export async function authenticate(
  http: HttpContext,
  { streams = false, countsFirst }: RouteTraits = {},
): Promise<Caller> {
  const { config, store } = http.env
  const reauthenticate = () => identify(http, streams)
  const [principal, channel] = await identify(http, streams, countsFirst)
  const registry = await http.env.registry(store)
  return { config, registry, store: store(), access: new Access(principal, config), channel, reauthenticate }
}

async function identify(
  http: HttpContext,
  isStream: boolean,
  mayRecall = false,
): Promise<[Principal, channel: string]> {
  const token = /^Bearer\s+(\S+)$/i.exec(http.req.header('authorization')?.trim() ?? '')?.[1]
  if (token?.includes('.')) return [await principalOfJwt(token, http.env.config), 'oidc']
  if (token) {
    const store = http.env.store()
    return [(mayRecall && store.tokens.lastPrincipalOf(token)) || (await principalOfToken({ store }, token)), 'api']
  }
  if (!sessionCookie(http).get())
    throw new StackhandError('unauthorized', 'send a token as "Authorization: Bearer TOKEN"')
  // A browser's EventSource cannot send the header.
  refuseForgery(http, { needsHeader: !isStream })
  return [await principalOfSession(visitorOf(http)), CONSOLE]
}
