import { StackhandError } from '../../core/errors.ts'
import { isRefusal } from '../api.ts'
import type { ReadContext } from '../resource.ts'
import { type Place, placeQuery } from './place.ts'

const MOST_AT_ONCE = 64

/** Before 1.11, Consul gives no sign of having left out what a token may not read, so missing things are asked about. */
export async function confirmReadable(
  { api }: ReadContext,
  place: Place,
  kind: 'node' | 'service' | 'key',
  names: string[],
): Promise<void> {
  const { dc, ns, partition } = placeQuery(place)
  for (let start = 0; start < names.length; start += MOST_AT_ONCE) {
    const questions = names.slice(start, start + MOST_AT_ONCE).map((Segment) => {
      return {
        Resource: kind,
        Segment,
        Access: 'read',
        Namespace: kind === 'node' ? undefined : ns,
        Partition: partition,
      }
    })
    const answers = await api
      .ask<{ Segment: string; Allow: boolean }[]>('/v1/internal/acl/authorize', questions, { dc }, 'POST')
      .catch((error) =>
        isRefusal(error, 404) || isRefusal(error, /ACL support disabled/) ? [] : Promise.reject(error),
      )
    const denied = answers.find(({ Allow }) => !Allow)
    if (denied) {
      const message = `the target's Consul token may not read the ${kind} "${denied.Segment}", so it cannot tell if that exists`
      throw new StackhandError('target_refused', message)
    }
  }
}
