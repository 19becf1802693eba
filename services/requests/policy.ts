import { evaluatePolicy, type Facts } from '../../core/model/policy.ts'
import type { Need } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Asker } from './intent.ts'

type Change = Pick<Facts, 'action' | 'channel'> &
  Partial<Pick<Facts, 'template' | 'resources' | 'operation'>> & { plan: Partial<Facts['plan']> }

/** What the policy's rules see of a change. */
export function policyFacts(
  { access, place }: Asker,
  { action, channel, template = '', resources = [], operation, plan }: Change,
): Facts {
  const { name, roles, groups } = access
  return {
    requester: { name, roles, groups },
    channel,
    action,
    stack: place.stack,
    target: place.target,
    template,
    resources,
    operation: operation ?? { resource: '', group: '', count: 0, seconds: 0, meta: {} },
    plan: { destructive: false, remediate: false, follow: false, silences: false, changes: [], ...plan },
  }
}

/** The approvals that the policy asks for. Throws if it denies. */
export function enforcePolicy(asker: Asker, change: Change): Need[] {
  const { denials, needs } = evaluatePolicy(asker.config.policy, policyFacts(asker, change))
  if (denials.length > 0) throw new StackhandError('policy_denied', denials.join('; '))
  return needs
}
