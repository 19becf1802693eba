import { Access, type Place } from '../../core/access/access.ts'
import type { Approval } from '../../core/access/approvals.ts'
import { principalOfClaims } from '../../core/access/claims.ts'
import { principalOfSignOn } from '../../core/access/sign-on.ts'
import type { Config } from '../../core/config/schema.ts'
import {
  goesBackTo,
  isAuthor,
  type Principal,
  type Proof,
  personWith,
  UNKNOWN_AUTHORS,
} from '../../core/model/identity.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import type { Caller } from './caller.ts'

// Whether what someone sent or approved earlier still stands. Expiry and signing out take nothing back.

type Context = Pick<Caller, 'config' | 'store'>

/** A stored principal with the roles that it has now. Throws `forbidden` if its way in has been closed. */
export async function recheckPrincipal(principal: Principal, { config, store }: Context): Promise<Principal> {
  const { name, proof, session } = principal
  const [isRevoked, isEnded] = await Promise.all([
    store.tokens.isRevoked(principal),
    session !== undefined && store.sessions.isRevoked(session),
  ])
  if (isRevoked) throw new StackhandError('forbidden', 'the token that sent it has been revoked')
  if (isEnded) throw new StackhandError('forbidden', 'the session that sent it has been ended by an admin')
  if (!proof) return principal
  const now = principalOfProof(proof, config)
  if (now?.name === name) return { ...principal, ...now, listed: now.listed }
  throw new StackhandError('forbidden', `the config no longer lets "${name}" in by the sign-in that sent it`)
}

function principalOfProof(proof: Proof, config: Config): Principal | undefined {
  if (proof.kind === 'sign-on') return principalOfSignOn(proof, config)
  if (proof.kind === 'account') return personWith(config.people, proof.at, proof.id)
  try {
    return principalOfClaims(proof.claims, config)
  } catch (error) {
    if (hasCode(error, 'unauthorized')) return undefined
    throw error
  }
}

/** Why this approver is no second person beside the sender and the earlier approvers. */
export function conflictOf(
  approver: Principal,
  sender: Principal,
  earlier: Approval[],
  { people }: Pick<Config, 'people'>,
): string | undefined {
  if (approver.name === sender.name) return 'nobody approves their own request'
  const tie = (one: Principal, other: Principal): string | undefined =>
    goesBackTo(one, other, people) ? `"${one.name}" goes back to "${other.name}", and counts as them` : undefined
  if (tie(approver, sender)) return `nobody approves their own request: ${tie(approver, sender)}`
  if (sender.authors?.includes(UNKNOWN_AUTHORS)) {
    return 'the git host could not tell who wrote this change, so nobody can approve it; apply the file under your own name, and have that approved'
  }
  if ([approver.name, ...(approver.makers ?? [])].some((name) => isAuthor(name, sender, people))) {
    return 'nobody approves a change that they wrote or asked for'
  }
  const twice = earlier.map(({ by }) => tie(approver, by) ?? tie(by, approver)).find(Boolean)
  return twice && `nobody counts twice: ${twice}`
}

/** Sorts a request's approvals into those that count now, and a sentence about each of the rest. */
export async function reviewApprovals(
  approvals: Approval[],
  { sender, place }: { sender: Principal; place?: Place },
  context: Context,
): Promise<{ valid: Approval[]; lapses: string[] }> {
  const [valid, lapses]: [Approval[], string[]] = [[], []]
  for (const approval of approvals) {
    try {
      const by = await recheckPrincipal(approval.by, context)
      new Access(by, context.config).require('approve', place)
      const conflict = conflictOf(by, sender, valid, context.config)
      if (conflict) throw new StackhandError('forbidden', conflict)
      valid.push({ ...approval, by })
    } catch (error) {
      if (!hasCode(error, 'forbidden')) throw error
      lapses.push(describeLapse(approval, error.message))
    }
  }
  return { valid, lapses }
}

export function describeLapse({ by }: Approval, why: string): string {
  return `the approval by "${by.name}" no longer counts: ${why}`
}
