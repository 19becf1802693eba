import { milliseconds } from '../../core/util/duration.ts'
import { messageOf } from '../../core/util/errors.ts'
import type { Prepared } from '../../store/outbox/deliveries.ts'
import type { OutboxContext } from './sync-runner.ts'
import type { WebhookSender } from './webhook-sender.ts'

/**
 * Makes the first attempt at the callbacks that this worker has stored itself, which spares them the delivery queue.
 * Each is held in the outbox for a lease, so if the worker dies, a sweep gives it to another.
 */
export class DirectSender {
  readonly holdMs: number
  private readonly context: Omit<OutboxContext, 'registry'>
  private readonly sender: WebhookSender
  private readonly underWay = new Set<Promise<void>>()
  private isRetired = false

  constructor(context: Omit<OutboxContext, 'registry'>, sender: WebhookSender) {
    this.context = context
    this.sender = sender
    this.holdMs = milliseconds(context.config.limits.lease)
  }

  /** Nothing waits for the receiver, so a slow one holds up no change. */
  send(held: Prepared): void {
    const sending = this.sendOrQueue(held)
      .catch((error) => this.context.log('error', messageOf(error), { delivery: held.id }))
      .finally(() => this.underWay.delete(sending))
    this.underWay.add(sending)
  }

  /** From now on it leaves callbacks to the queue. */
  retire(): void {
    this.isRetired = true
  }

  async close(): Promise<void> {
    await Promise.all(this.underWay)
  }

  private async sendOrQueue(held: Prepared): Promise<void> {
    const { deliveries } = this.context.store
    // If it cannot be held, it may be sent twice, as after a crash.
    const renewal = setInterval(() => deliveries.hold(held, this.holdMs).catch(() => {}), this.holdMs / 4)
    try {
      if (this.isRetired || (await this.sender.deliverHeld(held)) === 'busy') await deliveries.release(held)
    } finally {
      clearInterval(renewal)
    }
  }
}
