import { withoutExtensions } from '../core/config/resolve.ts'
import { decodeText } from '../core/input/decode.ts'
import { withFiles } from '../core/input/embed-files.ts'
import { LARGEST_DOCUMENT } from '../core/input/limits.ts'
import { parseText } from '../core/input/parse.ts'
import { type LineFinder, Problems } from '../core/input/problems.ts'
import { badRequest } from '../core/util/errors.ts'
import { isPlainObject, type Properties } from '../core/util/json.ts'
import { validateRequest } from '../services/requests/validate.ts'
import type { Analysis } from '../stacks/document/analyze.ts'
import { withFields, withValues } from '../stacks/document/request-file.ts'
import { isJobFile } from '../stacks/nomad/job/job-name.ts'
import type { Registry } from '../stacks/provider/registry.ts'
import { WITH_ANY_PROVIDER } from '../stacks/terraform/provider.ts'
import { homeOf, readBytes, readerFor } from './files.ts'
import { jobRequest } from './job-request.ts'
import { inFile } from './terminal.ts'

export interface LoadOptions {
  /** Fields of the request. */
  fields?: Properties
  /** Variables, config or parameters; for a job file, the job's variables. */
  vars?: Record<string, string>
  /** The paths of variable files, for a job file. */
  varFiles?: string[]
  registry?: Registry
}

export interface LoadedRequest {
  request: Properties
  lineOf?: LineFinder
  analysis?: Analysis
}

/** Reads and checks a request or a job file, with the files that it names filled in. */
export function loadRequest(file: string, options: LoadOptions = {}, text = readText(file)): LoadedRequest {
  const { fields = {}, vars = {}, varFiles = [], registry = WITH_ANY_PROVIDER } = options
  function checked(request: unknown, problems: Problems): LoadedRequest {
    const { analysis } = validateRequest(registry, request, problems, LARGEST_DOCUMENT)
    problems.throwIfAny()
    return { request: request as Properties, analysis }
  }
  return inFile(file, () => {
    if (isJob(file, text)) {
      const problems = new Problems()
      return checked(
        withFields(jobRequest(file, text, { stack: fields.stack, vars, varFiles }), fields, problems),
        problems,
      )
    }
    if (varFiles.length > 0) throw badRequest('--var-file goes only with a job file; in a request, use hcl2.varFiles')
    const { value, lineOf } = parseText(text, 'invalid_document', LARGEST_DOCUMENT)
    const problems = new Problems(lineOf)
    const written = withFiles(withoutExtensions(value), readerFor(file), problems, homeOf(file))
    const request = isPlainObject(written)
      ? withValues(withFields(written, fields, problems), vars, '--var', problems)
      : written
    return { ...checked(request, problems), lineOf }
  })
}

export function readText(file: string): string {
  return inFile(file, () => decodeText(readBytes(file)))
}

export function isJob(file: string, text: string): boolean {
  return /\.(hcl|nomad)$/i.test(file) || isJobFile(text)
}
