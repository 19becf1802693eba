import { hasCode, StackhandError } from '../../../core/util/errors.ts'
import { filterValues, isPlainObject, type Properties, sameJson } from '../../../core/util/json.ts'
import { type ReadApi, Refusal } from '../../provider/api.ts'
import type { ReadContext } from '../../provider/resource.ts'
import { field, listOf } from './field.ts'
import type { NomadJob } from './model.ts'
import { readVarFile } from './var-files.ts'
import { typedVariables, variablesFile } from './variables.ts'

const FILE_ADVICE =
  ' The server reads no files. The stackhand CLI and pull requests fill in file() and filebase64() if the path is a plain string; pass any other content as a variable.'

export interface JobSource {
  jobspec: string
  json: boolean
  hcl2: { vars: Properties; varFiles?: string[] }
}

/** The job that a job file describes. Nomad parses HCL itself, with its file functions off. */
export function parseJob(source: JobSource, context: ReadContext): Promise<NomadJob> {
  const { jobspec, json, hcl2 } = source
  return context.once(JSON.stringify(['job', jobspec, json, hcl2.vars, hcl2.varFiles]), async () => {
    const job = isJson(source) ? jsonJob(jobspec) : await hclJob(source, context)
    if (!job) throw new StackhandError('invalid_document', 'jobspec is not a JSON job with an "ID"')
    refuseInexact(job)
    return { ...job, ID: job.ID || job.Name, Namespace: job.Namespace || 'default' }
  })
}

/** These are 64 bits wide in Nomad, and would be rounded on their way there. */
function refuseInexact(job: NomadJob): void {
  const groups = listOf(job, 'TaskGroups')
  const ofTasks = groups.flatMap((group) => listOf(group, 'Tasks')).flatMap((task) => listOf(task, 'ScalingPolicies'))
  const bounds = [...groups.map((group) => field(group, 'Scaling')), ...ofTasks].flatMap((one) => [
    field(one, 'Min'),
    field(one, 'Max'),
  ])
  if (bounds.some((bound) => typeof bound === 'number' && bound > Number.MAX_SAFE_INTEGER)) {
    throw new StackhandError('invalid_document', `the job's scaling bounds cannot be above ${Number.MAX_SAFE_INTEGER}`)
  }
}

/** Whether two parsed jobs say the same. Parsing HCL spells out as null what JSON may leave out. */
export function isSameJob(one: NomadJob, other: NomadJob): boolean {
  const bare = (job: NomadJob): unknown => JSON.parse(JSON.stringify(job, (_key, value) => value ?? undefined))
  return sameJson(bare(one), bare(other))
}

export function isJson({ json, jobspec }: JobSource): boolean {
  return json || jsonJob(jobspec) !== undefined
}

/** A job in the API's JSON, with or without the `Job` wrapper. */
export function jsonJob(jobspec: string): NomadJob | undefined {
  try {
    const parsed = JSON.parse(jobspec.trimStart())
    const job: unknown = parsed.Job ?? parsed
    if (!isPlainObject(job)) return undefined
    // Go reads field names in any case, so one that we overlooked could send the job somewhere else.
    const known = [
      'ID',
      'Name',
      'Namespace',
      'Region',
      'Type',
      'Meta',
      'Periodic',
      'ParameterizedJob',
      'TaskGroups',
      'Stop',
    ]
    const proper = (key: string): string => known.find((name) => name.toLowerCase() === key.toLowerCase()) ?? key
    const fields = Object.fromEntries(Object.entries(job).map(([key, value]) => [proper(key), value]))
    return typeof (fields.ID ?? fields.Name) === 'string' ? (fields as unknown as NomadJob) : undefined
  } catch {
    return undefined
  }
}

async function hclJob(source: JobSource, context: ReadContext): Promise<NomadJob> {
  const declared = typedVariables(source.jobspec)
  try {
    return await parseHcl(source, declared, context)
  } catch (error) {
    // We do not parse HCL ourselves, so we may have overlooked how a list or map was declared.
    const alike = Object.keys(
      filterValues(source.hcl2.vars, (value) => typeof value === 'string' && /^\s*[[{]/.test(value)),
    )
    if (alike.every((name) => declared.has(name))) throw error
    return parseHcl(source, new Set([...declared, ...alike]), context).catch(() => Promise.reject(error))
  }
}

async function parseHcl({ jobspec, hcl2 }: JobSource, typed: Set<string>, context: ReadContext): Promise<NomadJob> {
  return askToParse(context.api, { JobHCL: jobspec, Variables: variablesFile(hcl2.vars, typed, fileVariables(hcl2)) })
}

/** The expressions that the variable files give. A later file overrides an earlier one. */
export function fileVariables({ varFiles = [] }: JobSource['hcl2']): Record<string, string> {
  return Object.assign({}, ...varFiles.map(readVarFile))
}

/** What Nomad keeps of a job's source, and shows in its UI. */
export function submissionOf(source: JobSource): Properties {
  const { jobspec, hcl2 } = source
  const flags = filterValues(hcl2.vars, (value) => typeof value === 'string')
  const data = filterValues(hcl2.vars, (value) => typeof value !== 'string')
  const Variables = variablesFile(data, new Set(), fileVariables(hcl2)) || undefined
  return { Source: jobspec, Format: isJson(source) ? 'json' : 'hcl2', VariableFlags: flags, Variables }
}

export async function askToParse(
  api: ReadApi,
  body: { JobHCL: string; Variables: string; Canonicalize?: boolean },
): Promise<NomadJob> {
  const parse = (namespace?: string): Promise<NomadJob> => api.ask('/v1/jobs/parse', body, { namespace })
  try {
    return await parse().catch((error) => inAnyNamespace(api, error, parse))
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 400) throw error
    const advice = /filesystem functions? disabled/.test(error.body) ? FILE_ADVICE : ''
    throw new StackhandError('invalid_document', `Nomad cannot parse the jobspec: ${error.body.trim()}${advice}`)
  }
}

/** Parsing is allowed per namespace, and we learn the job's only by parsing it, so any that the token may use will do. */
async function inAnyNamespace(
  api: ReadApi,
  refusal: unknown,
  parse: (namespace: string) => Promise<NomadJob>,
): Promise<NomadJob> {
  if (!hasCode(refusal, 'target_refused')) throw refusal
  for (const { Name } of await api.list<{ Name: string }>('/v1/namespaces')) {
    try {
      return await parse(Name)
    } catch (error) {
      if (!hasCode(error, 'target_refused')) throw error
    }
  }
  throw refusal
}
