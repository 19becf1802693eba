import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import { hideSecrets } from '../../core/crypto/secrets.ts'
import { DRIFT_STATUSES, hasDriftStatus } from '../../core/model/drift-status.ts'
import type { Comparison, Page, RevisionView, StackView } from '../../core/model/record.ts'
import type { StackDocument, TemplateSource } from '../../core/model/request.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { duration, milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { filterValues, own, type Properties } from '../../core/util/json.ts'
import { compareDocuments } from '../../stacks/document/compare-documents.ts'
import { parseTemplate } from '../../stacks/templates/template.ts'
import { audit, type Caller } from '../access/caller.ts'
import { ifVisible, readable, visibleBrief, visibleStack } from '../access/visibility.ts'
import { driftOf } from '../drift/queries.ts'
import { readCoverage } from '../drift/watching.ts'
import { objectQuery, pageQuery, type shortListQuery } from '../paging.ts'
import { partialQuery, type TextFilter, textFilter } from '../text-filter.ts'
import { briefQuery, revisionView, viewOf, viewsOf } from './views.ts'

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
  brief: briefQuery,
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
  const matches = (stack: StackBrief): boolean =>
    (!query.outdated || isOutdated(stack, config)) &&
    owner.passes(stack.owner) &&
    target.passes(stack.target) &&
    template.passes(stack.template?.name) &&
    hasDriftStatus(driftOf(stack, coverage), drift) &&
    access.can('read', placeOf(stack))
  const allowed = readable(access)
  const found = await store.stacks.list(limit, after, matches, {
    text: q?.trim().toLowerCase(),
    among: query.object === undefined ? undefined : await store.stacks.withObject(query.object),
    mayMatch: (name, itsOwner) => owner.passes(itsOwner) && allowed.mayMatch(name, itsOwner),
    target: (name) => target.passes(name) && allowed.target(name),
    template: (name) => template.passes(name) && (!query.outdated || Object.hasOwn(config.templates, name)),
    hints: { owner, target, template, ...filterValues(allowed.hints, Boolean) },
    onlyDrifted: drift === 'drifted',
    expiresBy,
  })
  const { items, next } = await viewsOf(store, found, { brief: query.brief, wanted: matches, coverage })
  return { items: items.map((view) => versioned(view, config)), next }
}

const versions = new WeakMap<TemplateSource, string>()

/** One whose template is no longer offered has nothing to move to. */
function isOutdated({ template }: StackBrief | StackView, { templates }: Config): boolean {
  const source = template && own(templates, template.name)
  if (!source) return false
  if (!versions.has(source)) versions.set(source, parseTemplate(source).version)
  return versions.get(source) !== template.version
}

function versioned(view: StackView, config: Config): StackView {
  return { ...view, ...(isOutdated(view, config) && { outdated: true }) }
}

export async function getStack(caller: Caller, name: string, query?: { brief?: boolean }): Promise<StackView> {
  const { config, store, access } = caller
  const stack = await (query?.brief ? visibleBrief : visibleStack)(store, access, name)
  return versioned(viewOf(stack, await readCoverage(store.fleet, config)), config)
}

export async function getOutputs(caller: Caller, name: string, { reveal = false }): Promise<Properties> {
  const stack = await ifVisible(caller.store, caller.access, name, await caller.store.stacks.outputs(name))
  if (!reveal) return hideSecrets(stack.outputs)
  caller.access.require('reveal', placeOf(stack))
  await audit(caller, 'outputs.revealed', { stack: stack.name, target: stack.target })
  return stack.outputs.values
}

export async function listRevisions(
  { store, access }: Caller,
  name: string,
  query: z.output<typeof shortListQuery>,
): Promise<Page<RevisionView>> {
  const stack = await visibleBrief(store, access, name)
  const { items, next } = await store.revisions.numbers(stack, query)
  return { items: (await store.revisions.briefs(stack, items)).map(revisionView), next }
}

export async function compareRevisions(
  { config, registry, store, access }: Caller,
  name: string,
  query: { from: number; to: number },
): Promise<Comparison> {
  const stack = await visibleBrief(store, access, name)
  const documentOf = async (revision: number): Promise<StackDocument> => {
    const found = await store.stacks.revision({ ...stack, revision })
    if (found) return found.document
    throw new StackhandError('not_found', `stack "${stack.name}" has no revision ${revision} that is kept`)
  }
  const [from, to] = [await documentOf(query.from), await documentOf(query.to)]
  return compareDocuments(registry, stack.name, from, to, config.limits)
}
