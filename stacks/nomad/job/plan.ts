import type { Path } from '../../../core/util/paths.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { ReadContext } from '../../provider/resource.ts'
import type { PlacementFailures } from './failure.ts'
import { isBatch, isPerNode, jobQuery, type NomadGroup, type NomadJob } from './model.ts'
import { jobClaim } from './registration.ts'

interface NomadDiff {
  Type: 'None' | 'Added' | 'Deleted' | 'Edited'
  Name?: string
  Fields?: { Type: NomadDiff['Type']; Name: string; Old: string; New: string }[] | null
  Objects?: NomadDiff[] | null
  TaskGroups?: NomadDiff[] | null
  Tasks?: NomadDiff[] | null
}

interface PlanReply {
  Diff: NomadDiff
  JobModifyIndex: number
  FailedTGAllocs?: PlacementFailures | null
  Annotations?: { DesiredTGUpdates?: Record<string, { Place: number }> | null } | null
}

export interface Listed {
  path: Path
  from: string | undefined
  to: string | undefined
}

export interface JobPlan {
  /** The fields that Nomad shows. It shows only some blocks, so there may be more. */
  listed: Listed[]
  /** Whether Nomad found a group or task equal. For that it compares the two whole, after all that it adds to a job. */
  isSame(part: Path): boolean
  /** For how many allocations of a group it would find a node. */
  places(group: string): number
  unplaced: PlacementFailures
  /** The index of the live job that it was compared with. */
  index: number
}

/** What registering `job` would do, by Nomad's own plan. */
export async function planJob(api: ReadApi, job: NomadJob, policyOverride: boolean): Promise<JobPlan> {
  const body = { Job: job, Diff: true, PolicyOverride: policyOverride }
  const { Diff, JobModifyIndex, Annotations, FailedTGAllocs } = await api.ask<PlanReply>(
    route`/v1/job/${job.ID}/plan`,
    body,
    jobQuery(job),
  )
  return {
    listed: flatten(Diff, []),
    isSame([, groupName, , taskName]) {
      const group = Diff.TaskGroups?.find(({ Name }) => Name === groupName)
      return (taskName === undefined ? group : group?.Tasks?.find(({ Name }) => Name === taskName))?.Type === 'None'
    },
    places: (group) => Annotations?.DesiredTGUpdates?.[group]?.Place ?? 0,
    unplaced: FailedTGAllocs ?? {},
    index: JobModifyIndex,
  }
}

function flatten(diff: NomadDiff, path: Path): Listed[] {
  if (diff.Type === 'None') return []
  const fields = (diff.Fields ?? [])
    .filter(({ Type }) => Type !== 'None')
    .map(({ Type, Name, Old, New }) => {
      const [, field = Name, key] = /^([^[]+)\[(.*)\]$/s.exec(Name) ?? []
      const steps = key === undefined ? [field] : [field, /^\d+$/.test(key) ? Number(key) : key]
      const [from, to] = [Type === 'Added' ? undefined : Old, Type === 'Deleted' ? undefined : New]
      return { path: [...path, ...steps], from, to }
    })
  const below = (parts: NomadDiff[] | null | undefined, ...steps: Path): Listed[] =>
    (parts ?? []).flatMap((part) => flatten(part, [...path, ...steps, part.Name ?? '']))
  return [...fields, ...below(diff.Objects), ...below(diff.TaskGroups, 'TaskGroups'), ...below(diff.Tasks, 'Tasks')]
}

/** A `scaling` block without `min` takes it from the count, and that is to be the declared one. */
function withCount(group: NomadGroup, Count: number): NomadGroup {
  const { Scaling } = group
  return { ...group, Count, ...(Scaling && { Scaling: { ...Scaling, Min: Scaling.Min ?? group.Count ?? 1 } }) }
}

/** Done here rather than by Nomad, whose plan has no such option and whose older versions have none at all. */
export function withLiveCounts(job: NomadJob, live: NomadJob): NomadJob {
  const counts = new Map(live.TaskGroups?.map(({ Name, Count }) => [Name, Count]))
  const TaskGroups = job.TaskGroups?.map((group) => withCount(group, counts.get(group.Name) ?? group.Count))
  return { ...job, TaskGroups: TaskGroups ?? null }
}

export function isAutoscaled(job: NomadJob): boolean {
  return job.TaskGroups?.some(({ Scaling }) => Scaling && Scaling.Enabled !== false) ?? false
}

/** An autoscaler owns the count of a group with a scaling policy, within its bounds, until the job file changes it. */
export function withScaledCounts(job: NomadJob, live: NomadJob, before: NomadJob): NomadJob {
  const TaskGroups = job.TaskGroups?.map((group) => {
    const [now, declared] = [live, before].map((one) => one.TaskGroups?.find(({ Name }) => Name === group.Name)?.Count)
    const { Scaling, Count } = group
    if (!Scaling || Scaling.Enabled === false || now === undefined || declared !== Count) return group
    return withCount(group, withinBounds(group, now))
  })
  return { ...job, TaskGroups: TaskGroups ?? null }
}

/** The nearest count that a group's `scaling` block allows. Nomad refuses any other. */
export function withinBounds({ Scaling, Count }: NomadGroup, count: number): number {
  return Scaling ? Math.min(Math.max(count, Scaling.Min ?? Count ?? 1), Scaling.Max ?? count) : count
}

/** A count that `scale` has set goes before any other. */
export function withOverriddenCounts(job: NomadJob, { overrides = [] }: ReadContext): NomadJob {
  const own = overrides.filter(({ object }) => object === jobClaim(job).key)
  if (own.length === 0 || isBatch(job) || isPerNode(job)) return job
  const TaskGroups = job.TaskGroups?.map((group) => {
    const override = own.find((one) => one.group === group.Name)
    return override ? withCount(group, withinBounds(group, override.count)) : group
  })
  return { ...job, TaskGroups: TaskGroups ?? null }
}
