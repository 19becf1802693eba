import { createRemoteJWKSet, decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose'
import { fits } from '../core/access/glob.ts'
import { type Issuer, isTrustworthy } from '../core/config/guards.ts'
import type { Config } from '../core/config/schema.ts'
import { messageOf, StackhandError } from '../core/errors.ts'
import { type Principal, personWith } from '../core/identity.ts'

const TIMEOUT_MS = 5000

/** By issuer. Each set caches its keys, and fetches them again when it meets one that it lacks. */
const keySets = new WeakMap<Issuer, JWTVerifyGetKey>()

/** Who a JWT from one of the config's issuers stands for. No other issuer is ever called. */
export async function principalOfJwt(jwt: string, { oidc, people }: Config): Promise<Principal> {
  const { iss, aud } = unverified(jwt)
  const named = oidc.filter(({ issuer }) => issuer === iss)
  const issuer = named.find(({ audience }) => [aud].flat().includes(audience)) ?? named[0]
  if (!issuer) throw refused("its issuer is not in stackhand's config")
  const claims = await verified(jwt, issuer)

  const matches = ([claim, pattern]: [string, string]): boolean =>
    valuesOf(claims, claim).some((value) => fits(pattern, value))
  const rule = issuer.principals.find((one) => Object.entries(one.claims).every(matches))
  if (rule) return { name: rule.name, roles: rule.roles, groups: rule.groups }
  const [id] = issuer.people ? valuesOf(claims, issuer.people.claim) : []
  const isDoubtful = issuer.people?.is === 'email' && isUnverified(claims)
  const person = issuer.people && id && !isDoubtful ? personWith(people, issuer.people.is, id) : undefined
  if (!person) throw refused("its claims match no principal or person in stackhand's config")
  return { ...person, groups: valuesOf(claims, issuer.people?.groupsClaim ?? '') }
}

function unverified(jwt: string): JWTPayload {
  try {
    return decodeJwt(jwt)
  } catch {
    throw refused('it is not a JWT')
  }
}

async function verified(jwt: string, issuer: Issuer): Promise<JWTPayload> {
  try {
    const keys =
      keySets.get(issuer) ??
      createRemoteJWKSet(new URL(issuer.jwksUrl ?? (await discover(issuer))), { timeoutDuration: TIMEOUT_MS })
    keySets.set(issuer, keys)
    const checks = { issuer: issuer.issuer, audience: issuer.audience, requiredClaims: ['exp'], clockTolerance: 30 }
    return (await jwtVerify(jwt, keys, checks)).payload
  } catch (error) {
    const isOurs =
      !(error instanceof errors.JOSEError) ||
      ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'].includes(error.code)
    if (!isOurs) throw refused(error.message)
    throw new StackhandError(
      'issuer_unreachable',
      `the keys of ${issuer.issuer} cannot be fetched: ${messageOf(error)}`,
      { retryAfter: 5 },
    )
  }
}

async function discover({ issuer }: Issuer): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`
  const response = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) })
  if (!response.ok) throw new Error(`its discovery document answered ${response.status}`)
  const { jwks_uri: keys } = (await response.json()) as { jwks_uri?: string }
  if (!isTrustworthy(keys ?? '')) throw new Error('its discovery document names no https jwks_uri')
  return keys ?? ''
}

export function isUnverified(claims: JWTPayload): boolean {
  return ![undefined, true, 'true'].includes(claims.email_verified as boolean)
}

export function valuesOf(claims: JWTPayload, claim: string): string[] {
  const values = Object.hasOwn(claims, claim) ? [claims[claim]].flat() : []
  return values.filter((value) => ['string', 'number', 'boolean'].includes(typeof value)).map(String)
}

function refused(why: string): StackhandError {
  return new StackhandError('unauthorized', `the token is refused: ${why}`)
}
