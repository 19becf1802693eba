import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { latestDeployment } from '../../stacks/nomad/job/deployment.ts'
import { jobQuery, type NomadJob } from '../../stacks/nomad/job/model.ts'
import { type JobStatus, shortfallOf } from '../../stacks/nomad/job/shortfall.ts'
import { parseJob } from '../../stacks/nomad/job/source.ts'
import { route } from '../../stacks/provider/api.ts'
import type { ReadContext } from '../../stacks/provider/resource.ts'
import { type Discovery, type Draft, imported, type SecretHandling, type SideFiles, validName } from './draft.ts'
import type { JobFile } from './job-files.ts'
import { jobProperties } from './job-properties.ts'
import { type Candidate, candidatesFor } from './job-sources.ts'
import { someOf } from './secrets.ts'

export interface JobSearch {
  context: ReadContext
  files: JobFile[]
  /** Where the request files go. */
  folder: string
  secrets: SecretHandling
}

/** The settings without which an apply would touch a job that is as its file says. */
type Safeguards = Partial<Record<'preserveCounts' | 'detach', true>>

const JOB_DEFAULTS = { detach: false, preserveCounts: false, rerunIfDead: false, policyOverride: false }

const SAFEGUARDS = {
  preserveCounts: 'it has been scaled, so preserveCounts is on',
  detach: 'it is not healthy, so detach is on; without that an apply starts it again',
}

/** The jobs of a namespace that are meant to run. What a periodic or parameterized job starts belongs to that job. */
export async function findJobs(
  search: JobSearch,
  namespace: string,
): Promise<{ discoveries: Discovery[]; ended: number }> {
  const all = (await search.context.api.list<NomadJob>('/v1/jobs', { namespace })).filter(({ ParentID }) => !ParentID)
  const running = all.filter(({ Stop, Status, Type }) => !Stop && !(Status === 'dead' && Type.endsWith('batch')))
  const discoveries = running.map(
    (job): Discovery => ({
      stack: validName(`${namespace}.${job.ID}`),
      draft: (files) => draftJob(search, job, files),
    }),
  )
  return { discoveries, ended: all.length - running.length }
}

async function draftJob(search: JobSearch, listed: NomadJob, files: SideFiles): Promise<Draft> {
  const { api } = search.context
  const job = await api.get<NomadJob>(route`/v1/job/${listed.ID}`, jobQuery(listed))
  const status = { job, latest: await latestDeployment(api, job) }
  const passedOver = new Map<string, string>()
  for (const candidate of await candidatesFor(api, job, search.files)) {
    const { origin, file } = candidate
    const verdict = await compare(search.context, candidate, status).catch((error) => {
      // Nomad's message may quote the file, and with it a secret.
      if (hasCode(error, 'invalid_document', 'target_rejected'))
        return 'is refused by Nomad; it may lack variables, or read files'
      throw error
    })
    if (typeof verdict === 'string') {
      if (!passedOver.has(origin) && (!file || file.id)) passedOver.set(origin, `${origin} ${verdict}`)
      continue
    }
    passedOver.delete(origin)
    const properties = { ...jobProperties(candidate, job, files, search), ...verdict }
    const reasons = Object.keys(verdict).map((name) => SAFEGUARDS[name as keyof Safeguards])
    return {
      resources: { job: imported('nomad:Job', `${job.ID}@${job.Namespace}`, properties) },
      notes: [`from ${origin}`, ...passedOver.values(), ...reasons],
    }
  }
  throw new StackhandError('unsupported', `any file would change it: ${[...passedOver.values()].join('; ')}`)
}

/** Compares as an apply will. Gives why the candidate will not do, if it will not. */
async function compare(
  context: ReadContext,
  { text, vars }: Candidate,
  status: JobStatus,
): Promise<Safeguards | string> {
  const source = { jobspec: text, json: false, hcl2: { vars } }
  const { ID, Namespace } = await parseJob(source, context)
  if (ID !== status.job.ID || Namespace !== status.job.Namespace) return `describes ${ID}@${Namespace}`
  const differing = async (safeguards: Safeguards): Promise<string[]> => {
    const inputs = { ...source, ...JOB_DEFAULTS, ...safeguards }
    const comparing = { ...context, ignores: () => false, unfinished: false }
    const { differences } = await shortfallOf(inputs, status, source, comparing)
    return differences.map(({ path }) => path.replace(/^jobspec\./, ''))
  }
  const safeguards: Safeguards = {}
  let paths = await differing(safeguards)
  if (paths.length > 0 && paths.every((path) => /^TaskGroups.*\.Count$/.test(path))) {
    safeguards.preserveCounts = true
    paths = await differing(safeguards)
  }
  if (/^(status|deploymentStatus|allocations)\b/.test(paths[0] ?? '')) return { ...safeguards, detach: true }
  return paths.length > 0 ? `differs from what runs in ${someOf(paths)}` : safeguards
}
