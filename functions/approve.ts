import type { Access } from '../core/access/access.ts'
import { describeNeed, mayAnswer, unmet } from '../core/access/approvals.ts'
import type { Config } from '../core/config/schema.ts'
import { StackhandError } from '../core/errors.ts'
import { wrongStatus } from '../core/store/lifecycle.ts'
import type { Store } from '../core/store/store.ts'
import { visibleRequest } from './visibility.ts'

export interface Approving {
  id: string
  plan: string
  access: Access
  channel: string
}

/** Adds one approval, whatever channel it came through. The last one that is needed lets the request go on. */
export async function approve(config: Config, store: Store, { id, plan, access, channel }: Approving): Promise<void> {
  for (let stored = false; !stored; ) {
    const { record, place } = await visibleRequest(store, access, id)
    const given = await store.requests.approvals(id)
    access.demand('approve', place)
    if (record.requester === access.name) throw new StackhandError('forbidden', 'nobody approves their own request')
    if (record.status !== 'awaiting_approval') throw wrongStatus(record.status, 'approved')
    if (plan !== record.plan) throw new StackhandError('stale_plan', "this is not the request's plan; read it again")
    if (given.some(({ by }) => by.name === access.name)) return

    const needs = record.approval?.needs ?? [{ count: 1, role: null, reason: 'the target asks for it' }]
    const open = unmet(needs, given, place, config)
    if (open.length > 0 && !open.some((need) => mayAnswer(access, need, place))) {
      throw new StackhandError('forbidden', `it still needs ${open.map(describeNeed).join(' and ')}`)
    }
    const all = [...given, { by: access.principal, at: new Date().toISOString() }]
    const isEnough = unmet(needs, all, place, config).length === 0
    stored = await store.lifecycle.approve(record, all, { isEnough, channel, limits: config.limits })
  }
}
