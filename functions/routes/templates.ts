import { z } from 'zod'
import type { Access } from '../../core/access/access.ts'
import type { TemplateSource } from '../../core/config/guards.ts'
import type { Config } from '../../core/config/schema.ts'
import { StackhandError } from '../../core/errors.ts'
import { suggest } from '../../core/input/suggest.ts'
import { mapValues } from '../../core/json.ts'
import { HIDDEN } from '../../core/secrets.ts'
import { parameterSchema } from '../../stacks/templates/parameters.ts'
import { openParameters, parseTemplate } from '../../stacks/templates/template.ts'
import { defineRoute, pageOf } from '../route.ts'

const templateSchema = z.object({
  name: z.string(),
  version: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), parameterSchema),
  ttl: z.string().nullable(),
  maxTtl: z.string().nullable(),
})

export type TemplateView = z.output<typeof templateSchema>

export const templateRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/templates',
    operation: 'listTemplates',
    summary: 'Lists the templates that the caller may use',
    response: pageOf(templateSchema),
    handle: async ({ config, access }) => ({ items: offered(config, access).map(viewOf), next: null }),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/templates/:name',
    operation: 'getTemplate',
    summary: "Gives a template's parameters",
    response: templateSchema,
    async handle({ config, access, param }) {
      const all = offered(config, access)
      const found = all.find(([name]) => name === param('name'))
      if (found) return viewOf(found)
      throw new StackhandError(
        'not_found',
        `there is no template "${param('name')}"${suggest(
          param('name'),
          all.map(([name]) => name),
        )}`,
      )
    },
  }),
]

function offered({ templates }: Config, access: Access): [string, TemplateSource][] {
  const mayUse = (name: string): boolean =>
    (['plan', 'apply'] as const).some((action) => access.can(action, undefined, { templates: [name] }))
  return Object.entries(templates).filter(([name]) => mayUse(name))
}

function viewOf([name, source]: [string, TemplateSource]): TemplateView {
  const template = parseTemplate(source)
  const parameters = mapValues(openParameters(template), (one) =>
    one.secret ? { ...one, default: one.default && HIDDEN, choices: undefined } : one,
  )
  const { version, description, ttl = null, maxTtl = null } = template
  return { name, version, description, parameters, ttl, maxTtl }
}
