import { PREFIX } from './keys.ts'

export const QUEUE_PREFIX = `${PREFIX}:queue`
export const DELIVERY_QUEUE = 'deliveries'

export function changeQueue(target: string): string {
  return `changes.${target}`
}

export function checkQueue(target: string): string {
  return `checks.${target}`
}
