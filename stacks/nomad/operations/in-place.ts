import { StackhandError } from '../../../core/util/errors.ts'
import { filterValues } from '../../../core/util/json.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { OperationContext } from '../../provider/operation.ts'
import { type Allocation, listAllocations } from '../job/allocations.ts'
import { explainFailure } from '../job/failure.ts'
import { field, listOf } from '../job/field.ts'
import { type JobName, jobQuery, type NomadGroup, type NomadJob } from '../job/model.ts'
import { hasStarted, timeToSteady } from '../job/outcome.ts'
import { notReady, type Registration } from '../job/registration.ts'
import { readRunning } from './operand.ts'

/** Nomad's own default for `healthy_deadline`. */
const HEALTHY_DEADLINE_MS = 300_000
/** A check's result is no event, so it has to be asked for. */
const CHECK_AGAIN_MS = 1000

/** An allocation as it was before the restart. */
export interface Running {
  id: string
  restarts: number
}

type Progress = Registration & {
  /** When each allocation was told to restart. */
  signalled?: Record<string, number>
  healthy?: string[]
}

export async function listRunning(api: ReadApi, job: NomadJob, groups: string[]): Promise<Running[]> {
  return (await listAllocations(api, job))
    .filter((one) => groups.includes(one.TaskGroup) && one.DesiredStatus === 'run' && one.ClientStatus === 'running')
    .sort((a, b) => groups.indexOf(a.TaskGroup) - groups.indexOf(b.TaskGroup) || a.CreateIndex - b.CreateIndex)
    .map((one) => ({ id: one.ID, restarts: restartsOf(one) }))
}

export function hasChecks(group: NomadGroup, provider: 'consul' | 'nomad'): boolean {
  return [group, ...group.Tasks]
    .flatMap((part) => listOf(part, 'Services'))
    .some((service) => (field(service, 'Provider') || 'consul') === provider && listOf(service, 'Checks').length > 0)
}

/**
 * Restarts the allocations group by group, `max_parallel` at a time, and throws `NotReady` until all are healthy again.
 * The first that is not ends it, so that the rest keep serving.
 */
export async function requireRestarted(name: JobName, all: Running[], context: OperationContext): Promise<void> {
  const { api } = context
  const progress: Progress = context.memo
  const { signalled = {}, healthy = [] } = progress
  Object.assign(progress, { signalled, healthy })
  const job = await readRunning(api, name)
  const allocations = new Map((await listAllocations(api, job)).map((one) => [one.ID, one]))
  const underWay: { group: string; waitMs: number }[] = []

  for (const { id, restarts } of all.filter((one) => !healthy.includes(one.id))) {
    const now = allocations.get(id)
    const group = job.TaskGroups?.find(({ Name }) => Name === now?.TaskGroup)
    const hasEnded = !now || !group || now.ClientStatus !== 'running'
    if (now && id in signalled && ['failed', 'lost'].includes(now.ClientStatus)) throw unhealthy(job, now, 'has failed')
    // What Nomad has stopped meanwhile needs no restart. One that has just been restarted can be pending for a moment.
    if (!now || !group || now.DesiredStatus !== 'run' || (hasEnded && !(id in signalled))) continue
    const [first] = underWay
    if (first && (first.group !== group.Name || underWay.length >= (group.Update?.MaxParallel || 1))) break

    const hasRestarted = restartsOf(now) > restarts
    if (!hasRestarted && !(id in signalled))
      await api.put(route`/v1/client/allocation/${id}/restart`, {}, jobQuery(job))
    signalled[id] ??= Date.now()
    const isUp = hasRestarted && !hasEnded && hasStarted(now, group) && (await passesChecks(api, job, now, group))
    // It has to be up for the whole time, not only at both ends of it.
    if (!isUp) progress.firstSeen = withoutRunsOf(id, progress)
    const waitMs = isUp ? timeToSteady(now, group, progress) : CHECK_AGAIN_MS
    if (waitMs <= 0) healthy.push(id)
    else if (Date.now() - signalled[id] > healthyDeadlineOf(group))
      throw unhealthy(job, now, 'was not healthy by its healthy_deadline')
    else
      underWay.push({
        group: group.Name,
        waitMs: hasChecks(group, 'nomad') ? Math.min(waitMs, CHECK_AGAIN_MS) : waitMs,
      })
  }
  if (underWay.length > 0) {
    throw notReady(name, {
      what: `job "${job.ID}" to restart`,
      progress: `${healthy.length} of ${all.length} allocations are restarted and healthy`,
      withinMs: Math.min(...underWay.map(({ waitMs }) => waitMs)),
    })
  }
  const skipped = all.length - healthy.length
  if (skipped > 0) context.note(`${skipped} of its ${all.length} allocations ended before they were seen to restart`)
}

function restartsOf({ TaskStates }: Allocation): number {
  return Object.values(TaskStates ?? {}).reduce((sum, { Restarts }) => sum + Restarts, 0)
}

function withoutRunsOf(id: string, { firstSeen = {} }: Progress): Record<string, number> {
  return filterValues(firstSeen, (_, run) => !run.startsWith(id))
}

function healthyDeadlineOf({ Update }: NomadGroup): number {
  return Update?.HealthyDeadline ? Update.HealthyDeadline / 1e6 : HEALTHY_DEADLINE_MS
}

/** Nomad's own checks. A result from before the restart stays until the next is due, so only a later one counts. */
async function passesChecks(api: ReadApi, job: NomadJob, allocation: Allocation, group: NomadGroup): Promise<boolean> {
  if (!hasChecks(group, 'nomad') || group.Update?.HealthCheck === 'task_states') return true
  type Result = { Mode: string; Status: string; Timestamp: number }
  const results = await api.get<Record<string, Result> | null>(
    route`/v1/client/allocation/${allocation.ID}/checks`,
    jobQuery(job),
  )
  const starts = Object.values(allocation.TaskStates ?? {}).map(({ StartedAt = '' }) => Date.parse(StartedAt) || 0)
  return Object.values(results ?? {}).every(
    ({ Mode, Status, Timestamp }) =>
      Mode === 'readiness' || (Status === 'success' && Timestamp * 1000 >= Math.max(...starts)),
  )
}

function unhealthy(job: NomadJob, allocation: Allocation, how: string): StackhandError {
  const reason = explainFailure([allocation])
  const message = `the restart of job "${job.ID}" has stopped, since allocation ${allocation.ID.slice(0, 8)} ${how}`
  return new StackhandError('deployment_failed', `${message}${reason && `: ${reason}`}`)
}
