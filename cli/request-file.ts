import { dirname, resolve } from 'node:path'
import { withoutExtensions } from '../core/config/resolve.ts'
import { decodeText } from '../core/input/decode.ts'
import { LARGEST_DOCUMENT } from '../core/input/limits.ts'
import { parseText } from '../core/input/parse.ts'
import { type LineFinder, Problems } from '../core/input/problems.ts'
import { isPlainObject, type Properties } from '../core/util/json.ts'
import { validateRequest } from '../services/requests/validate.ts'
import type { Analysis } from '../stacks/document/analyze.ts'
import { withFields, withFiles, withValues } from '../stacks/document/request-file.ts'
import { WITH_ANY_PROVIDER } from '../stacks/terraform/provider.ts'
import { readBytes } from './files.ts'
import { inFile } from './terminal.ts'

/** Reads and checks a request, with the files that it names filled in. `fields` and `variables` override its own. */
export function loadRequest(
  file: string,
  fields: Properties = {},
  variables: Record<string, string> = {},
  registry = WITH_ANY_PROVIDER,
): { request: Properties; lineOf?: LineFinder; analysis?: Analysis } {
  return inFile(file, () => {
    const { value, lineOf } = parseText(decodeText(readBytes(file)), 'invalid_document', LARGEST_DOCUMENT)
    const problems = new Problems(lineOf)
    const folder = file === '-' ? '.' : dirname(file)
    const written = withFiles(withoutExtensions(value), (name) => readBytes(resolve(folder, name)), problems)
    const request = isPlainObject(written)
      ? withValues(withFields(written, fields, problems), variables, '--var', problems)
      : written
    const { analysis } = validateRequest(registry, request, problems, LARGEST_DOCUMENT)
    problems.throwIfAny()
    return { request: request as Properties, lineOf, analysis }
  })
}
