import { suggest } from '../../../core/input/suggest.ts'
import type { Operation } from '../../../core/model/operation.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { formatPath } from '../../../core/util/paths.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { Operator } from '../../provider/operation.ts'
import { jobFacts } from '../job/facts.ts'
import { findJob, type JobName, jobQuery, type NomadJob } from '../job/model.ts'
import { requireOutcome } from '../job/outcome.ts'
import type { JobSettings } from '../job/register.ts'
import type { JobStatus } from '../job/shortfall.ts'
import { stopJob } from '../job/stop.ts'
import { refusal, runningJob, taskOn } from './operand.ts'

/** Nomad's own limit. */
const MOST_PAYLOAD_BYTES = 16_384

/** How many children a job had ever had at one index. Nomad goes on counting those that it has collected. */
interface Launched {
  count: number
  index: number
}

interface Dispatch extends Pick<Operation, 'meta' | 'payload'> {
  job: JobName
  before: Launched
  child?: string
}

export const dispatch: Operator<Dispatch, JobSettings, JobStatus> = {
  async plan(operand, { meta = {}, payload = '' }, { api }) {
    const { job } = runningJob(operand)
    const bytes = Buffer.byteLength(payload)
    refuseUnfit(job, meta, bytes)
    const values = Object.entries(meta).map(([key, to]) => ({ path: formatPath(['meta', key]), to }))
    return {
      // A payload is often too long or too private for a chat message.
      diff: [...values, ...(bytes > 0 ? [{ path: 'payload', to: `${bytes} bytes` }] : [])],
      task: { job: taskOn(job, operand).job, meta, payload, before: await launchedBy(api, job) },
      facts: { job: jobFacts(job) },
    }
  },
  async send(task, { api, request }) {
    const { job, meta, payload = '' } = task
    const body = { JobID: job.ID, Meta: meta, Payload: Buffer.from(payload).toString('base64') }
    const query = { ...jobQuery(job), idempotency_token: request }
    const sent = await api.put<{ DispatchedJobID: string }>(route`/v1/job/${job.ID}/dispatch`, body, query)
    return { ...task, child: sent.DispatchedJobID }
  },
  async findSent(task, { api, request }) {
    const { job, before, child } = task
    if (child) return (await findJob(api, { ...job, ID: child })) && task
    const launched = (await launchedBy(api, job)).count - before.count
    const listed = await api.list<NomadJob>('/v1/jobs', { ...jobQuery(job), prefix: `${job.ID}/` })
    const since = listed.filter(({ ParentID, CreateIndex }) => ParentID === job.ID && CreateIndex > before.index)
    for (const { ID } of since)
      if ((await findJob(api, { ...job, ID }))?.DispatchIdempotencyToken === request) return { ...task, child: ID }
    // The idempotency token only holds while Nomad has the child.
    if (launched <= since.length) return undefined
    const message = `job "${job.ID}" has run since this request began, and Nomad no longer has that run`
    throw new StackhandError(
      'verification_failed',
      `${message}; it may have been this one, so it is not dispatched again`,
    )
  },
  async requireDone({ job, child = '' }, context) {
    const found = await findJob(context.api, { ...job, ID: child })
    if (!found)
      throw new StackhandError('verification_failed', `Nomad no longer has job "${child}", so how it ended is unknown`)
    if (found.Periodic) return context.note(`job "${child}" is periodic, so its runs are not followed`)
    if (found.Stop) throw new StackhandError('deployment_failed', `job "${child}" failed: someone has stopped it`)
    await requireOutcome(found, context.memo, context)
  },
  async halt({ job, child = '' }, context) {
    const found = await findJob(context.api, { ...job, ID: child })
    if (!found || found.Status === 'dead') return `job "${child}" had ended already`
    await stopJob(found, false, context)
    return `job "${child}" is stopped`
  },
  freesStack: true,
  outputs: ({ child }) => ({ job: child }),
}

async function launchedBy(api: ReadApi, job: JobName): Promise<Launched> {
  type Summary = { ModifyIndex: number; Children: Record<'Pending' | 'Running' | 'Dead', number> | null }
  const { Children, ModifyIndex } = await api.get<Summary>(route`/v1/job/${job.ID}/summary`, jobQuery(job))
  return { count: Children ? Children.Pending + Children.Running + Children.Dead : 0, index: ModifyIndex }
}

function refuseUnfit({ ID, ParameterizedJob }: NomadJob, meta: Record<string, string>, bytes: number): void {
  if (!ParameterizedJob) throw refusal('resource', `job "${ID}" has no parameterized block, so it takes no dispatch`)
  const { Payload, MetaRequired, MetaOptional } = ParameterizedJob
  const known = [...(MetaRequired ?? []), ...(MetaOptional ?? [])]
  for (const [key, value] of Object.entries(meta)) {
    if (!known.includes(key)) throw refusal('meta', `job "${ID}" takes no key "${key}"${suggest(key, known)}`)
    // Nomad has no way to escape it, and the task would get one of its own variables in the place of the text.
    if (/\$\{.+\}/.test(value))
      throw refusal('meta', `Nomad would fill in the \${…} in "${key}"; send such text as the payload`)
  }
  const missing = MetaRequired?.filter((key) => !Object.hasOwn(meta, key)) ?? []
  if (missing.length > 0) throw refusal('meta', `job "${ID}" requires ${missing.join(', ')}`)
  if (Payload === (bytes > 0 ? 'forbidden' : 'required'))
    throw refusal('payload', `job "${ID}" ${bytes > 0 ? 'takes none' : 'requires one'}`)
  if (bytes > MOST_PAYLOAD_BYTES) throw refusal('payload', `has ${bytes} bytes, and Nomad takes ${MOST_PAYLOAD_BYTES}`)
}
