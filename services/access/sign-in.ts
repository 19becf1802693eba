import { Access } from '../../core/access/access.ts'
import { principalOfSignOn } from '../../core/access/sign-on.ts'
import type { Principal, SignOn } from '../../core/model/identity.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Login } from '../../store/admin/sessions.ts'
import { hashOf, unknownToken } from '../../store/admin/tokens.ts'
import type { Caller } from './caller.ts'
import { requireRole } from './guard.ts'

export const CONSOLE = 'console'

/** Someone who is not known yet. `secret` is that of the session which their browser holds. */
export type Visitor = Pick<Caller, 'config' | 'store'> & { secret?: string }

export async function principalOfToken({ store }: Pick<Visitor, 'store'>, token: string): Promise<Principal> {
  const principal = await store.tokens.principalOf(token)
  if (!principal) throw unknownToken()
  return principal
}

export async function principalOfSession({ config, store, secret = '' }: Visitor): Promise<Principal> {
  const session = hashOf(secret)
  const login = await store.sessions.get(session)
  const principal =
    login && ('token' in login ? await store.tokens.principalOfHash(login.token) : principalOfSignOn(login, config))
  if (!principal) throw new StackhandError('unauthorized', 'your session has ended; sign in again')
  return { ...principal, session }
}

export async function signInWithToken(visitor: Visitor, token: string): Promise<{ name: string; secret: string }> {
  const principal = await principalOfToken(visitor, token)
  requireRole(new Access(principal, visitor.config))
  return { name: principal.name, secret: await startSession(visitor, { token: hashOf(token) }, principal) }
}

/** For someone whom the identity provider has vouched for. Gives the session's secret. */
export async function signInWithSignOn(visitor: Visitor, login: SignOn, whyNoGroups?: string): Promise<string> {
  const [{ config, store }, { email }] = [visitor, login]
  const principal = principalOfSignOn(login, config)
  if (principal && new Access(principal, config).grants().length > 0) return startSession(visitor, login, principal)
  await store.admission.countCall({ name: email, roles: [] }, config.limits.requestsPerMinute)
  await store.audit.addDenial({ by: email, channel: CONSOLE, detail: 'signIn: has no role' })
  const why = whyNoGroups ? `has no role here: ${whyNoGroups}` : 'is in no group that has a role here'
  throw new StackhandError('unauthorized', `${email} ${why}; ask whoever runs stackhand`)
}

export async function signOut(visitor: Visitor): Promise<void> {
  const { store, secret } = visitor
  if (!secret) return
  const principal = await principalOfSession(visitor).catch(() => undefined)
  await store.sessions.end(hashOf(secret))
  if (principal) await store.audit.add({ event: 'session.ended', by: principal.name, channel: CONSOLE })
}

async function startSession({ config, store, secret }: Visitor, login: Login, { name }: Principal): Promise<string> {
  await store.admission.countCall({ name, roles: [] }, config.limits.requestsPerMinute)
  if (secret) await store.sessions.end(hashOf(secret))
  const started = await store.sessions.start(login, milliseconds(config.console.session))
  const detail = 'token' in login ? 'with an API token' : `through ${login.issuer}`
  await store.audit.add({ event: 'session.started', by: name, channel: CONSOLE, detail })
  return started
}
