import { setTimeout as sleep } from 'node:timers/promises'
import { SpanKind } from '@opentelemetry/api'
import { NO_OUTCOME } from '../../core/lifecycle/completion.ts'
import { approvalDeadline, type Hold, holdOn } from '../../core/lifecycle/hold.ts'
import { refuseIfFarPastStorage } from '../../core/lifecycle/storage.ts'
import type { Lifetime } from '../../core/model/lifetime.ts'
import type { Failure, Status } from '../../core/model/record.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { series } from '../../core/telemetry/metrics.ts'
import { describeSpan, failSpan, inTrace, isTracing, pastSpan } from '../../core/telemetry/trace.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { asStackhandError, hasCode } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { recheckPrincipal } from '../../services/access/recheck.ts'
import { isOutage } from '../../store/redis/connection.ts'
import { redisUnavailable } from '../../store/redis/database.ts'
import type { Attempt } from '../../store/requests/lifecycle.ts'
import type { DriftSnapshot } from '../../store/stacks/drift.ts'
import { Suspended } from '../apply/wait.ts'
import type { WorkerContext } from '../context.ts'
import { inOrder } from '../plan/planner.ts'
import type { Target } from '../providers/target.ts'
import { Stopwatch } from '../stopwatch.ts'
import type { Begun } from './action-context.ts'
import { PERFORM } from './actions/index.ts'
import { admit } from './admit.ts'
import { stillApproved } from './approval.ts'
import { type AttemptContext, attemptContext } from './context.ts'
import { setAsideIfHeld } from './hold.ts'
import { keepLease, type LeaseKeeper } from './lease-keeper.ts'
import { OpenStack } from './open-stack.ts'
import { type Performed, postRun } from './post-run.ts'
import { abandonWaits, lookAgain } from './resume.ts'
import { finalFailure, nextRetryDelay, refuseIfCrashLooping, retryAfter } from './retry.ts'
import { refuseIfHalted } from './rollout.ts'
import { type Suspension, suspend } from './suspend.ts'

const WRITTEN_STAYS = 'a cancel does not undo what was written before it; roll the stack back for that'

type Started = Attempt & Pick<AttemptContext, 'id' | 'target' | 'stopwatch'>

/** Runs a request if it is at the head of its stack's queue. If this throws, the lease runs out and the request is tried again. */
export async function attemptRequest(worker: WorkerContext, target: Target, id: string): Promise<void> {
  const { name, store, config } = worker
  const attempt = await store.lifecycle.begin(id, name, config.limits)
  if (!attempt) return
  // A record that cannot be read is the attempt's to report.
  const parent = isTracing() ? (await store.requests.read(id).catch(() => undefined))?.head.trace : undefined
  const attributes = {
    'stackhand.request': id,
    'stackhand.stack': attempt.lease.stack,
    'stackhand.target': target.name,
    'stackhand.attempt': attempt.attempt,
  }
  const stopwatch = new Stopwatch()
  await inTrace('attempt', parent, { kind: SpanKind.CONSUMER, attributes }, () => {
    if (attempt.waitedMs !== undefined) {
      stopwatch.add('queue', attempt.waitedMs)
      pastSpan('queue', parent, attempt.waitedMs)
    }
    return runAttempt(worker, { ...attempt, id, target, stopwatch })
  }).finally(() => store.metrics.add(stopwatch.samples(target.name)))
}

/** Performs an attempt, and stores what follows from how it went. */
async function runAttempt(worker: WorkerContext, attempt: Started): Promise<void> {
  const { store, config, callbacks, log, shutdown } = worker
  const { limits } = config
  const start = performance.now()
  const { id, target, lease, stopwatch } = attempt
  const fields = { request: id, stack: lease.stack, target: target.name, attempt: attempt.attempt }
  if (!attempt.isWake) log('info', 'request running', fields)
  const keeper = keepLease(store, id, lease, limits, shutdown)
  try {
    const performed = await perform(worker, attempt, keeper)
    const { context, stack, status, outcome, hold, closed } = performed
    // Only a request that has simply succeeded goes on meanwhile.
    if (status !== 'succeeded' || hold) await closed
    stopwatch.add('attempt', performance.now() - start)
    describeSpan({ 'stackhand.status': status, 'stackhand.changes': outcome.changes.length })
    if (outcome.error) failSpan(outcome.error.code)
    if (performed.isSuspended && context) {
      const now = await suspend(worker, context, outcome)
      if (now || !context.suspension) log('info', `request ${now ?? 'waiting'}`, fields)
      return
    }
    if (hold && context && (await setAsideIfHeld(context, hold, performed, limits))) {
      log('info', hold.reason === 'frozen' ? 'request held by a freeze' : 'request scheduled', fields)
      return
    }
    // A check that waited for its target would hold up the stack's queue, and "unknown" is an answer too.
    const isAnswer = context?.isCheck && outcome.error?.code === 'target_unreachable'
    const retry = outcome.error && !isAnswer && retryAfter(outcome.error, attempt, limits)
    if (retry) {
      await store.lifecycle.requeue(id, lease, retry)
      store.metrics.add({ [series('retries_total', { target: target.name, cause: retry.reason })]: 1 })
      log('warn', `handed a request back: ${retry.cause}`, { ...fields, code: outcome.error?.code })
      return
    }
    const [found] = await Promise.all([
      store.requests.read(id, false),
      context && postRun(context, performed, config),
      closed,
      stack?.restated,
    ])
    const error = outcome.error && finalFailure(outcome.error, attempt)
    const expiresAt =
      status === 'awaiting_approval'
        ? approvalDeadline(context?.request.notAfter, hold, milliseconds(limits.approval))
        : undefined
    const completion = { status, outcome: { ...outcome, error }, expiresAt }
    const callback = await store.lifecycle.finish(id, lease, completion, { found, holdMs: callbacks.holdMs })
    if (callback) {
      callbacks.send(callback)
      // It leaves before the log is written, the metrics are stored and the job is tidied away.
      await sleep(1)
    }
    log('info', `request ${status}`, { ...fields, stackId: stack?.record.id, code: error?.code, ms: stopwatch.ms })
  } catch (error) {
    if (!hasCode(error, 'lease_lost')) throw error
    log('warn', 'gave a request up: its lease had run out', fields)
  } finally {
    keeper.stop()
  }
}

async function perform(worker: WorkerContext, attempt: Started, keeper: LeaseKeeper): Promise<Performed> {
  const { id, target, lease, stopwatch } = attempt
  const { signal, confirm, abortDeadline } = keeper
  const { store, config, log } = worker
  const outcome = { ...NO_OUTCOME }
  let context: AttemptContext | undefined
  let stack: OpenStack | undefined
  let hold: Hold | undefined
  let snapshot: DriftSnapshot | undefined
  const clean = (text: string): string => context?.redactor.clean(text) ?? text

  /** Checks the sender and the freezes, and reads the stack's record, all in one round trip. */
  async function recordIfAllowed(context: AttemptContext): Promise<StackRecord | undefined> {
    const { request, principal } = context
    const { heldByFreeze, endsDrift } = traitsOf(request)
    const readRecord = async (): Promise<StackRecord | undefined> => {
      if (!endsDrift && !context.isCheck) return store.stacks.get(request.stack)
      // A request that ends with a finding reads the stack's drift now, and so need not then.
      snapshot = await store.drift.snapshot(request.stack)
      return snapshot?.stack
    }
    const [sender, freezes, record] = await inOrder([
      recheckPrincipal(principal, worker),
      heldByFreeze && !request.breakGlass ? store.freezes.current(config.freezes) : [],
      readRecord(),
    ])
    context.principal = sender
    hold = holdOn(request, freezes)
    return record
  }

  async function act(): Promise<Status> {
    const loaded = await store.requests.load<Begun, Suspension>(id, attempt.stored)
    const { request, channel, principal, approved: given, begun, suspension, promotions } = loaded
    const resumption = { isWake: attempt.isWake, suspension, promotions }
    const details = { id, request, channel, principal, lease, target, stopwatch, signal, confirm, ...resumption }
    context = attemptContext(worker, details)
    if (begun?.operation?.isSent) context.operation = begun.operation
    if (suspension) {
      Object.assign(outcome, loaded.outcome)
      context.notes.push(...outcome.notes)
      for (const { name } of outcome.changes) context.writtenEarlier.add(name)
    }
    refuseIfCrashLooping(attempt)
    if (suspension) {
      // What has begun finishes, whatever has become of its sender and whatever is frozen since.
      await lookAgain(context, suspension)
      if (context.operation) return 'succeeded'
      if (suspension.isAwaitingPromotion) await store.suspensions.goOn(id, lease, config.limits)
    } else {
      if (attempt.attempt > 1) await confirm()
      else refuseIfFarPastStorage(request, principal.name, attempt.usedBytes, config)
      if (!begun) await refuseIfHalted(context)
    }
    const isLate = !suspension && Date.parse(request.notAfter ?? '') < Date.now()
    stack = await OpenStack.open(
      context,
      worker,
      traitsOf(request).writes,
      suspension ? undefined : recordIfAllowed(context),
    )
    const mayRetry = nextRetryDelay(attempt, config.limits) !== undefined
    // The first pass has decided on the stack's settings, and stored its expiry.
    const admitted = {
      ...(await admit(context, stack, config)),
      ...(suspension && { lifetime: {} as Lifetime, settings: [] }),
    }
    const approved = given && (await stillApproved(context, admitted, given))
    const { note } = admitted.lifetime
    if (!suspension) outcome.settings = admitted.settings
    if (note) context.notes.push(note)
    return PERFORM[request.action]({
      ...worker,
      ...admitted,
      worker,
      attempt: context,
      stack,
      approved,
      begun,
      hold,
      isLate,
      mayRetry,
      hasPassed: attempt.hasPassed,
      outcome,
    })
  }

  function failureOf(thrown: unknown): Failure {
    const error = isOutage(thrown) ? redisUnavailable(thrown) : asStackhandError(thrown)
    if (error.code === 'internal')
      log('error', clean(error.stack ?? error.message), { request: id, stack: lease.stack })
    return { code: error.code, message: clean(error.message), resource: error.resource ?? null }
  }

  // A run that does not stop is left behind like a paused worker's: without its lease it can write nothing more.
  const status = await Promise.race([act(), abortDeadline]).catch((thrown): Status => {
    if (thrown instanceof Suspended) return 'running'
    outcome.error = failureOf(thrown)
    if (['superseded', 'window_missed', 'not_promoted'].includes(outcome.error.code)) return 'expired'
    return outcome.error.code === 'cancelled' ? 'cancelled' : 'failed'
  })
  if (context && outcome.error && outcome.error.code !== 'lease_lost') {
    // This comes first, since it loads the overrides that ending a wait has to keep.
    if (context.suspension) stack ??= await OpenStack.open(context, worker, false).catch(() => undefined)
    // A stored wait outlasts a failure that is tried again.
    if (!context.suspension || !retryAfter(outcome.error, attempt, config.limits))
      await abandonWaits(context, outcome.error)
    if (status === 'cancelled' && outcome.changes.length > 0 && !context.operation) context.notes.push(WRITTEN_STAYS)
  }
  // What closing fails to tidy up, the stack's next holder does.
  const closed = Promise.allSettled([stack?.close(), context?.reported()])
  const notes = unique(context?.notes.map(clean) ?? [])
  return {
    context,
    stack,
    status,
    hold,
    snapshot,
    closed,
    isSuspended: status === 'running',
    outcome: { ...outcome, notes },
  }
}
