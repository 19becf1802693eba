import { z } from 'zod'
import { existing } from '../../provider/api.ts'
import { objectName } from '../../provider/fields.ts'
import { defineDataSource } from '../../provider/resource.ts'
import { findJob, taskGroups, taskGroupsOf } from '../job/model.ts'

export const getJob = defineDataSource({
  type: 'nomad:index/getJob:getJob',
  description: 'Reads a job.',
  inputs: z.strictObject({ jobId: objectName, namespace: objectName.default('default') }),
  outputs: z.object({
    id: z.string(),
    name: z.string(),
    type: z.string(),
    region: z.string(),
    parentId: z.string(),
    priority: z.int(),
    allAtOnce: z.boolean(),
    datacenters: z.array(z.string()),
    constraints: z.array(z.object({ ltarget: z.string(), operand: z.string(), rtarget: z.string() })),
    periodicConfigs: z.array(
      z.object({
        enabled: z.boolean(),
        spec: z.string(),
        specType: z.string(),
        prohibitOverlap: z.boolean(),
        timezone: z.string(),
      }),
    ),
    taskGroups,
    status: z.string(),
    statusDescription: z.string(),
    stop: z.boolean(),
    stable: z.boolean(),
    version: z.int(),
    submitTime: z.string().describe('RFC 3339'),
    createIndex: z.int(),
    modifyIndex: z.int(),
    jobModifyIndex: z.int(),
  }),

  async read({ jobId, namespace }, { api }) {
    const found = await findJob(api, { ID: jobId, Namespace: namespace })
    const job = existing(found, `Nomad job "${jobId}" in namespace "${namespace}"`)
    return {
      id: job.ID,
      name: job.Name,
      type: job.Type,
      region: job.Region,
      parentId: job.ParentID,
      priority: job.Priority,
      allAtOnce: job.AllAtOnce,
      datacenters: job.Datacenters ?? [],
      constraints: (job.Constraints ?? []).map(({ LTarget, Operand, RTarget }) => {
        return { ltarget: LTarget, operand: Operand, rtarget: RTarget }
      }),
      periodicConfigs: (job.Periodic ? [job.Periodic] : []).map((periodic) => ({
        enabled: periodic.Enabled,
        spec: periodic.Spec,
        specType: periodic.SpecType,
        prohibitOverlap: periodic.ProhibitOverlap,
        timezone: periodic.TimeZone,
      })),
      taskGroups: taskGroupsOf(job),
      status: job.Status,
      statusDescription: job.StatusDescription,
      stop: job.Stop,
      stable: job.Stable,
      version: job.Version,
      submitTime: new Date(job.SubmitTime / 1e6).toISOString(),
      createIndex: job.CreateIndex,
      modifyIndex: job.ModifyIndex,
      jobModifyIndex: job.JobModifyIndex,
    }
  },
})
