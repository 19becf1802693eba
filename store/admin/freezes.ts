import { type ScheduledFreeze, scheduledNow } from '../../core/model/freeze.ts'
import type { Freeze } from '../../core/model/record.ts'
import { auditLine } from '../audit.ts'
import { newId, readVersioned, StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

// Sets a freeze, or lifts it if none is given. Keys: freezes, audit. Arguments: id, freeze, audit. Result: none.
const CHANGE = script<false>(`
if a.freeze then call('HSET', key.freezes, a.id, a.freeze) elseif call('HDEL', key.freezes, a.id) == 0 then return false end
call('RPUSH', key.audit, a.audit)
`)

/** The freezes that were set by command. */
export class Freezes extends StorePart {
  /** All that hold now, the config's included. */
  async current(schedule: ScheduledFreeze[]): Promise<Freeze[]> {
    const stored = (await this.db.redis.hvals(KEYS.freezes)).map((json) => readVersioned<Freeze>(json, KEYS.freezes))
    const over = stored.filter(({ until }) => until !== null && Date.parse(until) <= Date.now())
    if (over.length > 0) await this.db.redis.hdel(KEYS.freezes, ...over.map(({ id }) => id))
    return [...stored.filter((freeze) => !over.includes(freeze)), ...scheduledNow(schedule)]
  }

  async add(details: Omit<Freeze, 'id'>, channel: string): Promise<Freeze> {
    const freeze = { id: newId('frz'), ...details }
    await this.change('freeze.set', freeze, freeze.by, channel)
    return freeze
  }

  async lift(freeze: Freeze, by: string, channel: string): Promise<void> {
    await this.change('freeze.lifted', freeze, by, channel)
  }

  private async change(
    event: 'freeze.set' | 'freeze.lifted',
    freeze: Freeze,
    by: string,
    channel: string,
  ): Promise<void> {
    const [stack, target] = [freeze.stacks, freeze.targets].map(([name]) => (name === '*' ? undefined : name))
    const audit = auditLine({ event, by, channel, stack, target, detail: freeze.reason })
    await this.db.run(CHANGE, { id: freeze.id, freeze: event === 'freeze.set' && versioned(freeze), audit })
  }
}
