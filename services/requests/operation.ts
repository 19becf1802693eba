import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { Operation, OperationName } from '../../core/model/operation.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Registry } from '../../stacks/provider/registry.ts'

/** The fields of an operation, with what is wrong with them whatever the stack holds. */
export function operationIn(
  fields: Operation & { resources?: unknown },
  action: OperationName,
  problems: Problems,
): Operation {
  const { resource, group, count, for: lasts, meta, payload } = fields
  if (fields.resources !== undefined)
    problems.add(['resources'], `does not go with a ${action}; name the job in "resource"`)
  if (action === 'scale' && count === undefined) problems.add(['count'], 'is required; null clears the override')
  if (count === null && lasts !== undefined) problems.add(['for'], 'cannot go with a count of null')
  return { resource, group, count, for: lasts, meta, payload }
}

/** The resource that an operation is for. Gives nothing if it has added a problem. */
export function operandOf<Entry extends { name: string; type: string }>(
  registry: Registry,
  entries: Entry[],
  { resource: name }: Operation,
  problems: Problems,
): Entry | undefined {
  const jobs = entries.filter(({ type }) => registry.resource(type)?.lifecycle.operations)
  const names = jobs.map((job) => job.name)
  const [job, another] = jobs.filter((one) => one.name === (name ?? one.name))
  if (job && !another) return job
  const other = entries.find((entry) => entry.name === name)
  if (other) problems.add(['resource'], `"${name}" is a ${shortType(other.type)}, and only a job takes operations`)
  else if (jobs.length === 0) problems.add(['resource'], 'the stack has no job')
  else if (name === undefined)
    problems.add(['resource'], `is required, since the stack has the jobs ${names.join(', ')}`)
  else problems.add(['resource'], `the stack has no job "${name}"${suggest(name, names)}`)
  return undefined
}
