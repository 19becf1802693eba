import { z } from 'zod'
import { type Query, type ReadApi, route } from '../../provider/api.ts'

/** The part of Nomad's job that we read. The rest is passed through. */
export interface NomadJob {
  ID: string
  Name: string
  Namespace: string
  Region: string
  Type: string
  ParentID: string
  Priority: number
  AllAtOnce: boolean
  Datacenters: string[] | null
  Constraints: { LTarget: string; RTarget: string; Operand: string }[] | null
  Periodic: { Enabled: boolean; Spec: string; SpecType: string; ProhibitOverlap: boolean; TimeZone: string } | null
  ParameterizedJob: { Payload: string; MetaRequired: string[] | null; MetaOptional: string[] | null } | null
  Dispatched?: boolean
  DispatchIdempotencyToken?: string
  Meta: Record<string, string> | null
  TaskGroups: NomadGroup[] | null
  Stop: boolean
  Stable: boolean
  Status: string
  StatusDescription: string
  Version: number
  SubmitTime: number
  CreateIndex: number
  ModifyIndex: number
  JobModifyIndex: number
}

export interface NomadGroup {
  Name: string
  Count: number
  Update?: {
    Stagger: number
    MinHealthyTime: number
    MaxParallel: number
    Canary: number
    HealthCheck: string
    HealthyDeadline: number
  } | null
  ReschedulePolicy?: { Attempts: number; Interval?: number; Unlimited: boolean } | null
  Scaling?: { Enabled?: boolean | null; Min?: number | null; Max?: number | null } | null
  Meta: Record<string, string> | null
  Volumes: Record<string, { Name: string; Type: string; Source: string; ReadOnly: boolean }> | null
  Tasks: {
    Name: string
    Driver: string
    Lifecycle?: { Hook: string } | null
    Meta: Record<string, string> | null
    VolumeMounts: { Volume: string; Destination: string; ReadOnly: boolean }[] | null
  }[]
}

export type JobName = Pick<NomadJob, 'ID' | 'Namespace'> & { Region?: string }

/** `global` is what a job file that names no region gets; it means whichever region is asked. */
export function regionOf({ Region }: JobName): string | undefined {
  return Region && Region !== 'global' ? Region : undefined
}

export function jobQuery(job: JobName): Query {
  return { namespace: job.Namespace, region: regionOf(job) }
}

export function findJob(api: ReadApi, name: JobName): Promise<NomadJob | undefined> {
  return api.find<NomadJob>(route`/v1/job/${name.ID}`, jobQuery(name))
}

export function getJob(api: ReadApi, name: JobName): Promise<NomadJob> {
  return api.get<NomadJob>(route`/v1/job/${name.ID}`, jobQuery(name))
}

/** Its tasks are meant to end. */
export function isBatch({ Type }: NomadJob): boolean {
  return Type === 'batch' || Type === 'sysbatch'
}

/** It runs once on each node, whatever its count. */
export function isPerNode({ Type }: NomadJob): boolean {
  return Type === 'system' || Type === 'sysbatch'
}

/** It runs nothing itself, but launches or dispatches other jobs. */
export function isParent({ Periodic, ParameterizedJob, Dispatched }: NomadJob): boolean {
  return Boolean(Periodic || ParameterizedJob) && !Dispatched
}

const meta = z.record(z.string(), z.string())

export const taskGroups = z.array(
  z.object({
    name: z.string(),
    count: z.int(),
    meta,
    volumes: z.array(z.object({ name: z.string(), type: z.string(), source: z.string(), readOnly: z.boolean() })),
    tasks: z.array(
      z.object({
        name: z.string(),
        driver: z.string(),
        meta,
        volumeMounts: z.array(z.object({ volume: z.string(), destination: z.string(), readOnly: z.boolean() })),
      }),
    ),
  }),
)

export function taskGroupsOf(job: NomadJob): z.output<typeof taskGroups> {
  return (job.TaskGroups ?? []).map((group) => ({
    name: group.Name,
    count: group.Count,
    meta: group.Meta ?? {},
    volumes: Object.values(group.Volumes ?? {}).map(({ Name, Type, Source, ReadOnly }) => {
      return { name: Name, type: Type, source: Source, readOnly: ReadOnly }
    }),
    tasks: group.Tasks.map((task) => ({
      name: task.Name,
      driver: task.Driver,
      meta: task.Meta ?? {},
      volumeMounts: (task.VolumeMounts ?? []).map(({ Volume, Destination, ReadOnly }) => {
        return { volume: Volume, destination: Destination, readOnly: ReadOnly }
      }),
    })),
  }))
}
