import { z } from 'zod'
import { HIDDEN, hideSecrets } from '../../core/crypto/secrets.ts'
import type { Page, RevisionView, StackView } from '../../core/model/record.ts'
import type { RevisionBrief, StackBrief, StackRecord } from '../../core/model/stack.ts'
import { mapValues } from '../../core/util/json.ts'
import { isNamedSecret } from '../../stacks/templates/parameters.ts'
import type { Briefed } from '../../store/stacks/briefs.ts'
import type { Store } from '../../store/store.ts'
import { driftOf } from '../drift/queries.ts'
import type { Coverage } from '../drift/watching.ts'

export const briefQuery = z
  .boolean()
  .optional()
  .describe("Leaves out a stack's resources, its outputs and its template's parameters, and gives `resourceCount`")

export function viewOf(record: StackRecord | StackBrief, coverage: Coverage): StackView {
  const { settings: _settings, aliases: _aliases, serial: _, recovery: __, outputs, ...stack } = filledIn(record)
  const overrides = record.overrides?.map(({ object: _, before: __, ...shown }) => shown) ?? []
  const drift = driftOf(record, coverage)
  return { template: null, expiresAt: null, reads: [], ...stack, overrides, drift, outputs: hideSecrets(outputs) }
}

/** A page of stacks, in brief or else read whole. */
export async function viewsOf(
  { stacks }: Store,
  { items, next }: Page<Briefed>,
  how: { brief?: boolean; wanted(stack: StackBrief): boolean; coverage: Coverage },
): Promise<Page<StackView>> {
  const shown = how.brief ? items.map(({ brief }) => brief) : await stacks.whole(items, how.wanted)
  return { items: shown.map((stack) => viewOf(stack, how.coverage)), next }
}

function filledIn(stack: StackRecord | StackBrief): StackRecord {
  if (!('types' in stack)) return stack
  const { types: _, template, ...rest } = stack
  const outputs = { values: {}, secrets: [] }
  return { ...rest, resources: [], outputs, template: template ? { ...template, parameters: {} } : null }
}

export function templateView(use: RevisionBrief['template']): StackView['template'] {
  if (!use) return null
  const parameters = mapValues(use.parameters, (value, name) =>
    use.secrets.includes(name) && !isNamedSecret(value) ? HIDDEN : value,
  )
  return { name: use.name, version: use.version, parameters }
}

export function revisionView({ number, request, author, template, resources, createdAt }: RevisionBrief): RevisionView {
  return { number, request, author, template: templateView(template), resources, createdAt }
}
