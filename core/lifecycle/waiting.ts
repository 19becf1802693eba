import type { Waiting } from '../model/record.ts'

export function describeWaiting(
  reason: Waiting['reason'],
  { target, cause }: { target: string; cause?: string },
): Waiting {
  const messages = {
    no_worker: `no worker for the target "${target}" is running`,
    stack_busy: 'an earlier request for its stack comes first',
    retry: `the last attempt failed: ${cause}`,
    frozen: String(cause),
    next: 'it is next for a free worker',
  }
  return { reason, message: messages[reason] }
}
