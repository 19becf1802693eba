import { templateSchema } from '../../../services/stacks/templates.ts'
import * as useCases from '../../../services/use-cases.ts'
import { get, pageOf } from '../route.ts'

export const templateRoutes = [
  get('/v1/templates', {
    useCase: useCases.listTemplates,
    summary: 'Lists the templates that the caller may use',
    response: pageOf(templateSchema),
  }),
  get('/v1/templates/:name', {
    useCase: useCases.getTemplate,
    summary: "Gives a template's parameters",
    response: templateSchema,
  }),
]
