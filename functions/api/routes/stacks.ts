import { z } from 'zod'
import { providerViewSchema } from '../../../core/config/providers.ts'
import {
  comparisonSchema,
  freezeSchema,
  problemsSchema,
  revisionSchema,
  stackSchema,
} from '../../../core/model/record.ts'
import { shortListQuery } from '../../../services/paging.ts'
import { newStackValues } from '../../../services/stacks/check-values.ts'
import { stackChoicesSchema } from '../../../services/stacks/choices.ts'
import { freezing } from '../../../services/stacks/freezes.ts'
import { overviewSchema } from '../../../services/stacks/overview.ts'
import { stackQuery } from '../../../services/stacks/queries.ts'
import { templateSchema } from '../../../services/stacks/templates.ts'
import { briefQuery } from '../../../services/stacks/views.ts'
import * as useCases from '../../../services/use-cases.ts'
import { get, pageOf, post } from '../route.ts'

const revealing = z.strictObject({
  reveal: z.boolean().default(false).describe('Shows secrets too. Needs the permission `reveal`, and is audited'),
})

const inBrief = z.strictObject({ brief: briefQuery })

export const stackRoutes = [
  get('/v1/stacks', {
    useCase: useCases.listStacks,
    summary: 'Lists stacks by name',
    query: stackQuery,
    response: pageOf(stackSchema),
  }),
  get('/v1/stacks/:name', {
    useCase: useCases.getStack,
    summary: 'Gives a stack',
    query: inBrief,
    response: stackSchema,
  }),
  get('/v1/stacks/:name/choices', {
    useCase: useCases.getStackChoices,
    summary: 'Says what the caller can change in a stack: its values, its version, its jobs and its expiry',
    response: stackChoicesSchema,
  }),
  get('/v1/stacks/:name/outputs', {
    useCase: useCases.getOutputs,
    summary: "Gives a stack's outputs by name",
    query: revealing,
    response: z.record(z.string(), z.unknown()),
  }),
  get('/v1/stacks/:name/document', {
    useCase: useCases.getDocument,
    summary: "Gives a stack's current document, or its template and parameters, as a request",
    query: revealing,
    response: z.record(z.string(), z.unknown()),
  }),
  get('/v1/stacks/:name/revisions', {
    useCase: useCases.listRevisions,
    summary: "Lists the stack's revisions that are kept, newest first",
    query: shortListQuery,
    response: pageOf(revisionSchema),
  }),
  get('/v1/stacks/:name/compare', {
    useCase: useCases.compareRevisions,
    summary: "Gives what differs between the documents of two of the stack's revisions",
    query: z.strictObject({ from: z.int().min(1), to: z.int().min(1) }),
    response: comparisonSchema,
  }),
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
  post('/v1/templates/:name/check', {
    useCase: useCases.checkTemplateValues,
    summary: 'Lists what is wrong with the values for a new stack, and queues nothing',
    body: newStackValues,
    response: problemsSchema,
  }),
  get('/v1/providers', {
    useCase: useCases.listProviders,
    summary: 'Lists the Terraform providers, with the schemas that workers have published',
    response: pageOf(providerViewSchema),
  }),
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
  get('/v1/overview', {
    useCase: useCases.getOverview,
    summary: "Summarizes the requests and stacks that need the caller's attention, and each target's workers",
    query: inBrief,
    response: overviewSchema,
  }),
]
