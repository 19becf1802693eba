import type { Fingerprint } from '../../core/config/fingerprint.ts'
import { mapValues, own, unique } from '../../core/util/json.ts'
import { StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

// Notes a process, if one is given, and forgets those that have gone silent.
// Keys: processes. Arguments: id, process and ms, or none. Result: the live processes, or false.
const ANNOUNCE = script<{ name: string; config: Fingerprint }[] | false>(`
local alive, stored = {}, call('HGETALL', key.processes)
for at = 1, #stored, 2 do
  local process = cjson.decode(stored[at + 1])
  if process.expires > now() then table.insert(alive, process) else call('HDEL', key.processes, stored[at]) end
end
if not a.process then return #alive > 0 and alive end
local process = cjson.decode(a.process)
process.expires = now() + a.ms
call('HSET', key.processes, a.id, cjson.encode(process))
call('PEXPIRE', key.processes, a.ms)
`)

/** Which config each running API and worker has. The hashes are keyed, since a config may hold secrets. */
export class Processes extends StorePart {
  async announce(id: string, name: string, fingerprint: Fingerprint, ms: number): Promise<void> {
    const config = mapValues(fingerprint, (hash) => this.db.keyring.digest(hash))
    await this.db.run(ANNOUNCE, { id, process: versioned({ name, config }), ms })
  }

  async leave(id: string): Promise<void> {
    await this.db.redis.hdel(KEYS.processes, id)
  }

  /** Each live process, with the parts in which its config differs from this one. */
  async compare(fingerprint: Fingerprint): Promise<{ name: string; differs: string[] }[]> {
    const accepted = mapValues(fingerprint, (hash) => this.db.keyring.digests(hash))
    return ((await this.db.run(ANNOUNCE, {})) || []).map(({ name, config }) => ({
      name,
      differs: unique([...Object.keys(accepted), ...Object.keys(config)]).filter(
        (part) => !own(accepted, part)?.includes(own(config, part) ?? ''),
      ),
    }))
  }
}
