import { readTemplateFiles } from '../core/config/template-files.ts'
import { LARGEST_DOCUMENT } from '../core/input/limits.ts'
import { parseText } from '../core/input/parse.ts'
import { Problems } from '../core/input/problems.ts'
import type { Path } from '../core/util/paths.ts'
import type { Program } from '../stacks/document/language/program.ts'
import { fieldOf } from '../stacks/document/request-file.ts'
import { checkTemplate } from '../stacks/templates/check.ts'
import { WITH_ANY_PROVIDER } from '../stacks/terraform/provider.ts'
import { readerFor } from './files.ts'
import { isJob, type LoadOptions, loadRequest, readText } from './request-file.ts'
import { inFile } from './terminal.ts'

/** Checks a request, a job file or a template, and says whether it was a template. For that, `vars` stand for `fixed`. */
export function validateFile(file: string, options: LoadOptions): { isTemplate: boolean; program?: Program } {
  const source = readText(file)
  if (isJob(file, source) || !inFile(file, () => looksLikeTemplate(source)))
    return { isTemplate: false, program: loadRequest(file, options, source).analysis?.program }
  const { vars: fixed = {}, registry = WITH_ANY_PROVIDER } = options
  return inFile(file, () => {
    const [files, problems] = [readTemplateFiles(source, readerFor(file)), new Problems()]
    const report = ([, name]: Path, message: string): void => problems.add([], `--var ${name}: ${message}`)
    const { program } = checkTemplate(registry, { source, files, fixed }, report)
    problems.throwIfAny()
    return { isTemplate: true, program }
  })
}

/** A template names no stack and no other template, and has something that no request can. */
function looksLikeTemplate(text: string): boolean {
  const { value } = parseText(text, 'invalid_document', LARGEST_DOCUMENT)
  const has = (field: string): boolean => fieldOf(value, field) !== undefined
  if (['stack', 'template', 'promote'].some(has)) return false
  return has('parameters') || has('maxTtl') || /\$\{\s*(stackhand|parameters)\./.test(text)
}
