import { setTimeout as sleep } from 'node:timers/promises'
import { milliseconds } from '../../../core/util/duration.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import type { Lease } from '../../../store/redis/database.ts'
import type { Leases } from '../../../store/redis/leases.ts'
import type { ActionContext } from '../action-context.ts'
import { type AttemptContext, attemptContext } from '../context.ts'
import { OpenStack } from '../open-stack.ts'

/** The stack that a move goes to, under a lease of its own. */
export interface Destination {
  attempt: AttemptContext
  stack: OpenStack
}

/** Enough for a check or a small change. After that the request is tried again later, and its worker is free. */
const PAUSES_MS = [0, 50, 100, 200, 400, 800]

/** Behind an earlier request it gives way at once, since that may be a move which needs this one's own stack. */
async function takeLease(leases: Leases, name: string, id: string, leaseMs: number): Promise<Lease> {
  for (const pause of PAUSES_MS) {
    await sleep(pause)
    const taken = await leases.takeInTurn(name, id, leaseMs)
    if (taken === 'behind') break
    if (taken !== 'leased') return taken
  }
  throw new StackhandError('unavailable', `the stack "${name}" is busy with another request`)
}

export async function withDestination<Result>(
  { attempt: source, worker }: ActionContext,
  name: string,
  use: (destination: Destination) => Promise<Result>,
): Promise<Result> {
  const { leases } = worker.store
  const leaseMs = milliseconds(worker.config.limits.lease)
  const lease = await takeLease(leases, name, source.id, leaseMs)
  // A lease that is lost fails the next write under it.
  const renewal = setInterval(() => leases.renew(lease, leaseMs).catch(() => {}), leaseMs / 4)
  const { id, channel, principal, target, stopwatch, signal } = source
  const attempt = attemptContext(worker, {
    ...{ id, channel, principal, target, stopwatch, signal, isWake: false, suspension: undefined, promotions: 0 },
    request: { ...source.request, stack: name },
    lease,
    confirm: () => leases.confirm(lease),
  })
  let stack: OpenStack | undefined
  try {
    stack = await OpenStack.open(attempt, worker, source.request.action !== 'plan')
    await stack.recover()
    return await use({ attempt, stack })
  } finally {
    clearInterval(renewal)
    source.notes.push(...attempt.notes.map((note) => `${name}: ${attempt.redactor.clean(note)}`))
    await Promise.allSettled([stack?.close()])
    await Promise.allSettled([leases.release(lease)])
  }
}
