import { Hono } from 'hono'
import { z } from 'zod'
import type { SignInProvider } from '../../core/config/console.ts'
import { checked } from '../../core/input/validate.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { signInWithSignOn, signInWithToken, signOut } from '../../services/access/sign-in.ts'
import { readBody } from '../http/body.ts'
import type { HttpContext, Services } from '../http/context.ts'
import { localPath, type SignInOptions } from './protocol.ts'
import { beginSignIn, type Challenge, finishSignIn } from './provider.ts'
import { cookieOf, originOf, refuseForgery, sessionCookie, visitorOf } from './session.ts'

const ATTEMPT_MS = 10 * 60_000

/** A sign-in that is under way, or has failed. The browser carries it, sealed, so nobody unknown can fill Redis. */
interface Attempt {
  challenge?: Challenge
  next?: string
  problem?: string
}

const withToken = z.strictObject({ token: z.string().regex(/\S/, 'must not be empty') })

/** The routes under `/auth`, which only a browser has a use for. */
export function signInRoutes(): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>()

  app.get('/options', (http) => {
    const { oidc } = http.env.config.console
    const problem = readAttempt(http).problem ?? null
    if (problem) attemptCookie(http).clear()
    const url = new URL('/auth/login', originOf(http)).href
    return http.json({ oidc: oidc ? { label: oidc.label, url } : null, problem } satisfies SignInOptions)
  })

  app.post('/token', async (http) => {
    refuseForgery(http)
    const parse = await readBody(http.req.raw, { ...http.env.config.limits, bodyBytes: 16_384 })
    const { name, secret } = await signInWithToken(visitorOf(http), checked(withToken, parse().value).token.trim())
    keepSession(http, secret)
    return http.json({ name })
  })

  app.post('/logout', async (http) => {
    refuseForgery(http)
    await signOut(visitorOf(http))
    sessionCookie(http).clear()
    return http.json({})
  })

  app.get('/login', (http) => {
    const next = localPath(http.req.query('next'))
    return orBackToSignIn(http, next, async (provider) => {
      const { url, challenge } = await beginSignIn(provider, callbackOf(http))
      keepAttempt(http, { challenge, next })
      return http.redirect(url.href)
    })
  })

  app.get('/callback', (http) => {
    const { challenge, next = '/' } = readAttempt(http)
    return orBackToSignIn(http, next, async (provider) => {
      if (!challenge)
        throw new StackhandError('unauthorized', 'it took too long, or began in another browser; try again')
      const answer = new URL(new URL(http.req.url).search, callbackOf(http))
      const { login, whyNoGroups } = await finishSignIn(provider, answer, challenge)
      keepSession(http, await signInWithSignOn(visitorOf(http), login, whyNoGroups))
      attemptCookie(http).clear()
      return http.redirect(next)
    })
  })
  return app
}

async function orBackToSignIn(
  http: HttpContext,
  next: string,
  step: (provider: SignInProvider) => Promise<Response>,
): Promise<Response> {
  try {
    const { oidc } = http.env.config.console
    if (!oidc) throw new StackhandError('unauthorized', "stackhand's config has no console.oidc")
    return await step(oidc)
  } catch (error) {
    if (!hasCode(error, 'unauthorized', 'issuer_unreachable', 'rate_limited')) throw error
    if (error.code === 'issuer_unreachable') http.env.log('warn', error.message)
    // Not in the URL, where anyone could put words into our mouth.
    keepAttempt(http, { problem: error.message.slice(0, 500) })
    return http.redirect(`/sign-in?${new URLSearchParams({ next })}`)
  }
}

function keepSession(http: HttpContext, secret: string): void {
  sessionCookie(http).set(secret, milliseconds(http.env.config.console.session))
}

const callbackOf = (http: HttpContext): URL => new URL('/auth/callback', originOf(http))

/** Lax, because it has to come back with the provider's redirect. */
const attemptCookie = (http: HttpContext): ReturnType<typeof cookieOf> => cookieOf(http, 'attempt', 'Lax')

function keepAttempt(http: HttpContext, attempt: Attempt): void {
  const sealed = http.env.keyring.seal({ ...attempt, until: Date.now() + ATTEMPT_MS }, 'a sign-in')
  attemptCookie(http).set(sealed, ATTEMPT_MS)
}

function readAttempt(http: HttpContext): Attempt {
  const sealed = attemptCookie(http).get()
  try {
    const attempt = sealed && http.env.keyring.open<Attempt & { until: number }>(sealed, 'a sign-in')
    return attempt && attempt.until > Date.now() ? attempt : {}
  } catch {
    return {}
  }
}
