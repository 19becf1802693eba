import type { Config } from '../config/schema.ts'
import type { ChangeRequest } from '../model/request.ts'
import { decodeRequest, traitsOf } from '../model/request-kinds.ts'
import { parseBytes } from '../util/byte-size.ts'
import { StackhandError } from '../util/errors.ts'

type Settings = Pick<Config, 'limits' | 'retention'>

/** How many ways out a caller who is past `limits.storage` may send for one stack in an hour. */
const SPARE_REQUESTS = 20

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
  return { mostBytes: parseBytes(storage), spare: isWayOut(request) ? SPARE_REQUESTS : 0 }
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
    `"${caller}" has ${(bytes / 2 ** 20).toFixed(1)}MiB of requests and revisions in Redis, and may have ${limits.storage} (limits.storage).`,
    `Room comes back as its requests reach the age of ${retention.requests} (retention.requests) and its stacks are destroyed, or an admin can change either setting.`,
    `It can still cancel, and send ${SPARE_REQUESTS} destroys, releases or rollbacks an hour for each stack`,
  ]
  return new StackhandError('storage_full', message.join(' '))
}
