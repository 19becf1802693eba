import type { RequestRecord } from '../../core/model/record.ts'
import type { RolloutRecord } from '../../core/model/rollout.ts'
import type { Message } from './deliveries.ts'

export interface StackEvent {
  type: string
  stackId: string
  data: { stack: string; target: string; owner: string }
}

/** Decides who hears of an event. The store writes its messages in the same script as the event, so none is lost. */
export interface Notifier {
  /** The addresses that hear of a stack's event, by channel. */
  receivers(type: string, about: { stack: string; target: string }): Record<string, string[]>
  aboutStack(event: StackEvent): Message[]
  /** Leaves out the request's own callback, which is sent anyway. */
  aboutRequest(record: RequestRecord, callbackUrl: string | undefined): Message[]
  aboutRollout(record: RolloutRecord, callbackUrl: string | undefined): Message[]
}

export const NO_NOTIFIER: Notifier = {
  receivers: () => ({}),
  aboutStack: () => [],
  aboutRequest: () => [],
  aboutRollout: () => [],
}
