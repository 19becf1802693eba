import { decodeText } from '../core/input/decode.ts'
import { escapeText, withJobFiles } from '../core/input/embed-files.ts'
import { badRequest, messageOf } from '../core/util/errors.ts'
import { mapTexts, type Properties } from '../core/util/json.ts'
import { jobNameIn } from '../stacks/nomad/job/job-name.ts'
import { readVarFile } from '../stacks/nomad/job/var-files.ts'
import { readBytes, readerFor } from './files.ts'
import { validName } from './import/draft.ts'
import { inFile } from './terminal.ts'

/** The request for a job file that is given by itself. Its stack and resource are named as `import` would name them. */
export function jobRequest(
  file: string,
  text: string,
  { stack, vars, varFiles }: { stack: unknown; vars: Record<string, string>; varFiles: string[] },
): Properties {
  const jobspec = refusing(() => withJobFiles(text, '.', readerFor(file)))
  const hcl2 = { vars, ...(varFiles.length > 0 && { varFiles: varFiles.map(varFileAt) }) }
  const name = jobNameIn({ jobspec, json: false, hcl2 })
  if (!stack && !name) throw badRequest("give --stack, since the job's ID or namespace cannot be told without a server")
  return {
    stack: stack ?? validName(`${name?.namespace}.${name?.id}`),
    resources: { job: { type: 'nomad:Job', properties: mapTexts({ jobspec, hcl2 }, escapeText) } },
  }
}

function varFileAt(path: string): string {
  return inFile(path, () => {
    const text = decodeText(readBytes(path))
    refusing(() => readVarFile(text))
    return text
  })
}

function refusing<Result>(work: () => Result): Result {
  try {
    return work()
  } catch (error) {
    throw badRequest(messageOf(error))
  }
}
