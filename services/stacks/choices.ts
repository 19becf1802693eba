import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import { Problems } from '../../core/input/problems.ts'
import { latestExpiry } from '../../core/model/lifetime.ts'
import type { TemplateSource, TemplateUse } from '../../core/model/request.ts'
import { filterValues, own } from '../../core/util/json.ts'
import { shownValues } from '../../stacks/document/shown-values.ts'
import { bindParameters } from '../../stacks/templates/bind.ts'
import { parseTemplate } from '../../stacks/templates/template.ts'
import type { Caller } from '../access/caller.ts'
import { visibleBrief } from '../access/visibility.ts'
import { describeTemplate, templateSchema } from './templates.ts'
import { templateView } from './views.ts'

const values = z.record(z.string(), z.unknown())
const version = z.object({
  template: templateSchema,
  values: values.describe('What its parameters would be if none were set, with secrets hidden'),
})

export const stackChoicesSchema = z.object({
  current: version.nullable().describe('The version of its template that the stack has'),
  upgrade: version.nullable().describe('The version to which the caller can upgrade it'),
  variables: values.describe("A document's config and variables, as far as the caller may set them"),
  jobs: z.array(z.string()).describe('The resources that take operations'),
  latestExpiry: z.iso.datetime().nullable().describe('How far the caller can extend it, if there is a limit'),
})

export type StackChoices = z.output<typeof stackChoicesSchema>

/** What the caller can change in a stack. Each request is still checked for itself. */
export async function stackChoices(caller: Caller, name: string): Promise<StackChoices> {
  const { config, registry, store, access } = caller
  const stack = await visibleBrief(store, access, name)
  const place = placeOf(stack)
  const [current] = await store.revisions.briefs(stack, [stack.revision])
  // Only the whole document tells which of its values are used as secrets.
  const revision = current?.template || current?.hasValues ? await store.stacks.revision(stack) : undefined
  const isJob = (type: string): boolean => registry.resource(type)?.lifecycle.operations !== undefined
  const record = stack.types.some(isJob) ? await store.stacks.get(name) : undefined
  const used = revision?.template
  const latest = used && access.can('apply', place, { templates: [used.name] }) && own(config.templates, used.name)
  const isOutdated = used && latest && parseTemplate(latest).version !== used.version
  const variables = revision && !used ? shownValues(registry, revision.document) : {}
  return {
    current: used ? versionOf(used, used, caller) : null,
    upgrade: isOutdated ? versionOf(latest, used, caller) : null,
    variables: filterValues(variables, (_, field) => access.can('set', place, { set: [field] })),
    jobs: record?.id === stack.id ? record.resources.flatMap((one) => (isJob(one.type) ? one.name : [])) : [],
    latestExpiry: latestExpiry(stack, used, access.grants('apply', place)),
  }
}

function versionOf(source: TemplateSource, before: TemplateUse, caller: Caller): z.output<typeof version> {
  const anyone = { name: '', groups: [], unrestricted: true }
  const binding = { asked: {}, before, keepsValues: true, caller: anyone }
  // A value that this version lacks or refuses is for the person to give.
  const { parameters, secrets } = bindParameters(parseTemplate(source), binding, new Problems(), [])
  const shown = templateView({ ...before, parameters, secrets: [...secrets, ...before.secrets] })
  return { template: describeTemplate([before.name, source], caller), values: shown?.parameters ?? {} }
}
