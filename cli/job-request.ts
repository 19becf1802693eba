import { decodeText } from '../core/input/decode.ts'
import { escapeText, jobFolders, withJobFiles } from '../core/input/embed-files.ts'
import { badRequest, messageOf } from '../core/util/errors.ts'
import { mapTexts, mapValues, type Properties } from '../core/util/json.ts'
import { jobNameIn } from '../stacks/nomad/job/job-name.ts'
import { fileVariables } from '../stacks/nomad/job/source.ts'
import { readVarFile } from '../stacks/nomad/job/var-files.ts'
import { homeOf, readBytes, readerFor } from './files.ts'
import { validName } from './import/draft.ts'
import { inFile } from './terminal.ts'

/** The request for a job file that is given by itself. Its stack and resource are named as `import` would name them. */
export function jobRequest(
  file: string,
  text: string,
  { stack, vars, varFiles }: { stack: unknown; vars: Record<string, string>; varFiles: string[] },
): Properties {
  // The current folder comes first, as for `nomad job run`.
  const folders = [process.cwd(), ...jobFolders('.', homeOf(file))]
  const jobspec = refusing(() => withJobFiles(text, folders, readerFor(file)))
  const hcl2 = { vars, ...(varFiles.length > 0 && { varFiles: varFiles.map(varFileAt) }) }
  const inherited = environmentVariables(text, { ...fileVariables(hcl2), ...vars })
  const name = jobNameIn({ jobspec, json: false, hcl2: { ...hcl2, vars: { ...inherited, ...vars } } })
  if (!stack && !name) throw badRequest("give --stack, since the job's ID or namespace cannot be told without a server")
  // The environment is where a CI system keeps passwords, and a plan is shown to many.
  const secrets = mapValues(inherited, (value) => ({ 'fn::secret': value }))
  const properties = { jobspec, hcl2: { ...hcl2, vars: { ...secrets, ...vars } } }
  return {
    stack: stack ?? validName(`${name?.namespace}.${name?.id}`),
    resources: { job: { type: 'nomad:Job', properties: mapTexts(properties, escapeText) } },
  }
}

/** What `NOMAD_VAR_name` gives to the variables that the job uses. As in Nomad, anything that is `given` overrides it. */
function environmentVariables(job: string, given: Properties): Record<string, string> {
  const found = [...job.matchAll(/\bvar\.([\w-]+)/g)].flatMap(([, name = '']) => {
    const value = process.env[`NOMAD_VAR_${name}`]
    return value === undefined || Object.hasOwn(given, name) ? [] : [[name, value]]
  })
  return Object.fromEntries(found)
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
