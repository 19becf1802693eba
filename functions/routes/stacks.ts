import { z } from 'zod'
import { demand } from '../../core/identity.ts'
import { stackSchema } from '../../core/record.ts'
import { type StackRecord, viewOf } from '../../core/store/stacks.ts'
import type { Store } from '../../core/store/store.ts'
import { unknownStack } from '../intake.ts'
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
    handle: ({ store, query }) => store.stacks.list(query.limit, query.after),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/stacks/:name',
    operation: 'getStack',
    summary: 'Gives a stack',
    permission: 'read',
    response: stackSchema,
    handle: async ({ store, param }) => viewOf(await existing(store, param('name'))),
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
    async handle({ store, principal, param, query }) {
      const stack = await existing(store, param('name'))
      if (!query.reveal) return viewOf(stack).outputs
      demand(principal, 'reveal')
      await store.audit.add({ event: 'outputs.revealed', by: principal.name, stack: stack.name })
      return stack.outputs.values
    },
  }),
]

async function existing(store: Store, name: string): Promise<StackRecord> {
  const stack = await store.stacks.get(name)
  if (!stack) throw await unknownStack(store, name)
  return stack
}
