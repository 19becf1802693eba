import type { Waiting } from '../model/record.ts'

export function describeWaiting(
  why: Omit<Waiting, 'message'>,
  { target, cause }: { target: string; cause?: string },
): Waiting {
  const { reason, ahead = 0, heldBy } = why
  const others = `${ahead} ${ahead === 1 ? 'request is' : 'requests are'} ahead of it`
  const messages = {
    no_worker: `no worker for the target "${target}" is running`,
    stack_busy: `${others} on its stack, which ${heldBy} holds`,
    retry: `the last attempt failed: ${cause}`,
    not_ready: String(cause),
    frozen: String(cause),
    scheduled: String(cause),
    next: ahead > 0 ? `${others} for a free worker` : 'it is next for a free worker',
  }
  return { ...why, message: messages[reason] }
}
