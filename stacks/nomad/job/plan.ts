import { formatPath, type Path } from '../../../core/paths.ts'
import type { Difference } from '../../../core/record.ts'
import { type ReadApi, route } from '../../api.ts'
import { jobQuery, type NomadJob } from './model.ts'

interface NomadDiff {
  Type: 'None' | 'Added' | 'Deleted' | 'Edited'
  Name?: string
  Fields?: { Type: NomadDiff['Type']; Name: string; Old: string; New: string }[] | null
  Objects?: NomadDiff[] | null
  TaskGroups?: NomadDiff[] | null
  Tasks?: NomadDiff[] | null
}

/** What registering `job` would change, by Nomad's own plan, and the index of the live job that it was compared with. */
export async function planJob(
  api: ReadApi,
  job: NomadJob,
  policyOverride: boolean,
): Promise<{ differences: Difference[]; index: number }> {
  const body = { Job: job, Diff: true, PolicyOverride: policyOverride }
  const plan = await api.ask<{ Diff: NomadDiff; JobModifyIndex: number }>(
    route`/v1/job/${job.ID}/plan`,
    body,
    jobQuery(job),
  )
  return { differences: flatten(plan.Diff, ['jobspec']), index: plan.JobModifyIndex }
}

function flatten(diff: NomadDiff, path: Path): Difference[] {
  if (diff.Type === 'None') return []
  const fields = (diff.Fields ?? [])
    .filter(({ Type }) => Type !== 'None')
    .map(({ Type, Name, Old, New }) => {
      const [, field = Name, key] = /^([^[]+)\[(.*)\]$/s.exec(Name) ?? []
      const steps = key === undefined ? [field] : [field, /^\d+$/.test(key) ? Number(key) : key]
      const [from, to] = [Type === 'Added' ? undefined : Old, Type === 'Deleted' ? undefined : New]
      return { path: formatPath([...path, ...steps]), from, to }
    })
  const below = (parts: NomadDiff[] | null | undefined, ...steps: Path): Difference[] =>
    (parts ?? []).flatMap((part) => flatten(part, [...path, ...steps, part.Name ?? '']))
  return [...fields, ...below(diff.Objects), ...below(diff.TaskGroups, 'TaskGroups'), ...below(diff.Tasks, 'Tasks')]
}

/** Done here rather than by Nomad, whose plan has no such option and whose older versions have none at all. */
export function withLiveCounts(job: NomadJob, live: NomadJob): NomadJob {
  const counts = new Map(live.TaskGroups?.map(({ Name, Count }) => [Name, Count]))
  const TaskGroups = job.TaskGroups?.map((group) => ({ ...group, Count: counts.get(group.Name) ?? group.Count }))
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
    return { ...group, Count: Math.min(Math.max(now, Scaling.Min ?? 0), Scaling.Max ?? now) }
  })
  return { ...job, TaskGroups: TaskGroups ?? null }
}

/** Nomad neither deploys nor runs a job again unless its tasks change, and they inherit its meta. */
const RETRY_MARK = 'stackhand_retry'

export function asRetry(job: NomadJob, live: NomadJob): NomadJob {
  return { ...job, Meta: { ...job.Meta, [RETRY_MARK]: String(live.Version + 1) } }
}

/** An earlier retry's mark is no drift, and removing it would restart every task. */
export function withLiveRetryMark(job: NomadJob, live: NomadJob): NomadJob {
  const mark = live.Meta?.[RETRY_MARK]
  return mark === undefined ? job : { ...job, Meta: { ...job.Meta, [RETRY_MARK]: mark } }
}
