import { z } from 'zod'
import { suggest } from '../../core/input/suggest.ts'
import { messageOf } from '../../core/util/errors.ts'
import type { Path } from '../../core/util/paths.ts'
import type { ReadApi } from '../provider/api.ts'
import { flag, noCredential } from '../provider/fields.ts'
import { defineResource, type Instance, type Live } from '../provider/resource.ts'
import { listAllocations } from './job/allocations.ts'
import { promoteCanaries } from './job/canaries.ts'
import { awaitsPromotion, latestDeployment, ofThisVersion, promotionNote } from './job/deployment.ts'
import { jobFacts } from './job/facts.ts'
import { explainPlacement } from './job/failure.ts'
import { fixedDifferences } from './job/fixed.ts'
import { findJob, isBatch, isParent, type JobName, regionOf, taskGroups, taskGroupsOf } from './job/model.ts'
import { planJob, withOverriddenCounts } from './job/plan.ts'
import { jobClaim } from './job/registration.ts'
import { type JobStatus, shortfallOf } from './job/shortfall.ts'
import { isSameJob, jsonJob, parseJob } from './job/source.ts'
import { hasActiveChildren, stopJob } from './job/stop.ts'
import { JOB_FIELDS } from './job/top-level.ts'
import { readVarFile } from './job/var-files.ts'
import { declaredVariables, unusedVariables, VARIABLE_NAME } from './job/variables.ts'
import { abandonRegistration, requireReady, writeJob } from './job/write.ts'
import { splitNamespace } from './name.ts'
import { dispatch } from './operations/dispatch.ts'
import { restart } from './operations/restart.ts'
import { scale } from './operations/scale.ts'

const variable = z
  .unknown()
  .refine((value) => value !== null, 'must be text, a list or a map, not empty')
  .meta({ textOrData: true })

const inputs = z
  .strictObject({
    jobspec: z.string().min(1).meta({ hcl: true, sections: JOB_FIELDS }).describe('A job file, in HCL or JSON'),
    json: flag.describe('Insist that it is JSON'),
    hcl2: z
      .strictObject({
        vars: z
          .record(z.string().regex(VARIABLE_NAME, 'is not a variable name'), variable)
          .default({})
          .describe("Values for the job's variables: text, lists or maps. They override `varFiles`"),
        varFiles: z
          .array(z.string().meta({ hcl: true }))
          .optional()
          .describe('The texts of variable files, in HCL or JSON. A later one overrides an earlier one'),
        allowFs: flag.refine(
          (allowed) => !allowed,
          'is refused: the server reads no files; the sender fills in file() by itself',
        ),
        enabled: z.boolean().optional().describe('Does nothing; HCL2 is always on'),
      })
      .prefault({}),
    detach: flag.describe('Do not wait for it to run, nor count failed allocations as drift'),
    preserveCounts: flag.describe('Keep the counts that the groups have now'),
    rerunIfDead: flag.describe('Run a job again that has finished'),
    policyOverride: flag,
    deregisterOnDestroy: z.boolean().default(true),
    deregisterOnIdChange: z.boolean().default(true),
    purgeOnDestroy: flag,
    readAllocationIds: flag,
    consulToken: noCredential,
    vaultToken: noCredential,
  })
  .refine(({ json, jobspec }) => !json || jsonJob(jobspec), {
    path: ['jobspec'],
    message: 'is not a JSON job with an "ID"',
  })
  .superRefine(({ jobspec, hcl2 }, context) => {
    // Nomad's API ignores a variable that the job lacks, which would hide a typing mistake.
    const refuse = (path: Path, message: string): void =>
      context.addIssue({ code: 'custom', path: ['hcl2', ...path], message })
    const hint = (name: string): string => suggest(name, declaredVariables(jobspec))
    for (const name of unusedVariables(jobspec, Object.keys(hcl2.vars)))
      refuse(['vars', name], `the job has no such variable${hint(name)}`)
    for (const [index, text] of hcl2.varFiles?.entries() ?? []) {
      try {
        for (const name of unusedVariables(jobspec, Object.keys(readVarFile(text))))
          refuse(['varFiles', index], `the job has no variable "${name}"${hint(name)}`)
      } catch (error) {
        refuse(['varFiles', index], messageOf(error))
      }
    }
  })

const outputs = z.object({
  name: z.string().describe("The job's ID"),
  namespace: z.string(),
  region: z.string(),
  type: z.string(),
  datacenters: z.array(z.string()),
  modifyIndex: z.string(),
  deploymentId: z.string(),
  deploymentStatus: z.string(),
  allocationIds: z.array(z.string()),
  taskGroups,
})

type Inputs = z.output<typeof inputs>
type Outputs = z.output<typeof outputs>
type LiveJob = Live<Inputs, Outputs, JobStatus>

export const job = defineResource({
  type: 'nomad:index/job:Job',
  description: 'A job. A write waits until it runs, or a batch job until it has finished. Import ID: `ID@NAMESPACE`.',
  inputs,
  outputs,
  identity: {
    kind: 'named',
    importId: (instance) => `${instance.id}@${nameOf(instance).Namespace}`,
    async parseImportId(importId) {
      const [id, namespace] = splitNamespace(importId)
      return { id, outputs: { namespace } }
    },
    async locate(inputs, context) {
      const parsed = await parseJob(inputs, context)
      const region = regionOf(parsed)
      return { id: parsed.ID, outputs: { name: parsed.ID, namespace: parsed.Namespace, ...(region && { region }) } }
    },
  },
  fields: {
    source: ['jobspec', 'json', 'hcl2'],
    stable: ['name', 'namespace', 'region', 'type'],
    secretOutputs: ['taskGroups', 'datacenters'],
  },
  claims: (instance) => [jobClaim(nameOf(instance))],
  read: (instance, { api }) => readJob(api, nameOf(instance), instance.inputs),
  async write({ desired, found, previous }, context) {
    const { inputs } = desired
    const name = nameOf(desired)
    const shortfall = found
      ? await shortfallOf(inputs, found.raw, previous?.inputs ?? inputs, context)
      : { register: withOverriddenCounts(await parseJob(inputs, context), context), differences: [] }
    if (found && shortfall.differences.length === 0) return { outputs: found.outputs }
    const pending = await writeJob(shortfall, found?.raw.job, inputs, context)
    return inputs.detach ? { outputs: (await readJob(context.api, name, inputs))?.outputs } : { pending }
  },
  async remove({ instance, live, successor }, context) {
    const name = nameOf(instance)
    const { deregisterOnDestroy, purgeOnDestroy } = instance.inputs
    const next = successor && nameOf(successor)
    if (!deregisterOnDestroy) return
    if (successor && next?.ID !== name.ID && !successor.inputs.deregisterOnIdChange) return
    if (successor && next?.ID === name.ID && next.Namespace === name.Namespace && !changesRegion(live, successor)) {
      // Its successor's write purges it, and can put it back.
      if (fixedDifferences(await parseJob(successor.inputs, context), live.raw.job).length > 0) return
    }
    await stopJob(live.raw.job, purgeOnDestroy, context)
  },

  diff: {
    compare: async (inputs, live, context) => (await shortfallOf(inputs, live.raw, live.inputs, context)).differences,
  },
  lifecycle: {
    overwrites: true,
    operations: { restart, scale, dispatch },
    spares: ({ deregisterOnDestroy }, successor) => !deregisterOnDestroy || successor?.deregisterOnIdChange === false,
    hasMoved: ({ live, successor }) => changesRegion(live, successor),
    async isTransient({ inputs }, context) {
      const parsed = await parseJob(inputs, context)
      return isBatch(parsed) && !isParent(parsed) && !inputs.rerunIfDead
    },
    async asksTheSame(before, now, context) {
      return !now.rerunIfDead && isSameJob(await parseJob(before, context), await parseJob(now, context))
    },
    async readRemains(instance, context) {
      const [name, { inputs }] = [nameOf(instance), instance]
      const mayHaveChildren = instance.outputs.type?.endsWith('batch') && inputs.deregisterOnDestroy
      if (!mayHaveChildren || !(await hasActiveChildren(context.api, name))) return undefined
      const job = { ...(await parseJob(inputs, context)), Stop: true }
      const objects = [{ claim: jobClaim(name), mark: 'gone', importIds: [] }]
      return { inputs, outputs: instance.outputs, objects, raw: { job, latest: undefined } }
    },
    async awaitReady(instance, registration, context) {
      await requireReady(nameOf(instance), registration, instance.inputs, context)
      return (await readJob(context.api, nameOf(instance), instance.inputs))?.outputs
    },
    promote: (instance, registration, context) => promoteCanaries(nameOf(instance), registration, context),
    abandon: (instance, registration, ending, context) =>
      abandonRegistration(nameOf(instance), registration, ending, instance.inputs, context),
    async foresee(inputs, live, context) {
      const job = live
        ? (await shortfallOf(inputs, live.raw, live.inputs, context)).register
        : await parseJob(inputs, context)
      const unplaced = job && explainPlacement((await planJob(context.api, job, inputs.policyOverride)).unplaced)
      return unplaced ? `as the cluster is now, ${unplaced}` : undefined
    },
  },
  policy: {
    async facts(inputs, context) {
      return { job: jobFacts(await parseJob(inputs, context)) }
    },
  },
})

function changesRegion(live: LiveJob, successor: Instance<Inputs, Outputs> | undefined): boolean {
  return ![undefined, live.raw.job.Region].includes(successor?.outputs.region)
}

function nameOf({ id, outputs }: Instance<Inputs, Outputs>): JobName {
  return { ID: id, Namespace: outputs.namespace ?? 'default', Region: outputs.region }
}

async function readJob(api: ReadApi, name: JobName, inputs: Inputs): Promise<LiveJob | undefined> {
  const live = await findJob(api, name)
  if (!live) return undefined
  const [latest, allocations] = await Promise.all([
    latestDeployment(api, live),
    inputs.readAllocationIds ? listAllocations(api, live) : [],
  ])
  const deployment = ofThisVersion(live, latest)
  // A stopped job that someone has started again is theirs.
  const mark = `${live.CreateIndex}:${live.Stop ? 'stopped' : live.JobModifyIndex}`
  return {
    inputs,
    outputs: {
      name: live.ID,
      namespace: live.Namespace,
      region: live.Region,
      type: live.Type,
      datacenters: live.Datacenters ?? [],
      modifyIndex: String(live.JobModifyIndex),
      deploymentId: deployment?.ID ?? '',
      deploymentStatus: deployment?.Status ?? '',
      allocationIds: allocations.map(({ ID }) => ID).sort(),
      taskGroups: taskGroupsOf(live),
    },
    objects: [{ claim: jobClaim(live), mark, importIds: [`${live.ID}@${live.Namespace}`, live.ID] }],
    raw: { job: live, latest },
    remark: deployment && awaitsPromotion(deployment) ? promotionNote(live, deployment) : undefined,
  }
}
