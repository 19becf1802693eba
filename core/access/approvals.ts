import type { Principal } from '../model/identity.ts'
import type { Decision, Need } from '../model/record.ts'
import { Access, type AccessConfig, type Place } from './access.ts'

/** One person's yes to one plan. */
export interface Approval {
  by: Principal
  at: string
  reason?: string
}

export function approvalView({ by, at, reason }: Approval): Decision {
  return { by: by.name, at, ...(reason && { reason }) }
}

/** What is still missing, going by the approvers' roles as the config has them now. */
export function unmet(needs: Need[], approvals: Approval[], place: Place, config: AccessConfig): Need[] {
  const approvers = approvals.map(({ by }) => new Access(by, config))
  return needs.flatMap((need) => {
    const count = need.count - approvers.filter((approver) => mayAnswer(approver, need, place)).length
    return count > 0 ? { ...need, count } : []
  })
}

export function mayAnswer(approver: Access, { role, on }: Need, place: Place): boolean {
  return approver.grants('approve', { ...place, ...on }).some((grant) => role === null || grant.role === role)
}

export function describeNeed({ count, role, reason, on }: Need): string {
  const where = on ? ` for the stack ${on.stack}` : ''
  return `${count} ${count === 1 ? 'approval' : 'approvals'}${role === null ? '' : ` from the role ${role}`}${where} (${reason})`
}
