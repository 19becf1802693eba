import { field } from './field.ts'
import type { NomadJob } from './model.ts'

/** Nomad neither deploys nor runs a group again unless its tasks change, and they inherit its meta and the job's. */
export const RETRY_MARK = 'stackhand_retry'

/** The job with a mark that restarts these groups, or all of it. */
export function asRetry(job: NomadJob, live: NomadJob, groups?: string[]): NomadJob {
  const mark = String(live.Version + 1)
  // A group's own mark would hide the job's.
  const marked = groups ?? (live.TaskGroups ?? []).filter(({ Meta }) => Meta?.[RETRY_MARK]).map(({ Name }) => Name)
  return withMarks(job, groups ? undefined : mark, (group) => (marked.includes(group) ? mark : undefined))
}

/** An earlier retry's mark is no drift, and removing it would restart tasks. */
export function withLiveRetryMarks(job: NomadJob, live: NomadJob): NomadJob {
  const ofGroup = (group: string): string | undefined =>
    live.TaskGroups?.find(({ Name }) => Name === group)?.Meta?.[RETRY_MARK]
  return withMarks(job, live.Meta?.[RETRY_MARK], ofGroup)
}

function withMarks(job: NomadJob, ofJob: string | undefined, ofGroup: (name: string) => string | undefined): NomadJob {
  const marked = <Part extends { Meta: Record<string, string> | null }>(part: Part, mark: string | undefined): Part =>
    mark === undefined ? part : { ...part, Meta: { ...part.Meta, [RETRY_MARK]: mark } }
  const TaskGroups = job.TaskGroups?.map((group) => marked(group, ofGroup(String(field(group, 'Name')))))
  return { ...marked(job, ofJob), TaskGroups: TaskGroups ?? null }
}
