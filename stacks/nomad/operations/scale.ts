import type { Operation } from '../../../core/model/operation.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import type { ReadApi } from '../../provider/api.ts'
import type { OperationPlan, Operator } from '../../provider/operation.ts'
import type { ReadContext } from '../../provider/resource.ts'
import { hasUnpromoted, ofThisVersion } from '../job/deployment.ts'
import { jobFacts } from '../job/facts.ts'
import type { NomadGroup, NomadJob } from '../job/model.ts'
import { requireOutcome } from '../job/outcome.ts'
import { withinBounds } from '../job/plan.ts'
import type { JobSettings } from '../job/register.ts'
import type { JobStatus } from '../job/shortfall.ts'
import { parseJob } from '../job/source.ts'
import {
  editGroups,
  groupsNamed,
  isMidDeployment,
  type JobOperand,
  type JobTask,
  readRunning,
  refusal,
  runningJob,
  taskOn,
} from './operand.ts'

interface Scale extends JobTask {
  group: string
  count: number
  waits: boolean
}

/** It registers the job, since Nomad's own endpoint refuses while a deployment is under way. */
export const scale: Operator<Scale, JobSettings, JobStatus> = {
  async plan(operand, asked, context) {
    if (typeof asked.count !== 'number') return planClearing(operand, asked, context)
    const { job } = runningJob(operand)
    if (job.Type !== 'service')
      throw refusal('resource', `job "${job.ID}" is a ${job.Type} job, and only a service can be scaled`)
    const groups = groupsNamed(job, asked.group)
    const [group] = groups
    if (!group || groups.length > 1) throw groupRequired(groups.map(({ Name }) => Name))
    if (withinBounds(group, asked.count) !== asked.count) {
      const { Min, Max } = group.Scaling ?? {}
      throw refusal('count', `must be from ${Min} to ${Max}, as the scaling block of group "${group.Name}" says`)
    }
    return planCount(operand, group, asked.count)
  },
  async send(task, context) {
    await editGroups(task, (group) => counted(group, task), context)
    return task
  },
  async findSent(task, { api }) {
    return (await countOf(api, task)) === task.count ? task : undefined
  },
  async requireDone({ job, group, count, waits }, context) {
    if (!waits) return
    await requireOutcome(job, context.memo, context)
    // The job is followed through a change of its count, so it may be healthy at another one.
    const now = await countOf(context.api, { job, group })
    if (now === count) return
    throw new StackhandError('superseded', `the count was changed to ${now} before ${count} were seen to be healthy`)
  },
  halt: async ({ count }) => `the count of ${count} is set, and stays; send another scale to change it`,
}

async function countOf(api: ReadApi, { job, group }: Pick<Scale, 'job' | 'group'>): Promise<number | undefined> {
  return groupsNamed(await readRunning(api, job), group)[0]?.Count
}

function counted(group: NomadGroup, { group: name, count }: Pick<Scale, 'group' | 'count'>): NomadGroup {
  return group.Name === name ? { ...group, Count: count } : group
}

function groupRequired(names: string[]): Error {
  return refusal('group', `is required; the choices are ${names.join(', ')}`)
}

function planCount(
  operand: JobOperand,
  { Name: group, Count: from, Update }: NomadGroup,
  count: number,
): OperationPlan<Scale> {
  const { job, latest } = runningJob(operand)
  const TaskGroups = (job.TaskGroups ?? []).map((one) => counted(one, { group, count }))
  const planned = { scaling: { group, from, to: count }, facts: { job: jobFacts({ ...job, TaskGroups }) } }
  if (from === count) return { ...planned, diff: [] }
  const isRolling = isMidDeployment(operand)
  const progress = ofThisVersion(job, latest)?.TaskGroups[group]
  const notes = [
    isRolling &&
      'its latest deployment has not succeeded, so this sets the count and does not wait for the allocations',
    operand.instance.unfinished === true &&
      !Update?.Canary &&
      'Nomad starts that deployment again, and may replace up to max_parallel more of the old allocations',
    count > from && progress && hasUnpromoted(progress) && 'Nomad adds no allocation until the canaries are promoted',
  ].flatMap((note) => note || [])
  return {
    ...planned,
    diff: [{ path: 'count', object: group, from, to: count }],
    task: { ...taskOn(job, operand), group, count, waits: !isRolling && !operand.instance.inputs.detach },
    isDestructive: count === 0,
    notes,
  }
}

/** An override can be cleared even when its job or its group is gone. */
async function planClearing(
  operand: JobOperand,
  asked: Operation,
  context: ReadContext,
): Promise<OperationPlan<Scale>> {
  const { instance, live, pendingInputs: inputs = instance.inputs } = operand
  const overrides = operand.overrides.filter(({ group }) => group === (asked.group ?? group))
  const [override] = overrides
  if (overrides.length > 1) throw groupRequired(overrides.map(({ group }) => group))
  if (!override) {
    if (live) groupsNamed(live.raw.job, asked.group)
    return { diff: [], notes: ['there is no override to clear'] }
  }
  const groupIn = (job: NomadJob | undefined): NomadGroup | undefined =>
    job?.TaskGroups?.find(({ Name }) => Name === override.group)
  const group = live?.raw.job.Type === 'service' && !live.raw.job.Stop && groupIn(live.raw.job)
  if (!group) return { diff: [], scaling: { group: override.group, from: override.count, to: override.before } }
  const declared = groupIn(await parseJob(inputs, context))
  const isLeftToOthers = !declared || inputs.preserveCounts || (declared.Scaling && declared.Scaling.Enabled !== false)
  return planCount(operand, group, withinBounds(group, isLeftToOthers ? override.before : (declared.Count ?? 1)))
}
