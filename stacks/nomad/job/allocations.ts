import { sameJson } from '../../../core/util/json.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { PlacementFailures } from './failure.ts'
import { isBatch, isPerNode, jobQuery, type NomadGroup, type NomadJob } from './model.ts'

interface TaskState {
  State: string
  Failed: boolean
  Restarts: number
  StartedAt?: string
  Events: { Type: string; DisplayMessage: string }[] | null
}

export interface Allocation {
  ID: string
  JobID: string
  JobVersion: number
  TaskGroup: string
  NodeID: string
  DesiredStatus: string
  ClientStatus: string
  NextAllocation?: string
  FollowupEvalID?: string
  DeploymentStatus?: { Healthy?: boolean | null } | null
  TaskStates?: Record<string, TaskState> | null
  CreateIndex: number
  ModifyIndex: number
}

export interface Evaluation {
  ID: string
  JobID: string
  Status: string
  StatusDescription?: string
  WaitUntil?: string
  FailedTGAllocs?: PlacementFailures | null
  JobModifyIndex?: number
  CreateIndex: number
  ModifyIndex: number
}

/** What runs of one group, and what Nomad is going to do about the rest. */
export interface GroupState {
  group: NomadGroup
  /** Those that run, are starting, or are on a node that is out of touch. */
  alive: Allocation[]
  complete: Allocation[]
  /** Those that have failed, and have not been replaced. */
  failed: Allocation[]
  /** Those of a batch job that were stopped or lost before they had finished, as by a drain, and have not been replaced. */
  cutShort: Allocation[]
  /** Nomad is waiting for room for it. */
  isBlocked: boolean
  /** How many it lacks that Nomad will not replace. */
  missing: number
}

export interface Workload {
  /** The groups that are meant to have allocations. */
  groups: GroupState[]
  /** The scheduler has yet to act on something, so that nothing counts as missing. */
  isScheduling: boolean
  /** What the scheduler could not place when it last tried. */
  unplaced: PlacementFailures
}

export function listAllocations(api: ReadApi, job: NomadJob): Promise<Allocation[]> {
  return api.list<Allocation>(route`/v1/job/${job.ID}/allocations`, jobQuery(job))
}

export function isAlive({ DesiredStatus, ClientStatus }: Allocation): boolean {
  return DesiredStatus === 'run' && ['pending', 'running', 'unknown'].includes(ClientStatus)
}

/** `earlier` is a reading of the allocations. One that differs afterwards shows that the evaluations do not go with it. */
export async function readWorkload(api: ReadApi, job: NomadJob, earlier?: Allocation[]): Promise<Workload> {
  const before = earlier ?? (await listAllocations(api, job))
  const listed = await api.list<Evaluation>(route`/v1/job/${job.ID}/evaluations`, jobQuery(job))
  const allocations = await listAllocations(api, job)
  // Some versions also list those of every job whose ID begins the same.
  const evaluations = listed.filter(({ JobID, CreateIndex }) => JobID === job.ID && CreateIndex >= job.CreateIndex)
  const statuses = (all: Allocation[]): string[] =>
    all
      .map(({ ID, DesiredStatus, ClientStatus, FollowupEvalID }) =>
        [ID, DesiredStatus, ClientStatus, FollowupEvalID].join(),
      )
      .sort()
  const isScheduling =
    !sameJson(statuses(before), statuses(allocations)) ||
    evaluations.some(
      (one) => (one.Status === 'pending' && !isForLater(one)) || (one.JobModifyIndex ?? 0) > job.ModifyIndex,
    )
  const groups = (job.TaskGroups ?? [])
    .filter(({ Count }) => Count > 0)
    .map((group) => stateOf(job, group, allocations, evaluations))
  const last = evaluations
    .filter(({ Status, ModifyIndex }) => Status === 'complete' && ModifyIndex >= job.JobModifyIndex)
    .sort((a, b) => a.ModifyIndex - b.ModifyIndex)
    .at(-1)
  return {
    groups: isScheduling ? groups.map((state) => ({ ...state, missing: 0 })) : groups,
    isScheduling,
    unplaced: last?.FailedTGAllocs ?? {},
  }
}

function isForLater({ WaitUntil }: Evaluation): boolean {
  return Date.parse(WaitUntil ?? '') > 0
}

function stateOf(job: NomadJob, group: NomadGroup, all: Allocation[], evaluations: Evaluation[]): GroupState {
  // A new version of a batch job runs anew, whatever became of the last.
  const counts = (one: Allocation): boolean => job.Type !== 'batch' || one.JobVersion >= job.Version || isAlive(one)
  const ofGroup = all.filter((one) => one.TaskGroup === group.Name && !one.NextAllocation && counts(one))
  const own = isPerNode(job) ? newestOnEachNode(ofGroup) : ofGroup
  const alive = ofGroup.filter(isAlive)
  const ended = (status: string): Allocation[] =>
    own.filter(({ DesiredStatus, ClientStatus }) => DesiredStatus === 'run' && ClientStatus === status)
  const [complete, failed] = [ended('complete'), ended('failed')]

  const pending = new Set(evaluations.filter(({ Status }) => Status === 'pending').map(({ ID }) => ID))
  const isDue = ({ FollowupEvalID = '' }: Allocation): boolean => pending.has(FollowupEvalID)
  const isBlocked = evaluations.some(
    ({ Status, FailedTGAllocs }) => Status === 'blocked' && (!FailedTGAllocs || group.Name in FailedTGAllocs),
  )
  const cutShort = own.filter((one) => isBatch(job) && one.JobVersion >= job.Version && isCutShort(one, group))
  const state = { group, alive, complete, failed, cutShort, isBlocked }

  if (job.Type === 'sysbatch') {
    // One that a later version has not replaced is on a node that is no longer one for this job.
    const left = failed.filter(({ JobVersion }) => JobVersion >= job.Version)
    return { ...state, failed: left, missing: left.length }
  }
  if (job.Type === 'system') {
    // Any later evaluation has replaced it, unless its node is no longer one for this job.
    const isPassedOver = (one: Allocation): boolean =>
      evaluations.some(({ CreateIndex }) => CreateIndex > one.ModifyIndex)
    const left = [...failed, ...complete].filter((one) => !isPassedOver(one))
    return { ...state, failed: left, missing: left.length }
  }
  const short = group.Count - alive.length - own.filter((one) => !isAlive(one) && isDue(one)).length
  // Nomad forgets finished allocations, so only a failure shows that a batch job lacks one.
  const unfinished = [...failed, ...cutShort].filter((one) => !isDue(one))
  const lacking = isBatch(job) ? Math.min(short - complete.length, unfinished.length) : short
  return { ...state, missing: isBlocked ? 0 : Math.max(lacking, 0) }
}

/** One that is stopped counts as complete too, so only its tasks tell whether it had ended by itself. */
function isCutShort({ DesiredStatus, ClientStatus, TaskStates }: Allocation, { Tasks }: NomadGroup): boolean {
  if (DesiredStatus === 'run') return ClientStatus === 'lost'
  const wasKilled = (task: string): boolean =>
    TaskStates?.[task]?.Events?.some(({ Type }) => Type === 'Killing') ?? true
  return ClientStatus !== 'complete' || Tasks.some(({ Name, Lifecycle }) => !Lifecycle && wasKilled(Name))
}

function newestOnEachNode(allocations: Allocation[]): Allocation[] {
  const oldestFirst = allocations.toSorted((a, b) => a.CreateIndex - b.CreateIndex)
  return [...new Map(oldestFirst.map((one) => [one.NodeID, one])).values()]
}
