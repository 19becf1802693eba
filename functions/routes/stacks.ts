import { z } from 'zod'
import { visibleStack } from '../../core/access/visibility.ts'
import { revisionSchema, stackSchema } from '../../core/record.ts'
import { placeOf, revisionView, viewOf } from '../../core/store/stacks.ts'
import { defineRoute, pageOf, pageQuery } from '../route.ts'

export const stackRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/stacks',
    operation: 'listStacks',
    summary: 'Lists stacks by name',
    permission: 'read',
    query: z.strictObject({ ...pageQuery, after: z.string().optional() }),
    response: pageOf(stackSchema),
    handle: ({ store, access, query }) =>
      store.stacks.list(query.limit, query.after, (stack) => access.can('read', placeOf(stack))),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/stacks/:name',
    operation: 'getStack',
    summary: 'Gives a stack',
    permission: 'read',
    response: stackSchema,
    handle: async ({ store, access, param }) => viewOf(await visibleStack(store, access, param('name'))),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/stacks/:name/outputs',
    operation: 'getOutputs',
    summary: "Gives a stack's outputs by name",
    permission: 'read',
    query: z.strictObject({
      reveal: z.boolean().default(false).describe('Shows secrets too. Needs the permission `reveal`, and is audited'),
    }),
    response: z.record(z.string(), z.unknown()),
    async handle({ store, access, channel, param, query }) {
      const stack = await visibleStack(store, access, param('name'))
      if (!query.reveal) return viewOf(stack).outputs
      access.demand('reveal', placeOf(stack))
      await store.audit.add({
        event: 'outputs.revealed',
        by: access.name,
        channel,
        stack: stack.name,
        target: stack.target,
      })
      return stack.outputs.values
    },
  }),
  defineRoute({
    method: 'get',
    path: '/v1/stacks/:name/revisions',
    operation: 'listRevisions',
    summary: "Lists the stack's revisions that are kept, newest first",
    permission: 'read',
    response: pageOf(revisionSchema),
    async handle({ store, access, param }) {
      const all = await store.stacks.revisions(await visibleStack(store, access, param('name')))
      return { items: all.map(revisionView), next: null }
    },
  }),
]
