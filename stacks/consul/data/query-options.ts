import { z } from 'zod'
import { duration, parseDuration } from '../../../core/util/duration.ts'
import type { Query } from '../../provider/api.ts'
import { flag, noCredential, objectName, textMap } from '../../provider/fields.ts'
import type { ReadContext } from '../../provider/resource.ts'
import { placeFields, placeOf, placeQuery } from '../place.ts'

// Consul adds up to a sixteenth, and a call to a target times out after 30 s.
const LONGEST_WAIT = '25s'

const options = z
  .strictObject({
    ...placeFields,
    near: objectName.optional().describe('A node to sort by distance from'),
    nodeMeta: textMap,
    allowStale: flag,
    requireConsistent: flag,
    waitIndex: z.int().min(0).optional().describe('Wait for a change after this index'),
    waitTime: duration.optional().describe(`How long; never more than ${LONGEST_WAIT}`),
    token: noCredential,
  })
  .refine(({ allowStale, requireConsistent }) => !(allowStale && requireConsistent), {
    path: ['allowStale'],
    message: 'cannot go with requireConsistent',
  })

export type QueryOptions = z.output<typeof options>

export const queryOptions = z.array(options).max(1, 'takes one item').default([])

export async function queryOf(given: Partial<QueryOptions>, context: ReadContext): Promise<Query & { dc: string }> {
  const place = await placeOf(given, context)
  const wait = Math.min(parseDuration(given.waitTime ?? LONGEST_WAIT), parseDuration(LONGEST_WAIT))
  return {
    ...placeQuery(place),
    dc: place.datacenter ?? '',
    near: given.near,
    'node-meta': Object.entries(given.nodeMeta ?? {}).map(([name, value]) => `${name}:${value}`),
    stale: given.allowStale ? '' : undefined,
    consistent: given.requireConsistent ? '' : undefined,
    ...(given.waitIndex && { index: given.waitIndex, wait: `${wait}ms` }),
  }
}
