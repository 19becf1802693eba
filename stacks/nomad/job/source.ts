import { hasCode, StackhandError } from '../../../core/errors.ts'
import { isPlainObject } from '../../../core/json.ts'
import { type ReadApi, Refusal } from '../../api.ts'
import type { ReadContext } from '../../resource.ts'
import type { NomadJob } from './model.ts'

export interface JobSource {
  jobspec: string
  json: boolean
  hcl2: { vars: Record<string, string> }
}

/** The job that a job file describes. Nomad parses HCL itself, with its file functions off. */
export function parseJob(source: JobSource, context: ReadContext): Promise<NomadJob> {
  const { jobspec, json, hcl2 } = source
  return context.once(JSON.stringify(['job', jobspec, json, hcl2.vars]), async () => {
    const job = isJson(source) ? jsonJob(jobspec) : await hclJob(source, context)
    if (!job) throw new StackhandError('invalid_document', 'jobspec is not a JSON job with an "ID"')
    return { ...job, ID: job.ID || job.Name, Namespace: job.Namespace || 'default' }
  })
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
    const alike = Object.entries(source.hcl2.vars).flatMap(([name, value]) => (/^\s*[[{]/.test(value) ? name : []))
    if (alike.every((name) => declared.has(name))) throw error
    return parseHcl(source, new Set([...declared, ...alike]), context).catch(() => Promise.reject(error))
  }
}

async function parseHcl({ jobspec, hcl2 }: JobSource, typed: Set<string>, { api }: ReadContext): Promise<NomadJob> {
  const Variables = Object.entries(hcl2.vars)
    .map(([name, value]) => `${name} = ${typed.has(name) ? expression(name, value) : quote(value)}\n`)
    .join('')
  const parse = (namespace?: string): Promise<NomadJob> =>
    api.ask('/v1/jobs/parse', { JobHCL: jobspec, Variables }, { namespace })
  try {
    return await parse().catch((error) => inAnyNamespace(api, error, parse))
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 400) throw error
    throw new StackhandError('invalid_document', `Nomad cannot parse the jobspec: ${error.body.trim()}`)
  }
}

/** Parsing is allowed per namespace, and we learn the job's only by parsing it, so any that the token may use will do. */
async function inAnyNamespace(
  api: ReadApi,
  refusal: unknown,
  parse: (namespace: string) => Promise<NomadJob>,
): Promise<NomadJob> {
  if (!hasCode(refusal, 'target_refused')) throw refusal
  for (const { Name } of await api.get<{ Name: string }[]>('/v1/namespaces')) {
    try {
      return await parse(Name)
    } catch (error) {
      if (!hasCode(error, 'target_refused')) throw error
    }
  }
  throw refusal
}

/** An HCL string that means exactly `text`. */
function quote(text: string): string {
  const hex = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return `"${text.toWellFormed().replace(/["\\$%\p{Cc}]/gu, hex)}"`
}

/** As with `nomad -var`, a variable that is declared as a list, map or object takes an expression, not text. */
function typedVariables(jobspec: string): Set<string> {
  const blocks = jobspec.split(/^\s*(?=(?:variable|job|locals|variables)\b[^=\n]*\{)/m)
  const names = blocks.flatMap((block) => {
    const name = /^variable\s+"?([\w-]+)"?\s*\{/.exec(block)?.[1]
    const type = /(?:^|\{)\s*type\s*=\s*(\w+)/m.exec(block)?.[1]
    const structured = type ? /^(list|set|map|object|tuple)$/.test(type) : /(?:^|\{)\s*default\s*=\s*[[{]/m.test(block)
    return name && structured ? [name] : []
  })
  return new Set(names)
}

/** JSON is rewritten, so that its strings stay text. Anything else must be one bracketed HCL value. */
function expression(name: string, value: string): string {
  const write = (item: unknown): string => {
    if (Array.isArray(item)) return `[${item.map(write).join(', ')}]`
    if (!isPlainObject(item)) return typeof item === 'string' ? quote(item) : String(item)
    const fields = Object.entries(item).map(([key, field]) => `${quote(key)} = ${write(field)}`)
    return `{ ${fields.join(', ')} }`
  }
  try {
    return write(JSON.parse(value))
  } catch {
    if (isOneValue(value)) return value.trim()
    throw new StackhandError('invalid_document', `hcl2.vars.${name} must be one list or map, in JSON or HCL`)
  }
}

function isOneValue(value: string): boolean {
  const bare = value.trim().replace(/"(?:[^"\\\n$%]|\\.|[$%](?!\{))*"/g, '0')
  if (!/^[[{]/.test(bare) || /["#]|\/[/*]|<</.test(bare)) return false
  let depth = 0
  return [...bare].every((character, index, all) => {
    depth += Number('[{('.includes(character)) - Number(']})'.includes(character))
    return index === all.length - 1 ? depth === 0 : depth > 0
  })
}
