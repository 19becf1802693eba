import { z } from 'zod'
import { suggest } from '../../core/input/suggest.ts'
import type { TemplateSource } from '../../core/model/request.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { fitsAny } from '../../core/util/glob.ts'
import { mapValues } from '../../core/util/json.ts'
import { parameterSchema, withoutSecrets } from '../../stacks/templates/parameter-schema.ts'
import { openParameters, parseTemplate } from '../../stacks/templates/template.ts'
import type { Caller } from '../access/caller.ts'
import { targetsIn } from '../access/visibility.ts'

export const templateSchema = z.object({
  name: z.string(),
  version: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), parameterSchema),
  ttl: z.string().nullable(),
  maxTtl: z.string().nullable(),
  targets: z.array(z.string()).describe('Those on which the caller may use it'),
})

export type TemplateView = z.output<typeof templateSchema>

/** Those that the caller may use. */
export function offeredTemplates(caller: Caller): TemplateView[] {
  return offered(caller).map((entry) => describeTemplate(entry, caller))
}

export function offeredTemplate(caller: Caller, wanted: string): TemplateView {
  const all = offered(caller)
  const found = all.find(([name]) => name === wanted)
  if (found) return describeTemplate(found, caller)
  const names = all.map(([name]) => name)
  throw new StackhandError('not_found', `there is no template "${wanted}"${suggest(wanted, names)}`)
}

function offered({ config, access }: Caller): [string, TemplateSource][] {
  const mayUse = (name: string): boolean =>
    (['plan', 'apply'] as const).some((action) => access.can(action, undefined, { templates: [name] }))
  return Object.entries(config.templates).filter(([name]) => mayUse(name))
}

export function describeTemplate([name, source]: [string, TemplateSource], { config, access }: Caller): TemplateView {
  const template = parseTemplate(source)
  const parameters = mapValues(openParameters(template), withoutSecrets)
  const { version, description, ttl = null, maxTtl = null } = template
  const grants = [...access.grants('plan'), ...access.grants('apply')].filter((grant) => fitsAny(grant.templates, name))
  return { name, version, description, parameters, ttl, maxTtl, targets: targetsIn(grants, config) }
}
