import { scalarText } from '../../core/input/as-typed.ts'
import { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { StackDocument } from '../../core/model/request.ts'
import { type Json, own, type Properties } from '../../core/util/json.ts'
import { formatPath } from '../../core/util/paths.ts'
import type { Registry } from '../provider/registry.ts'
import { sinksOf } from './language/flow.ts'
import { compileProgram, type Program } from './language/program.ts'
import { isWord, literalOf, WORD_RULE, whyNotInert } from './literal.ts'
import { secretIn } from './request-file.ts'

/** Enough for an image or a version, and nothing that could end an HCL string or start a comment. */
const SAFE_IN_CODE = /^(?!.*\/\/)[\w.:@/+-]*$/

/** A document with other values for some of its variables. Whoever may only set them cannot make them more than text. */
export function withVariables(
  registry: Registry,
  document: StackDocument,
  values: Properties,
  problems: Problems,
): StackDocument {
  const program = compileProgram(registry, document, new Problems())
  const variables = { ...document.variables }
  for (const [name, value] of Object.entries(values)) {
    const [before, text] = [own(variables, name), scalarText(value)]
    const secret = secretIn(before)
    const fault =
      (before === undefined && `the stack has no such variable${suggest(name, Object.keys(variables))}`) ||
      ((scalarText(secret ?? before) === undefined || isComputed(name, program)) &&
        'is not a plain value in the document, so it cannot be set') ||
      (text === undefined ? 'must be one value' : faultOf(text, name, program))
    if (fault) problems.add(['set', name], fault)
    else variables[name] = literalOf(value as Json, secret !== undefined)
  }
  return { ...document, variables }
}

function faultOf(text: string, name: string, program: Program): string | undefined {
  for (const { kind, path } of sinksOf(program, [name])) {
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
