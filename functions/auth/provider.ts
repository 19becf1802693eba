import * as oidc from 'openid-client'
import { describeWithheld, doubtAbout, isWithheld, valuesOf, verificationOf } from '../../core/access/claims.ts'
import { isTrustworthy } from '../../core/config/allow-list.ts'
import type { SignInProvider } from '../../core/config/console.ts'
import { type Claims, PRINCIPAL_NAME, type SignOn } from '../../core/model/identity.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'

const TIMEOUT_S = 5
const KEPT_MS = 5 * 60_000

/** Anyone can begin a sign-in, and should not be able to make us call the provider each time. */
const clients = new WeakMap<SignInProvider, { client: oidc.Configuration; until: number }>()

/** What ties the provider's answer to the browser that asked. */
export interface Challenge {
  state: string
  nonce: string
  verifier: string
}

export async function beginSignIn(
  provider: SignInProvider,
  callback: URL,
): Promise<{ url: URL; challenge: Challenge }> {
  const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()]
  const url = oidc.buildAuthorizationUrl(await clientFor(provider), {
    redirect_uri: callback.href,
    scope: unique(['openid', ...provider.scopes]).join(' '),
    code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
    state,
    nonce,
  })
  return { url, challenge: { state, nonce, verifier } }
}

/** Trades the code in `callback` for who it is. The provider's tokens are not kept. */
export async function finishSignIn(
  provider: SignInProvider,
  callback: URL,
  challenge: Challenge,
): Promise<{ login: SignOn; whyNoGroups?: string }> {
  const claims = await claimsFor(provider, await clientFor(provider), callback, challenge).catch((error) => {
    throw refused(reasonOf(error))
  })
  const { issuer, emailClaim, groupsClaim, trustEmails } = provider
  const [sent = ''] = valuesOf(claims, emailClaim)
  const email = sent.toLowerCase()
  if (!email.includes('@')) throw refused(`the provider sent no address in the claim "${emailClaim}"`)
  const doubt = doubtAbout(claims, emailClaim, trustEmails, 'console.oidc')
  if (doubt) throw refused(doubt)
  // The Kelvin sign's lower case is a plain "k", which would make its owner someone else.
  const isPlain = sent === sent.normalize() && PRINCIPAL_NAME.test(email.replace(/[+']/g, '-'))
  if (!isPlain) throw refused(`stackhand cannot use ${sent} as a name`)
  const isUnverified = verificationOf(claims, emailClaim) ? undefined : true
  const login: SignOn = { issuer, email, groups: valuesOf(claims, groupsClaim), isUnverified }
  return { login, whyNoGroups: isWithheld(claims, groupsClaim) ? describeWithheld(groupsClaim) : undefined }
}

async function claimsFor(
  { emailClaim, groupsClaim, trustEmails }: SignInProvider,
  client: oidc.Configuration,
  callback: URL,
  { state, nonce, verifier }: Challenge,
): Promise<Claims> {
  const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true }
  const tokens = await oidc.authorizationCodeGrant(client, callback, checks)
  const claims = tokens.claims() as oidc.IDToken
  // Many providers keep their ID tokens small, and tell the rest only when asked.
  const isWhole = emailClaim in claims && groupsClaim in claims && (trustEmails || 'email_verified' in claims)
  if (isWhole || !client.serverMetadata().userinfo_endpoint) return claims
  const info = await oidc.fetchUserInfo(client, tokens.access_token, claims.sub)
  // What it says of one address proves nothing about another.
  const isOfAnother = 'email' in claims && 'email' in info && claims.email !== info.email
  return { ...info, ...(isOfAnother && { email_verified: undefined }), ...claims }
}

async function clientFor(provider: SignInProvider): Promise<oidc.Configuration> {
  const kept = clients.get(provider)
  if (kept && kept.until > Date.now()) return kept.client
  const client = await discover(provider)
  clients.set(provider, { client, until: Date.now() + KEPT_MS })
  return client
}

async function discover({ issuer, clientId, clientSecret }: SignInProvider): Promise<oidc.Configuration> {
  const authenticate: oidc.ClientAuth = (server, ...rest) => {
    const takesBasic = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true
    const method = !clientSecret ? oidc.None : takesBasic ? basicCredentials : oidc.ClientSecretPost
    return method(clientSecret ?? '')(server, ...rest)
  }
  // The config allows plain HTTP only on loopback.
  const execute = [oidc.enableNonRepudiationChecks, ...(issuer.startsWith('http:') ? [oidc.allowInsecureRequests] : [])]
  try {
    const client = await oidc.discovery(new URL(issuer), clientId, {}, authenticate, { timeout: TIMEOUT_S, execute })
    const { authorization_endpoint: authorization = '', token_endpoint: token = '' } = client.serverMetadata()
    if (![authorization, token].every(isTrustworthy)) throw new Error('it names no https endpoints')
    return client
  } catch (error) {
    const message = `the discovery document of ${issuer} cannot be used: ${reasonOf(error)}`
    throw new StackhandError('issuer_unreachable', message)
  }
}

/** The library's own also percent-encodes `-`, `.` and `_`, which Google does not decode. Left as they are, they suit all. */
function basicCredentials(secret: string): oidc.ClientAuth {
  return (_server, { client_id: id }, _body, headers) => {
    headers.set('authorization', `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`)}`)
  }
}

function reasonOf(error: unknown): string {
  if (error instanceof oidc.AuthorizationResponseError || error instanceof oidc.ResponseBodyError) {
    return `the provider answered ${[error.error, error.error_description].filter(Boolean).join(': ')}`
  }
  if (error instanceof oidc.WWWAuthenticateChallengeError) return "the provider refuses stackhand's client ID or secret"
  const cause = error instanceof Error && error.cause instanceof Error ? `: ${error.cause.message}` : ''
  return messageOf(error) + cause
}

function refused(why: string): StackhandError {
  return new StackhandError('unauthorized', why)
}
