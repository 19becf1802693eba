import { createRemoteJWKSet, decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose'
import { issuerOf, principalOfClaims, refusedJwt } from '../../core/access/claims.ts'
import { isTrustworthy } from '../../core/config/allow-list.ts'
import type { Issuer } from '../../core/config/guards.ts'
import type { Config } from '../../core/config/schema.ts'
import type { Principal } from '../../core/model/identity.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'

const TIMEOUT_MS = 5000

/** By issuer. Each set caches its keys, and fetches them again when it meets one that it lacks. */
const keySets = new WeakMap<Issuer, JWTVerifyGetKey>()

/** Who a JWT from one of the config's issuers stands for. No other issuer is ever called. */
export async function principalOfJwt(jwt: string, config: Config): Promise<Principal> {
  return principalOfClaims(await verified(jwt, issuerOf(unverified(jwt), config)), config)
}

function unverified(jwt: string): JWTPayload {
  try {
    return decodeJwt(jwt)
  } catch {
    throw refusedJwt('it is not a JWT')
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
    if (!isOurs) throw refusedJwt(error.message)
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
