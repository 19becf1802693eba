import { StackhandError } from '../../../core/errors.ts'
import { isPlainObject, type Properties, unique } from '../../../core/json.ts'
import type { NomadJob } from './model.ts'

/** A job for policy: the fields that rules ask about most, and under `spec` all of it. */
export function jobFacts(job: NomadJob): Properties {
  const tasks = listOf(job, 'TaskGroups').flatMap((group) =>
    listOf(group, 'Tasks').map((task) => ({
      group: field(group, 'Name') ?? '',
      name: field(task, 'Name') ?? '',
      count: field(group, 'Count') ?? 1,
      driver: field(task, 'Driver') ?? '',
      config: field(task, 'Config') ?? {},
    })),
  )
  const images = tasks.flatMap(({ config }) =>
    isPlainObject(config) && typeof config.image === 'string' ? config.image : [],
  )
  const drivers = unique(tasks.map(({ driver }) => driver))
  return {
    id: job.ID,
    namespace: job.Namespace,
    type: job.Type ?? 'service',
    drivers,
    images: unique(images),
    tasks,
    spec: job,
  }
}

/** Nomad reads a JSON job's field names in any case, so a rule must too. */
function field(object: unknown, name: string): unknown {
  const fields = Object.entries(isPlainObject(object) ? object : {})
  const fold = (text: string): string => text.toUpperCase().toLowerCase()
  const found = fields.filter(([key, value]) => fold(key) === fold(name) && value !== null)
  if (found.length > 1) throw new StackhandError('invalid_document', `the job has "${name}" twice, in different case`)
  return found[0]?.[1]
}

function listOf(object: unknown, name: string): unknown[] {
  const found = field(object, name)
  return Array.isArray(found) ? found : []
}
