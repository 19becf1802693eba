import type { Operator } from '../../provider/operation.ts'
import { haltDeployment } from '../job/canaries.ts'
import { jobFacts } from '../job/facts.ts'
import { isBatch, type NomadGroup } from '../job/model.ts'
import { requireOutcome } from '../job/outcome.ts'
import type { JobSettings } from '../job/register.ts'
import { RETRY_MARK } from '../job/retry.ts'
import type { JobStatus } from '../job/shortfall.ts'
import { hasChecks, listRunning, type Running, requireRestarted } from './in-place.ts'
import {
  editGroups,
  groupsNamed,
  isMidDeployment,
  type JobTask,
  readRunning,
  refusal,
  runningJob,
  taskOn,
} from './operand.ts'

interface Restart extends JobTask {
  groups: string[]
  /** The allocations to restart one by one, where no deployment does it. */
  inPlace?: Running[]
}

/**
 * A deployment is best, since Nomad then judges health by every check. But it would also carry on one that is
 * stuck, stop at canaries, or replace a whole group at once where there is no `update` block to pace it.
 */
export const restart: Operator<Restart, JobSettings, JobStatus> = {
  async plan(operand, asked, { api }) {
    const { job } = runningJob(operand)
    if (isBatch(job))
      throw refusal('resource', `job "${job.ID}" is a ${job.Type} job, which runs to its end and is not restarted`)
    const chosen = groupsNamed(job, asked.group).filter(({ Count }) => Count > 0)
    const groups = chosen.map(({ Name }) => Name)
    const deploys = job.Type === 'service' && !isMidDeployment(operand) && chosen.every(rollsByItself)
    const inPlace = deploys ? undefined : await listRunning(api, job, groups)
    if ((inPlace ?? groups).length === 0)
      throw refusal(
        asked.group ? 'group' : 'resource',
        `nothing of it runs in job "${job.ID}", so there is nothing to restart`,
      )
    const isBlind = !deploys && chosen.some((group) => hasChecks(group, 'consul'))
    return {
      diff: [
        ...groups.map((to) => ({ path: 'group', to })),
        { path: 'method', to: deploys ? 'rolling deployment' : 'rolling, in place' },
      ],
      task: { ...taskOn(job, operand), groups, inPlace },
      notes: isBlind ? ["a restart in place waits for its tasks to stay up, and does not see Consul's checks"] : [],
      facts: { job: jobFacts(job) },
    }
  },
  async send(task, context) {
    const marked = (group: NomadGroup): NomadGroup =>
      task.groups.includes(group.Name) ? { ...group, Meta: { ...group.Meta, [RETRY_MARK]: context.request } } : group
    if (!task.inPlace) await editGroups(task, marked, context)
    return task
  },
  async findSent(task, { api, request }) {
    if (task.inPlace) return task
    const { TaskGroups } = await readRunning(api, task.job)
    return TaskGroups?.some(({ Meta }) => Meta?.[RETRY_MARK] === request) ? task : undefined
  },
  async requireDone({ job, inPlace }, context) {
    await (inPlace ? requireRestarted(job, inPlace, context) : requireOutcome(job, context.memo, context))
  },
  halt: async ({ job, inPlace }, context) =>
    inPlace ? 'no more allocations are restarted' : haltDeployment(job, context.memo, context),
}

function rollsByItself({ Update }: NomadGroup): boolean {
  return Boolean(Update?.MaxParallel) && !Update?.Canary
}
