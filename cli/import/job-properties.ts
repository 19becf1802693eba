import { relative } from 'node:path'
import { escapeText } from '../../core/input/embed-files.ts'
import { mapValues, type Properties } from '../../core/util/json.ts'
import type { NomadJob } from '../../stacks/nomad/job/model.ts'
import { jsonJob } from '../../stacks/nomad/job/source.ts'
import type { SecretHandling, SideFiles } from './draft.ts'
import type { Candidate } from './job-sources.ts'
import { looksSecret, secretRefusal, secretsIn } from './secrets.ts'

/** A shorter value would turn up in a secret by chance. */
const SHORTEST_TELLING = 4

/** The `jobspec` and variables of a job, with what looks secret kept out of the request's own files. */
export function jobProperties(
  { text, vars, file }: Candidate,
  job: NomadJob,
  files: SideFiles,
  { folder, secrets }: { folder: string; secrets: SecretHandling },
): Properties {
  const cares = secrets !== 'plain'
  const inJob = cares ? secretsIn(job) : []
  const inText = [...inJob.map(({ place }) => place), ...(cares && looksSecret('', text) ? ['its source'] : [])]
  const endsUpSecret = (value: string): boolean =>
    value.length >= SHORTEST_TELLING && inJob.some((one) => one.text.includes(value))
  const secretVars = Object.entries(vars).flatMap(([name, value]) =>
    cares && (looksSecret(name, value) || endsUpSecret(value)) ? name : [],
  )
  // The user's own file stays where it is, so we write nothing of it.
  const toWrite = [...(file ? [] : inText), ...secretVars.map((name) => `the variable ${name}`)]
  if (secrets === 'skip' && toWrite.length > 0) throw secretRefusal(toWrite)

  const extension = jsonJob(text) ? 'nomad.json' : 'nomad.hcl'
  const own = file && { 'fn::readFile': relative(folder, file.path) }
  const asSecret = (): unknown => (own ? { 'fn::secret': own } : files.secret(`job.${extension}`, text))
  const values = mapValues(vars, (value, name) =>
    secretVars.includes(name) ? files.secret(`var.${name}`, value) : escapeText(value),
  )
  return {
    jobspec: inText.length > 0 ? asSecret() : (own ?? files.plain(extension, text)),
    hcl2: Object.keys(vars).length > 0 ? { vars: values } : undefined,
  }
}
