import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import { hideSecrets } from '../../core/crypto/secrets.ts'
import { DRIFT_STATUSES, hasDriftStatus } from '../../core/model/drift-status.ts'
import type { Comparison, Page, RevisionView, StackView } from '../../core/model/record.ts'
import type { StackDocument, TemplateSource } from '../../core/model/request.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { duration, milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { own, type Properties } from '../../core/util/json.ts'
import { compareDocuments } from '../../stacks/document/compare-documents.ts'
import { parseTemplate } from '../../stacks/templates/template.ts'
import { audit, type Caller } from '../access/caller.ts'
import { mayRead, visibleStack } from '../access/visibility.ts'
import { driftOf } from '../drift/queries.ts'
import { type Coverage, readCoverage } from '../drift/watching.ts'
import { objectQuery, pageQuery } from '../paging.ts'
import { partialQuery, type TextFilter, textFilter } from '../text-filter.ts'
import { revisionView, viewOf } from './views.ts'

export const stackQuery = z.strictObject({
  q: z.string().max(200).optional().describe('Part of the name'),
  object: objectQuery,
  owner: z.string().optional(),
  target: z.string().optional(),
  template: z.string().optional(),
  partial: partialQuery('`owner`, `target` and `template`'),
  outdated: z.boolean().optional().describe("Only those that are not at their template's current version"),
  drift: z.enum(DRIFT_STATUSES).optional(),
  expires: duration.optional().describe('Only those that expire within this time'),
  ...pageQuery,
  after: z.string().optional(),
})

export async function listStacks(
  { config, store, access }: Caller,
  query: z.output<typeof stackQuery>,
): Promise<Page<StackView>> {
  const { q, drift, expires, limit, after } = query
  const filterBy = (wanted: string | undefined): TextFilter => textFilter(wanted || undefined, query.partial)
  const [owner, target, template] = [filterBy(query.owner), filterBy(query.target), filterBy(query.template)]
  const expiresBy = expires === undefined ? undefined : Date.now() + milliseconds(expires)
  const coverage = await readCoverage(store.fleet, config)
  const matches = (stack: StackRecord): boolean =>
    (!query.outdated || isOutdated(stack, config)) &&
    owner.passes(stack.owner) &&
    target.passes(stack.target) &&
    template.passes(stack.template?.name) &&
    hasDriftStatus(driftOf(stack, coverage), drift) &&
    access.can('read', placeOf(stack))
  const couldRead = mayRead(access)
  const { items, next } = await store.stacks.list(limit, after, matches, {
    text: q?.trim().toLowerCase(),
    among: query.object === undefined ? undefined : await store.stacks.withObject(query.object),
    mayMatch: (name, itsOwner) => owner.passes(itsOwner) && couldRead(name, itsOwner),
    target: query.target ? target.passes : undefined,
    template: query.template ? template.passes : undefined,
    onlyDrifted: drift === 'drifted',
    expiresBy,
  })
  return { items: items.map((stack) => versionedView(stack, coverage, config)), next }
}

const versions = new WeakMap<TemplateSource, string>()

/** One whose template is no longer offered has nothing to move to. */
function isOutdated({ template }: StackRecord, { templates }: Config): boolean {
  const source = template && own(templates, template.name)
  if (!source) return false
  if (!versions.has(source)) versions.set(source, parseTemplate(source).version)
  return versions.get(source) !== template.version
}

function versionedView(stack: StackRecord, coverage: Coverage, config: Config): StackView {
  return { ...viewOf(stack, coverage), ...(isOutdated(stack, config) && { outdated: true }) }
}

export async function getStack({ config, store, access }: Caller, name: string): Promise<StackView> {
  return versionedView(await visibleStack(store, access, name), await readCoverage(store.fleet, config), config)
}

export async function getOutputs(caller: Caller, name: string, { reveal = false }): Promise<Properties> {
  const stack = await visibleStack(caller.store, caller.access, name)
  if (!reveal) return hideSecrets(stack.outputs)
  caller.access.require('reveal', placeOf(stack))
  await audit(caller, 'outputs.revealed', { stack: stack.name, target: stack.target })
  return stack.outputs.values
}

export async function listRevisions({ store, access }: Caller, name: string): Promise<Page<RevisionView>> {
  const all = await store.stacks.revisions(await visibleStack(store, access, name))
  return { items: all.map(revisionView), next: null }
}

export async function compareRevisions(
  { config, registry, store, access }: Caller,
  name: string,
  query: { from: number; to: number },
): Promise<Comparison> {
  const stack = await visibleStack(store, access, name)
  const documentOf = async (revision: number): Promise<StackDocument> => {
    const found = await store.stacks.revision({ ...stack, revision })
    if (found) return found.document
    throw new StackhandError('not_found', `stack "${stack.name}" has no revision ${revision} that is kept`)
  }
  const [from, to] = [await documentOf(query.from), await documentOf(query.to)]
  return compareDocuments(registry, stack.name, from, to, config.limits)
}
