import { posix } from 'node:path'
import type { FileReader } from '../input/embed-files.ts'
import type { Parsed } from '../input/parse.ts'
import { describeProblem, Problems } from '../input/problems.ts'
import { validate } from '../input/validate.ts'
import { messageOf, StackhandError } from '../util/errors.ts'
import { filterValues, isPlainObject, mapValues } from '../util/json.ts'
import { child, type Path } from '../util/paths.ts'
import { crossCheck } from './cross-check.ts'
import { hooksSchemaFor } from './hooks.ts'
import { type Config, configSchema } from './schema.ts'
import { BLANK_BLOCKS } from './target.ts'
import { readTemplateFiles } from './template-files.ts'

export interface Sources {
  /** Without it, each `{ env: NAME }` passes unchecked. */
  env?: Record<string, unknown>
  readFile(path: string): string
  /** For the files that templates read. Without it, they have to be in the config already. */
  readBytes?(path: string): Buffer
  /** Functions never call a target, so they do without its credentials. A worker may need only those of some. */
  credentials: boolean | string[]
  /** For what `core/` cannot check, such as templates. */
  check?(config: Config, problems: Problems): void
}

class Unresolved {}

/** Replaces each `{ env: NAME }` and `{ file: PATH }`, and checks the result. */
export function resolveConfig({ value, lineOf }: Parsed, sources: Sources): Config {
  // A role that is written as one grant has no index in the file.
  const problems = new Problems((path) =>
    lineOf?.(
      path[0] === 'roles' && !Array.isArray(child(child(value, 'roles'), path[1] ?? '')) ? path.toSpliced(2, 1) : path,
    ),
  )

  function resolve(item: unknown, path: Path): unknown {
    if (Array.isArray(item)) return item.map((entry, index) => resolve(entry, [...path, index]))
    if (!isPlainObject(item)) return item
    const source = Object.keys(item).length === 1 ? (item.env ?? item.file) : undefined
    if (typeof source !== 'string') return mapValues(item, (entry, key) => resolve(entry, [...path, key]))
    if (!isNeeded(path, sources.credentials)) return new Unresolved()
    try {
      if ('file' in item) return sources.readFile(source).trim()
      if (!sources.env) return new Unresolved()
      const found = sources.env[source]
      if (typeof found === 'string' && found.trim() !== '') return found.trim()
      problems.add(path, `the environment variable ${source} is not set`)
    } catch (error) {
      problems.add(path, `cannot read ${source}: ${messageOf(error)}`)
    }
    return new Unresolved()
  }

  const schema = configSchema.extend({ hooks: hooksSchemaFor(child(value, 'hooks')).prefault({}) })
  const config = validate(schema, inLongForm(resolve(withoutExtensions(value), [])), problems)
  problems.throwIfAny('invalid_config')
  if (sources.readBytes) addTemplateFiles(config, child(value, 'templates'), sources.readBytes, problems)
  problems.throwIfAny('invalid_config')
  crossCheck(config, problems)
  sources.check?.(config, problems)
  problems.throwIfAny('invalid_config')
  return config
}

/** A template's paths start at its own file, or at the config's if it is written there. */
function addTemplateFiles({ templates }: Config, written: unknown, read: FileReader, problems: Problems): void {
  for (const [name, template] of Object.entries(templates)) {
    if (typeof template.source !== 'string' || template.files) continue
    const entry = child(written, name)
    const folder = posix.dirname(String(child(child(entry, 'source') ?? entry, 'file') ?? '.'))
    try {
      const files = readTemplateFiles(template.source, (path) =>
        read(posix.isAbsolute(path) ? path : posix.join(folder, path)),
      )
      if (files) template.files = files
    } catch (error) {
      addTemplateProblems(name, error, problems)
    }
  }
}

/** Puts what is wrong in a template's own text among the config's problems. */
export function addTemplateProblems(name: string, error: unknown, problems: Problems): void {
  if (!(error instanceof StackhandError)) throw error
  for (const line of error.problems?.map(describeProblem) ?? [error.message])
    problems.add(['templates', name], `in the template, ${line}`)
}

/** A role may be one grant instead of a list, and a template its text alone. */
function inLongForm(config: unknown): unknown {
  if (!isPlainObject(config)) return config
  const each = (section: unknown, widen: (item: unknown) => unknown): unknown =>
    isPlainObject(section) ? mapValues(section, widen) : section
  return {
    ...config,
    roles: each(config.roles, (role) => (isPlainObject(role) ? [role] : role)),
    templates: each(config.templates, (template) => (isPlainObject(template) ? template : { source: template })),
  }
}

export function isNeeded([section, target, field]: Path, credentials: Sources['credentials']): boolean {
  const isWorker = Array.isArray(credentials) ? credentials.length > 0 : credentials
  const isFunction = !Array.isArray(credentials)
  if (section === 'secrets') return isWorker
  // Only the functions wake workers and sign people in.
  if (section === 'wake' || section === 'console') return isFunction
  if (section === 'notify') {
    // The functions queue messages, and only workers send them.
    if (field === 'headers' || field === 'secrets') return isWorker
    return field !== 'url' || isWorker || isFunction
  }
  if (section === 'hooks') {
    // The functions verify deliveries, workers call git hosts, and both call Slack. A command that takes no target does neither.
    if (/secret$/i.test(String(field))) return isFunction
    return field === 'app' || field === 'token' ? isWorker : field !== 'botToken' || isWorker || isFunction
  }
  if (section !== 'targets' || !(field === 'providers' || Object.hasOwn(BLANK_BLOCKS, String(field)))) return true
  return Array.isArray(credentials) ? credentials.includes(String(target)) : credentials
}

/** Top-level keys that start with `x-` are a place to keep anchors. */
export function withoutExtensions(value: unknown): unknown {
  return isPlainObject(value) ? filterValues(value, (_, key) => !key.startsWith('x-')) : value
}
