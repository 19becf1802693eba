import { z } from 'zod'
import { nameOfSignOn } from '../../core/access/sign-on.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import type { Login } from '../../store/admin/sessions.ts'
import { publicId } from '../../store/admin/tokens.ts'
import { audit, type Caller } from './caller.ts'

export const sessionSchema = z.object({
  id: z.string(),
  name: z.string(),
  email: z.string().nullable().describe('Of a single sign-on'),
  token: z.string().nullable().describe('The ID of the API token that it began with'),
  current: z.boolean().describe('It is the one that makes this call'),
  startedAt: z.iso.datetime().nullable(),
  expiresAt: z.iso.datetime(),
})

export type SessionView = z.output<typeof sessionSchema>

export async function listSessions(caller: Caller): Promise<SessionView[]> {
  return (await openSessions(caller)).map(({ view }) => view)
}

export async function endSessions(caller: Caller, wanted: string): Promise<{ ended: number }> {
  const all = await openSessions(caller)
  const byId = all.filter(({ view }) => view.id === wanted)
  const byName = all.filter(({ view }) => view.name === wanted || view.email === wanted.toLowerCase())
  const ending = byId.length > 0 ? byId : byName
  if (ending.length === 0) throw new StackhandError('not_found', `no session has the ID or name "${wanted}"`)
  for (const { hash, view } of ending) {
    await caller.store.sessions.revoke(hash)
    await audit(caller, 'session.ended', { detail: `${view.id} of ${view.name}` })
  }
  return { ended: ending.length }
}

/** Oldest first, without those whose token has been revoked or has expired. */
async function openSessions({ config, store, access }: Caller): Promise<{ hash: string; view: SessionView }[]> {
  async function ownerOf(login: Login): Promise<Pick<SessionView, 'name' | 'email' | 'token'> | undefined> {
    if (!('token' in login)) return { name: nameOfSignOn(login, config), email: login.email, token: null }
    const principal = await store.tokens
      .principalOfHash(login.token)
      .catch((error) => (hasCode(error, 'unauthorized') ? undefined : Promise.reject(error)))
    return principal && { name: principal.name, email: null, token: publicId('tok', login.token) }
  }
  const found = await Promise.all(
    (await store.sessions.all()).map(async ({ hash, login, expiresAt }) => {
      const owner = await ownerOf(login)
      const rest = { current: hash === access.principal.session, startedAt: login.startedAt ?? null, expiresAt }
      return owner ? { hash, view: { id: publicId('ses', hash), ...owner, ...rest } } : []
    }),
  )
  return found.flat().sort((a, b) => (a.view.startedAt ?? '').localeCompare(b.view.startedAt ?? ''))
}
