import { lifetimeOf } from '../../../core/model/lifetime.ts'
import { shortType } from '../../../core/model/pulumi.ts'
import type { Need } from '../../../core/model/record.ts'
import { mostStacksOf } from '../../../services/requests/intent.ts'
import { admitDestination } from '../../../services/requests/move.ts'
import { enforcePolicy } from '../../../services/requests/policy.ts'
import { factsOf } from '../../../stacks/provider/facts.ts'
import { refuseIfReserved } from '../../../store/stacks/reservations.ts'
import type { ResourceState } from '../../state/entry.ts'
import type { ActionContext } from '../action-context.ts'
import { needsOf } from '../approval.ts'
import type { Destination } from './destination.ts'

export interface Review {
  needs: Need[]
  /** For a new stack: the limits that its maker's role puts on it. */
  mostStacks?: number
  expiresAt?: string | null
}

/** Holds a move to the rules of both stacks: as a release from the one, and as an apply that imports into the other. */
export async function reviewMove(context: ActionContext, to: Destination, arriving: ResourceState): Promise<Review> {
  const { attempt, asker, stack } = context
  const { id, request, registry, channel, principal, store } = attempt
  const { record, exists } = to.stack
  const { place, grants } = admitDestination(asker.access, request, record.name, exists ? record : undefined)
  const values = { ...arriving.inputs.values, ...arriving.outputs.values }
  for (const [permission, uses] of registry.requiredPermissions(registry.resourceOf(arriving), values))
    asker.access.require(permission, place, uses)
  // Whoever has a secret in a stack of their own can read it there.
  const hasSecrets = arriving.inputs.secrets.length + arriving.outputs.secrets.length > 0
  if (hasSecrets && !asker.access.can('resources', asker.place)) asker.access.require('reveal', asker.place)
  if (!exists && !request.breakGlass) await refuseIfReserved(store.db, id, record.name, principal.name)
  const lifetime = exists
    ? {}
    : lifetimeOf(request, { stack: undefined, template: undefined, previous: undefined, grants })
  const expiresAt = lifetime.change?.expiresAt ?? record.expiresAt
  if (expiresAt) attempt.notes.push(`"${record.name}" expires at ${expiresAt}, and the object is then deleted with it`)
  const destructive = Boolean(expiresAt)

  const silences = record.settings.drift === false && stack.record.settings.drift !== false
  const ofRelease = async (): Promise<Need[]> =>
    enforcePolicy(asker, {
      action: 'release',
      channel,
      template: stack.record.template?.name,
      plan: { destructive, silences },
    })
  async function ofImport(): Promise<Need[]> {
    if (asker.config.policy.length === 0) return []
    const facts = [
      ...to.stack.entries.filter(({ name, condemned }) => !condemned && name !== arriving.name),
      arriving,
    ].map((entry) => {
      const about = { name: entry.name, op: entry === arriving ? 'import' : 'same', inputs: entry.inputs.values }
      return factsOf(registry.resourceOf(entry), about, attempt.readContext(entry))
    })
    const changes = [{ op: 'import', type: shortType(arriving.type), name: arriving.name, kept: false, paths: [] }]
    const change = { action: 'apply', channel, resources: await Promise.all(facts), plan: { destructive, changes } }
    return enforcePolicy({ ...asker, place }, change)
  }
  const on = { stack: record.name, owner: record.owner }
  const needs = [
    ...(await needsOf(context, { destructive, evaluate: ofRelease })),
    ...(await needsOf(context, { destructive, evaluate: ofImport })).map((need) => ({ ...need, on })),
  ]
  return { needs, expiresAt, mostStacks: exists ? undefined : mostStacksOf(grants) }
}
