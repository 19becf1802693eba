import { hostname } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { fingerprintOf } from '../core/config/fingerprint.ts'
import { Keyring } from '../core/crypto/keyring.ts'
import type { Log } from '../core/telemetry/log.ts'
import { unique } from '../core/util/json.ts'
import { repeat } from '../core/util/repeat.ts'
import { Processes } from '../store/admin/processes.ts'
import { connectImpatiently } from '../store/redis/connection.ts'
import { Database, newId } from '../store/redis/database.ts'
import type { LoadedConfig } from './settings.ts'
import { describeError } from './terminal.ts'

interface Reloadable {
  role: 'API' | 'worker' | 'dev'
  redisUrl: string | undefined
  /** What the process has started with. */
  loaded: LoadedConfig
  load(): LoadedConfig
  /** If it throws, it must have changed nothing. */
  apply(next: LoadedConfig): void | Promise<void>
  log: Log
}

const ANNOUNCE_MS = 5000
/** A Redis that hangs must not hold up the exit. */
const LEAVE_MS = 500
const READ_ONCE = /^(STACKHAND_KEY|STACKHAND_REDIS_URL|OTEL_.*)$/

/** Reloads a process's config, once at a time. A call that comes while the process is starting waits until it has. */
export class Reloader {
  private readonly started = Promise.withResolvers<void>()
  private queue = this.started.promise
  private isWanted = false
  private reload: (() => Promise<void>) | undefined
  private leave: (() => Promise<void>) | undefined

  readonly request = (): void => {
    if (this.isWanted) return
    this.isWanted = true
    this.queue = this.queue.then(() => {
      this.isWanted = false
      return this.reload?.()
    })
  }

  /** From now on it reloads, and keeps Redis told of the config that is in use, for `doctor`. */
  start({ role, redisUrl, loaded, load, apply, log }: Reloadable): void {
    const redis = connectImpatiently(redisUrl)
    const processes = new Processes(new Database(redis, new Keyring(loaded.env.STACKHAND_KEY)))
    const [id, name] = [newId('prc'), `${role} ${hostname()}:${process.pid}`]
    let fingerprint = fingerprintOf(loaded.written, loaded.config)
    // Others report an outage of Redis, and the next round makes up for this one.
    const announce = (): Promise<void> => processes.announce(id, name, fingerprint, 3 * ANNOUNCE_MS).catch(() => {})
    const announcing = repeat('announcing the config', ANNOUNCE_MS, log, announce)
    this.leave = async () => {
      announcing.close()
      if (redis.status === 'ready')
        await Promise.race([processes.leave(id).catch(() => {}), sleep(LEAVE_MS, undefined, { ref: false })])
      redis.disconnect()
    }
    this.reload = async () => {
      try {
        const next = load()
        refuseIfRestartNeeded(loaded, next)
        await apply(next)
        const [before, after] = [fingerprint, fingerprintOf(next.written, next.config)]
        fingerprint = after
        await announce()
        const changed = Object.keys({ ...before, ...after }).filter((part) => before[part] !== after[part])
        log('info', 'config reloaded', { changed })
      } catch (error) {
        log('error', `config not reloaded, so the old one stays: ${describeError(error).join('; ')}`)
      }
    }
    this.started.resolve()
  }

  /** Waits for a reload that is under way, and allows no other. */
  async close(): Promise<void> {
    this.reload = undefined
    this.started.resolve()
    await this.queue
    await this.leave?.()
  }
}

export function reloaderOnHangUp(): Reloader {
  const reloader = new Reloader()
  process.on('SIGHUP', reloader.request)
  return reloader
}

function refuseIfRestartNeeded(first: LoadedConfig, next: LoadedConfig): void {
  const variables = unique([...Object.keys(first.env), ...Object.keys(next.env)])
  const changed = variables.filter((name) => READ_ONCE.test(name) && first.env[name] !== next.env[name])
  if (first.config.state.backend !== next.config.state.backend) changed.push('state.backend')
  if (changed.length > 0) throw new Error(`a change of ${changed.join(' and ')} needs a restart`)
}
