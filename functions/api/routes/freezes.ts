import { freezeSchema } from '../../../core/model/record.ts'
import { freezing } from '../../../services/stacks/freezes.ts'
import * as useCases from '../../../services/use-cases.ts'
import { get, pageOf, post } from '../route.ts'

export const freezeRoutes = [
  get('/v1/freezes', {
    useCase: useCases.listFreezes,
    summary: 'Lists the freezes that are in effect',
    response: pageOf(freezeSchema),
  }),
  post('/v1/freezes', {
    useCase: useCases.setFreeze,
    summary: 'Holds all changes on a target or a stack',
    body: freezing,
    response: freezeSchema,
  }),
  post('/v1/freezes/:id/lift', {
    useCase: useCases.liftFreeze,
    summary: 'Lifts a freeze, unless it comes from the configuration',
    response: freezeSchema,
  }),
]
