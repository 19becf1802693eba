import type { RequestRecord } from '../../../../core/model/record.ts'
import { post, route } from './api.ts'
import { navigate } from './location.ts'

/** Queues a request, and goes to watch it. */
export async function send(body: object): Promise<void> {
  const { id } = await post<RequestRecord>('/v1/requests', body)
  navigate(route`/requests/${id}`)
}
