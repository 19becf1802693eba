import type { ChangeRequest } from './request.ts'
import { decodeRequest } from './request-kinds.ts'

export const PURPOSES = ['upgrade', 'repair', 'ttl', 'snooze', 'watch', 'expiry', 'auto_rollback'] as const
export type Purpose = (typeof PURPOSES)[number]

/** What a request is for, where its action alone would mislead. */
export function purposeOf(request: ChangeRequest): Purpose | undefined {
  if (request.action === 'plan') return undefined
  switch (decodeRequest(request).kind) {
    case 'repair':
    case 'remediate':
    case 'follow':
      return 'repair'
    case 'settings':
      return request.ttl !== undefined ? 'ttl' : request.snooze !== undefined ? 'snooze' : 'watch'
    case 'expiry':
      return 'expiry'
    case 'autoRollback':
      return 'auto_rollback'
    default:
      return request.upgrade ? 'upgrade' : undefined
  }
}
