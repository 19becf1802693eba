import { StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

const KEPT_MS = 86_400_000

/** What is slow to work out when a worker starts, kept for the next one. Any of it may be lost. */
export class Cache extends StorePart {
  /** Under another STACKHAND_KEY, the same subject has another place. */
  async get(subject: string): Promise<string | undefined> {
    const place = this.placeOf(subject)
    const sealed = await this.db.redis.get(place)
    return sealed ? this.db.open<{ text: string }>(sealed, place).text : undefined
  }

  async set(subject: string, text: string, keptMs = KEPT_MS): Promise<void> {
    const place = this.placeOf(subject)
    await this.db.redis.set(place, this.db.seal({ text }, place), 'PX', keptMs).catch(() => {})
  }

  private placeOf(subject: string): string {
    return KEYS.cache(this.db.keyring.digest(subject))
  }
}
