import type { Issuer } from '../config/guards.ts'
import type { Config } from '../config/schema.ts'
import { type Claims, type Principal, personWith } from '../model/identity.ts'
import { StackhandError } from '../util/errors.ts'
import { fits } from '../util/glob.ts'
import { filterValues } from '../util/json.ts'
import { child } from '../util/paths.ts'

// What the claims of an OpenID issuer mean under the config. Their signature is checked before they get here.

export function issuerOf({ iss, aud }: Claims, { oidc }: Pick<Config, 'oidc'>): Issuer {
  const named = oidc.filter(({ issuer }) => issuer === iss)
  const issuer = named.find(({ audience }) => [aud].flat().includes(audience))
  if (issuer) return issuer
  throw refusedJwt(`its ${named.length > 0 ? 'audience ("aud")' : 'issuer'} is not in stackhand's config`)
}

/** Who a JWT with these claims stands for. */
export function principalOfClaims(claims: Claims, config: Pick<Config, 'oidc' | 'people'>): Principal {
  const issuer = issuerOf(claims, config)
  const proof = { kind: 'jwt' as const, claims: claimsThatCount(claims, issuer) }
  const doubtIn = (claim: string): string | undefined => doubtAbout(claims, claim, issuer.trustEmails, 'oidc[]')

  const matches = ([claim, pattern]: [string, string]): boolean =>
    valuesOf(claims, claim).some((value) => fits(pattern, value))
  const rules = issuer.principals.filter((one) => Object.entries(one.claims).every(matches))
  const rule = rules.find((one) => !('email' in one.claims && doubtIn('email')))
  if (rule) return { name: rule.name, roles: rule.roles, groups: rule.groups, proof }

  const { claim = '', is, groupsClaim = '' } = issuer.people ?? {}
  const [id] = valuesOf(claims, claim)
  const doubt = id && is === 'email' ? doubtIn(claim) : undefined
  const person = is && id && !doubt ? personWith(config.people, is, id) : undefined
  if (person) return { ...person, groups: valuesOf(claims, groupsClaim), proof }

  const withheld = issuer.principals.flatMap((one) => Object.keys(one.claims)).find((name) => isWithheld(claims, name))
  throw refusedJwt(
    (rules.length > 0 ? doubtIn('email') : doubt) ??
      (withheld ? describeWithheld(withheld) : "its claims match no principal or person in stackhand's config"),
  )
}

/** `email_verified` speaks of the claim `email` alone, and of no other address beside it. */
export function verificationOf(claims: Claims, claim: string): boolean | undefined {
  const [address] = valuesOf(claims, claim)
  const [email = address] = valuesOf(claims, 'email')
  const [verdict] = valuesOf(claims, 'email_verified')
  return verdict === undefined || address?.toLowerCase() !== email?.toLowerCase() ? undefined : verdict === 'true'
}

/** Why the address in this claim names nobody. `section` is where the config has this issuer. */
export function doubtAbout(claims: Claims, claim: string, isTrusted: boolean, section: string): string | undefined {
  const isVerified = verificationOf(claims, claim)
  if (isVerified ?? isTrusted) return undefined
  const [[address], setting] = [valuesOf(claims, claim), `${section}.trustEmails`]
  return isVerified === false
    ? `the provider has not verified the address ${address}: its email_verified is false, which ${setting} does not override`
    : `the provider sent no email_verified for the address ${address}. If people cannot choose their own address there, set "${setting}: true" in stackhand's config`
}

/** Microsoft Entra names a claim in `_claim_names`, or sends `hasgroups`, in the place of a list that is too long. */
export function isWithheld(claims: Claims, claim: string): boolean {
  const isNamed = child(claims._claim_names, claim) !== undefined || (claim === 'groups' && Boolean(claims.hasgroups))
  return isNamed && !Object.hasOwn(claims, claim)
}

export function describeWithheld(claim: string): string {
  return `the provider left out the claim "${claim}" and sent only a pointer to it (_claim_names), as Microsoft Entra does for someone in more than 200 groups. Have it send only the groups that are assigned to this application`
}

export function valuesOf(claims: Claims, claim: string): string[] {
  const values = Object.hasOwn(claims, claim) ? [claims[claim]].flat() : []
  return values.filter((value) => ['string', 'number', 'boolean'].includes(typeof value)).map(String)
}

export function refusedJwt(why: string): StackhandError {
  return new StackhandError('unauthorized', `the token is refused: ${why}`)
}

/** These are stored with each request and approval, so the rest is left out. */
function claimsThatCount(claims: Claims, { principals, people }: Issuer): Claims {
  const matched = principals.flatMap((one) => Object.keys(one.claims))
  const names = ['iss', 'aud', 'email', 'email_verified', people?.claim, people?.groupsClaim, ...matched]
  return filterValues(claims, (_, name) => names.includes(name))
}
