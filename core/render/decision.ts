import type { Decision, RequestRecord } from '../model/record.ts'

/** Such as "approved by ana: checked with the database team". */
export function describeDecision(verb: string, { by, reason }: Decision): string {
  return `${verb} by ${by}${reason ? `: ${reason.replace(/\s+/g, ' ')}` : ''}`
}

/** Who has approved, and the reason for a rejection. */
export function decisionLines({
  status,
  approval,
  decision,
}: Pick<RequestRecord, 'status' | 'approval' | 'decision'>): string[] {
  const rejection = status === 'rejected' && decision?.reason ? [describeDecision('rejected', decision)] : []
  return [...rejection, ...(approval?.given ?? []).map((one) => describeDecision('approved', one))]
}
