import type { RequestRecord } from '../../core/model/record.ts'
import type { Deliveries, Prepared } from '../outbox/deliveries.ts'
import type { Notifier } from '../outbox/notifier.ts'
import { holderOf } from './outcomes.ts'
import type { RequestHead } from './requests.ts'

/** A request's own callback and its messages to notify routes, for the script that gives it the status in `data`. */
export async function messagesOf(
  { deliveries, notifier }: { deliveries: Deliveries; notifier: Notifier },
  data: RequestRecord,
  { callbackUrl: url, trace }: RequestHead,
): Promise<{ delivery?: Prepared; messages: Prepared[] }> {
  const [holder, type] = [holderOf(data), `request.${data.status}`]
  const delivery = url ? await deliveries.prepareAbout(holder, { url, type, data }, trace) : undefined
  const routed = notifier.aboutRequest(data, url).map((message) => deliveries.prepareAbout(holder, message))
  return { delivery, messages: await Promise.all(routed) }
}
