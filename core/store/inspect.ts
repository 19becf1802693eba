import { messageOf, StackhandError } from '../errors.ts'
import type { Keyring } from '../keyring.ts'
import { connect, Database } from './database.ts'

/** Fails if Redis cannot be used at all, and otherwise lists the settings under which it could lose requests. */
export async function inspectRedis(url: string | undefined, keyring: Keyring): Promise<string[]> {
  const redis = connect(url, { lazyConnect: true, retryStrategy: () => null })
  let cause: unknown
  redis.on('error', (error) => {
    cause ??= error
  })
  try {
    await redis.connect()
    await new Database(redis, keyring).verify()
    // Hosted services often hide CONFIG, and some hide these lines as well.
    const info = await redis.info().catch(() => '')
    const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? 'noeviction'
    return [
      ...(policy === 'noeviction'
        ? []
        : [`Redis may evict requests and leases: set maxmemory-policy to noeviction, not ${policy}`]),
      ...(/^aof_enabled:0/m.test(info) ? ['Redis loses recent requests when it restarts: set appendonly to yes'] : []),
    ]
  } catch (error) {
    if (error instanceof StackhandError) throw error
    const reason = messageOf(cause ?? error) || 'no connection'
    throw new StackhandError(
      'unavailable',
      `Redis at ${new URL(url ?? '').host} cannot be used: ${reason}; check STACKHAND_REDIS_URL`,
    )
  } finally {
    redis.disconnect()
  }
}
