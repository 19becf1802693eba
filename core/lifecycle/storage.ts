import type { Config } from '../config/schema.ts'
import { isFinal, type RequestRecord } from '../model/record.ts'
import type { ChangeRequest } from '../model/request.ts'
import { decodeRequest, traitsOf } from '../model/request-kinds.ts'
import { parseBytes } from '../util/byte-size.ts'
import { milliseconds } from '../util/duration.ts'
import { StackhandError } from '../util/errors.ts'

type Settings = Pick<Config, 'limits' | 'retention'>

/** How many ways out a caller who is past `limits.storage` may send for one stack in an hour. */
const SPARE_REQUESTS = 20

/** Checks leave the rest of the limit to other requests, so that no number of them can hold up a change. */
const SHARE_FOR_CHECKS = 0.9

/** Room is made down to here, which is below where `doctor` and the alert warn. */
const SHARE_AFTER_PRUNING = 0.75

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000]

/** How far a caller's requests are pruned early. */
export interface EarlyPruning {
  downToBytes: number
  /** Their audit entries stay and stop counting, so no more of those go in a day than `retention.requests` would let go. */
  auditBytesPerDay: number
}

/** What intake holds a request to. */
export interface StorageBound {
  mostBytes: number
  /** How many such requests for one stack are accepted in an hour even so. */
  spare: number
}

/** It, or the change that it tries out, ends a stack or undoes a change. */
function isWayOut(request: ChangeRequest): boolean {
  return ['destroy', 'release', 'rollback'].includes(decodeRequest(request).kind)
}

/** What stackhand sends by itself has none, and a rollout was held to it as a whole. */
export function storageBoundOf(request: ChangeRequest, { storage }: Config['limits']): StorageBound | undefined {
  if (request.rollout || traitsOf(request).isAutomatic) return undefined
  const mostBytes = parseBytes(storage) * (request.action === 'check' ? SHARE_FOR_CHECKS : 1)
  return { mostBytes, spare: isWayOut(request) ? SPARE_REQUESTS : 0 }
}

/** For a request that has changed nothing, how long it is kept even if its caller needs the room. */
export function keptAtLeastMs({ action, status, changes, approval }: RequestRecord): number | undefined {
  if (!isFinal(status)) return undefined
  if (action === 'check') return HOUR_MS
  const isIdleApply = action === 'apply' && status === 'succeeded' && changes.length === 0 && !approval
  return action === 'plan' || isIdleApply ? DAY_MS : undefined
}

export function earlyPruningOf({ limits, retention }: Settings): EarlyPruning {
  const mostBytes = parseBytes(limits.storage)
  return {
    downToBytes: mostBytes * SHARE_AFTER_PRUNING,
    auditBytesPerDay: (mostBytes * DAY_MS) / milliseconds(retention.requests),
  }
}

/**
 * Intake cannot know how large a result will be, so a worker looks again before a request begins. It allows twice as
 * much, so that what was accepted at the limit still runs.
 */
export function refuseIfFarPastStorage(request: ChangeRequest, caller: string, bytes: number, config: Settings): void {
  if (bytes < 2 * parseBytes(config.limits.storage) || isWayOut(request) || traitsOf(request).isAutomatic) return
  throw storageFull(caller, bytes, config)
}

export function refuseIfPastStorage(caller: string, bytes: number, config: Settings): void {
  if (bytes >= parseBytes(config.limits.storage)) throw storageFull(caller, bytes, config)
}

export function storageFull(caller: string, bytes: number, { limits, retention }: Settings): StackhandError {
  const message = [
    `"${caller}" has ${(bytes / 2 ** 20).toFixed(1)}MiB in Redis, and may have ${limits.storage} (limits.storage), the last tenth of which is not for checks.`,
    `Room comes back as its checks and plans grow old, its changes reach the age of ${retention.requests} (retention.requests) and its stacks are destroyed, or an admin can change either setting.`,
    `It can still cancel, and send ${SPARE_REQUESTS} destroys, releases or rollbacks an hour for each stack`,
  ]
  return new StackhandError('storage_full', message.join(' '))
}
