import { fileCallsIn } from '../../core/input/embed-files.ts'
import { hasCode } from '../../core/util/errors.ts'
import {
  filterValues,
  isPlainObject,
  mapValues,
  type Properties,
  parseExactly,
  rawNumber,
} from '../../core/util/json.ts'
import { jobQuery, type NomadJob } from '../../stacks/nomad/job/model.ts'
import { askToParse } from '../../stacks/nomad/job/source.ts'
import { declaredVariables, jsonAsHcl } from '../../stacks/nomad/job/variables.ts'
import { type ReadApi, route } from '../../stacks/provider/api.ts'
import type { JobFile } from './job-files.ts'

/** A text that may describe a running job. */
export interface Candidate {
  origin: string
  text: string
  vars: Record<string, string>
  /** Set if it is the user's own. */
  file?: JobFile
}

interface Submission {
  Source: string
  VariableFlags: Record<string, string> | null
  Variables: string
}

/** Nomad keeps the sources of this many versions, and a scaling or a revert may make a version without one. */
const KEPT_VERSIONS = 6
const SET_BY_NOMAD = ['Status', 'StatusDescription', 'Stable', 'Version', 'VersionTag', 'SubmitTime', 'NomadTokenID']
const INDEXES = ['CreateIndex', 'ModifyIndex', 'JobModifyIndex']

/** The best first: the user's own files, the source that Nomad kept, and the job as JSON. */
export async function candidatesFor(api: ReadApi, job: NomadJob, files: JobFile[]): Promise<Candidate[]> {
  const kept = await lastSubmission(api, job)
  const vars = kept ? { ...(await variablesIn(api, kept)), ...kept.VariableFlags } : {}
  const varsOf = (text: string): Record<string, string> => {
    // Those of a `variables` block are known only by their use.
    const names = [...declaredVariables(text), ...[...text.matchAll(/\bvar\.([\w-]+)/g)].map(([, name]) => name)]
    return filterValues(vars, (_, name) => names.includes(name))
  }
  const own = files
    .filter(({ id = job.ID }) => id === job.ID)
    .flatMap((file) => {
      const choices = Object.keys(varsOf(file.text)).length > 0 ? [varsOf(file.text), {}] : [{}]
      return choices.map((some) => ({ origin: file.path, text: file.text, vars: some, file }))
    })
  // Sending such a source would read files on this machine that whoever ran the job has picked.
  const isWhole = kept && fileCallsIn(kept.Source).length === 0
  return [
    ...own,
    ...(isWhole ? [{ origin: 'the source that Nomad kept', text: kept.Source, vars: varsOf(kept.Source) }] : []),
    { origin: 'the running job, as JSON', text: `${JSON.stringify(declarable(job), null, 2)}\n`, vars: {} },
  ]
}

async function lastSubmission(api: ReadApi, job: NomadJob): Promise<Submission | undefined> {
  for (let version = job.Version; version >= 0 && version > job.Version - KEPT_VERSIONS; version--) {
    const found = await api.find<Submission>(
      route`/v1/job/${job.ID}/submission`,
      { ...jobQuery(job), version },
      /not found/,
    )
    if (found?.Source) return found
  }
  return undefined
}

/**
 * The values in the `-var-file`s of a submission, which has them one after another. Nomad is asked to read them as HCL,
 * into a job's meta. They go as one object, in which a name may come twice and the last one counts.
 */
async function variablesIn(api: ReadApi, { Variables }: Submission): Promise<Record<string, string>> {
  if (!Variables?.trim()) return {}
  const JobHCL = 'variable "all" {}\njob "values" {\n meta = { all = base64encode(jsonencode(var.all)) }\n}'
  const parsed = await askToParse(api, { JobHCL, Variables: `all = {\n${asAttributes(Variables)}\n}\n` }).catch(
    (error) => (hasCode(error, 'invalid_document') ? undefined : Promise.reject(error)),
  )
  if (!parsed?.Meta?.all) return {}
  const values = parseExactly(Buffer.from(parsed.Meta.all, 'base64').toString(), rawNumber) as Properties
  const given = filterValues(values, (value) => value !== null)
  return mapValues(given, (value) => (typeof value === 'string' ? value : JSON.stringify(value)))
}

/** Rewrites the var-files that are JSON. Such a file has its outer braces at the start of a line, or is all on one. */
function asAttributes(files: string): string {
  const heredocOrJson = /<<-?([\w-]+)\r?\n[\s\S]*?^[ \t]*\1$|^\{(?:.*\}[ \t]*$|[\s\S]*?^\})/gm
  return files.replace(heredocOrJson, (found) => {
    try {
      return jsonAsHcl(found).slice(1, -1)
    } catch {
      return found
    }
  })
}

function declarable(job: NomadJob): unknown {
  const without = (value: object, names: string[]): object =>
    Object.fromEntries(Object.entries(value).filter(([name, item]) => item !== null && !names.includes(name)))
  const tidy = (value: unknown, name = ''): unknown => {
    if (Array.isArray(value)) return value.map((item) => tidy(item))
    if (!isPlainObject(value) || name === 'Config' || name === 'Policy') return value
    return mapValues({ ...without(value, name === 'Scaling' ? ['ID', ...INDEXES] : []) }, tidy)
  }
  return tidy(without(job, [...SET_BY_NOMAD, ...INDEXES]))
}
