import { scalarText } from '../../core/input/as-typed.ts'
import { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { StackDocument } from '../../core/model/request.ts'
import { type Json, own, type Properties } from '../../core/util/json.ts'
import { formatPath, type Pattern } from '../../core/util/paths.ts'
import type { Registry } from '../provider/registry.ts'
import { fitConfig } from './config.ts'
import { type Sink, sinksOf } from './language/flow.ts'
import { compileProgram, type Program } from './language/program.ts'
import { isWord, isWordPath, literalOf, WORD_PATH_RULE, WORD_RULE, whyNotInert } from './literal.ts'
import { secretIn } from './request-file.ts'

/** Enough for an image or a version, and nothing that could end an HCL string or start a comment. */
const SAFE_IN_CODE = /^(?!.*\/\/)[\w.:@/+-]*$/

/** A value with more places than this has the rest judged by where any part of it can go. */
const MAX_SEARCHES = 200

/** A document with other values for some of its variables. Whoever may only set them cannot make them more than text. */
export function withVariables(
  registry: Registry,
  document: StackDocument,
  values: Properties,
  problems: Problems,
  field = 'set',
): StackDocument {
  const program = compileProgram(registry, document, new Problems())
  const variables = { ...document.variables }
  const config = { ...document.config }
  for (const [name, value] of Object.entries(values)) {
    const entry = own(config, name)
    if (entry) {
      const count = problems.count
      config[name] = { ...entry, value: fitConfig(entry, value, [field, name], problems) }
      const fault = problems.count === count && faultInMembers(config[name].value, name, program)
      if (fault) problems.add([field, name], fault)
      continue
    }
    const [before, text] = [own(variables, name), scalarText(value)]
    const secret = secretIn(before)
    const fault =
      (before === undefined &&
        `the stack has no such variable${suggest(name, Object.keys({ ...config, ...variables }))}`) ||
      ((scalarText(secret ?? before) === undefined || isComputed(name, program)) &&
        'is not a plain value in the document, so it cannot be set') ||
      (text === undefined ? 'must be one value' : faultOf(text, sinksOf(program, [name])))
    if (fault) problems.add([field, name], fault)
    else variables[name] = literalOf(value as Json, secret !== undefined)
  }
  return { ...document, variables, ...(document.config && { config }) }
}

/** Holds each text in a value to the rules of the places that it can reach. A key goes wherever its map does. */
function faultInMembers(value: Json, name: string, program: Program): string | undefined {
  const sinks = new Map<string, Sink[]>()
  function faultAt(member: unknown, place: Pattern): string | undefined {
    const text = scalarText(member)
    if (text !== undefined) {
      const source = sinks.size < MAX_SEARCHES || sinks.has(formatPath(place)) ? place : [name]
      const found = sinks.get(formatPath(source)) ?? sinksOf(program, source)
      sinks.set(formatPath(source), found)
      return faultOf(text, found)
    }
    const isList = Array.isArray(member)
    for (const [key, item] of Object.entries(member ?? {})) {
      const fault = (!isList && faultOfKey(key, place)) || faultAt(item, [...place, isList ? 0 : key])
      if (fault) return fault
    }
    return undefined
  }
  function faultOfKey(key: string, place: Pattern): string | undefined {
    if (isWord(key)) return undefined
    const fault = isWordPath(key) ? faultAt(key, place) : WORD_PATH_RULE
    return fault && `each key ${fault}`
  }
  return faultAt(value, [name])
}

function faultOf(text: string, sinks: Sink[]): string | undefined {
  for (const { kind, path } of sinks) {
    if (kind === 'name' && !isWord(text)) return `is part of a name in ${formatPath(path)}, so it ${WORD_RULE}`
    if (!SAFE_IN_CODE.test(text)) {
      return `is pasted into ${formatPath(path)}, so it may hold only letters, digits and . : @ / + - _; pass it through hcl2.vars for more`
    }
  }
  return whyNotInert(text)
}

function isComputed(name: string, { levels }: Program): boolean {
  return levels.flat().some(({ key, needs }) => key === name && needs.size > 0)
}
