import { unique } from '../../core/util/json.ts'
import { fencedScript, type Lease, StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

/** A resource's name, with the names of the objects that its change touches. */
export type Touched = [resource: string, objects: string[]]

// Keys: request. Arguments: lease, id, line. Result: none.
const NOTE = fencedScript<false>(`
local before = call('HGET', key.request(a.id), 'objects')
call('HSET', key.request(a.id), 'objects', before and before .. '\\n' .. a.line or a.line)
`)

/** The objects that a request's attempts have set out to change, for its entry in the audit log. */
export class TouchedObjects extends StorePart {
  async note(id: string, lease: Lease, touched: Touched[]): Promise<void> {
    if (touched.length > 0) await this.db.run(NOTE, { id, lease, line: JSON.stringify(touched) })
  }

  async of(id: string, resources: string[]): Promise<string[]> {
    if (resources.length === 0) return []
    const lines = (await this.db.redis.hget(KEYS.request(id), 'objects'))?.split('\n') ?? []
    const wanted = new Set(resources)
    const touched = lines.flatMap((line): Touched[] => JSON.parse(line))
    return unique(touched.flatMap(([resource, objects]) => (wanted.has(resource) ? objects : []))).sort()
  }
}
