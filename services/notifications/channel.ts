import type { NotifyRoute } from '../../core/config/notify.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import type { RolloutRecord } from '../../core/model/rollout.ts'
import type { Message } from '../../store/outbox/deliveries.ts'
import type { StackEvent } from '../../store/outbox/notifier.ts'

/** One kind of receiver that a notify route can name. It only makes messages; a worker sends them from the outbox. */
export interface Channel {
  /** Part of the stored digest that groups the stacks of an outage, so it must not change. */
  key: string
  addressIn(route: NotifyRoute): string | undefined
  aboutStack(address: string, event: StackEvent): Message
  aboutRequest(address: string, type: string, record: RequestRecord | RolloutRecord): Message
  /** People read it, so a route that takes an event of requests takes that of a rollout in their place. */
  isForPeople?: true
}
