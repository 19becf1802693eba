import { isIP } from 'node:net'
import { type Command, Redis, type RedisOptions } from 'ioredis'
import { messageOf, StackhandError } from '../../core/util/errors.ts'

const SENTINEL_URL = /^redis(s?)\+sentinel:\/\/(?:([^/]*)@)?([^/@]+)\/([^/?]+)(?:\/(\d+))?(?:\?(.*))?$/
const SENTINEL_PORT = 26379
const MOST_BATCHED = 8
const TICK_MS = 100
const TICKS_TO_ANSWER = 15

type Options = Omit<RedisOptions, 'replyMapping'>

const pause = (tries: number): number => Math.min(tries * 100, 1000)

const USUAL: Options = {
  maxRetriesPerRequest: 2,
  connectTimeout: 5000,
  // A server that vanishes closes no connection. This is longer than any of BullMQ's blocking reads.
  socketTimeout: 20_000,
  retryStrategy: pause,
  sentinelRetryStrategy: pause,
  // The primary has become a replica: find the new one, and send the command there.
  reconnectOnError: (error) => (/\bREADONLY\b/.test(error.message) ? 2 : false),
}

/** A client that waits for as long as its options say. Each command reports its own failure. */
export function connect(url: string | undefined, options: Options = {}): Redis {
  return open(BatchingRedis, url, options)
}

/** A client for the functions, whose callers are better served by a quick 503 than by a long wait. */
export function connectImpatiently(url: string | undefined, options: Options = {}): Redis {
  return open(ImpatientRedis, url, options)
}

/**
 * A write to a socket costs more than most commands, so those of one turn of the event loop share one. A long turn
 * sends some ahead, or Redis and this process would only ever work in turns.
 */
class BatchingRedis extends Redis {
  private batched = 0

  override sendCommand(...[command, stream]: Parameters<Redis['sendCommand']>): unknown {
    const socket = this.stream
    if (this.status === 'ready' && !socket.writableCorked) {
      socket.cork()
      this.batched = 0
      setImmediate(() => socket.uncork())
    } else if (socket?.writableCorked && ++this.batched % MOST_BATCHED === 0) {
      socket.uncork()
      socket.cork()
    }
    return super.sendCommand(command, stream)
  }
}

/** Counts ticks, because a plain timeout would blame Redis for the time that this process spent on a large body. */
class ImpatientRedis extends BatchingRedis {
  /**
   * Each with the tick at which it is given up. One timer serves them all, and runs only while there are any. This is no
   * Map, whose outgrown tables would keep every answered command, and its caller's data, alive until a full collection.
   */
  private sent: { unanswered: Command | undefined; last: number }[] = []
  private ticks = 0

  override sendCommand(...[command, stream]: Parameters<Redis['sendCommand']>): unknown {
    const entry = { unanswered: command as Command | undefined, last: this.ticks + TICKS_TO_ANSWER }
    if (this.sent.push(entry) === 1) setTimeout(() => this.tick(), TICK_MS)
    const forget = (): void => {
      entry.unanswered = undefined
    }
    command.promise.then(forget, forget)
    return super.sendCommand(command, stream)
  }

  private tick(): void {
    this.ticks++
    for (const { unanswered, last } of this.sent)
      if (last <= this.ticks) unanswered?.reject(new Error('Command timed out'))
    this.sent = this.sent.filter(({ unanswered, last }) => unanswered && last > this.ticks)
    if (this.sent.length > 0) setTimeout(() => this.tick(), TICK_MS)
  }
}

function open(Client: typeof Redis, url: string | undefined, options: Options): Redis {
  const sentinel = sentinelOptions(url ?? '')
  if (!url || !(sentinel || /^rediss?:$/.test(URL.parse(url)?.protocol ?? ''))) {
    const forms = 'redis://:password@host:6379, or redis+sentinel://:password@host1:26379,host2:26379/name'
    throw new StackhandError('invalid_config', `STACKHAND_REDIS_URL ${url ? `must look like ${forms}` : 'is not set'}`)
  }
  const redis = sentinel
    ? new Client({ ...USUAL, ...sentinel, ...options })
    : new Client(url, { ...USUAL, ...serverName(new URL(url)), ...options })
  return redis.on('error', () => {})
}

/** ioredis sends no server name, and a hosted Redis often shares its address with others. */
function serverName({ protocol, hostname }: URL): Options {
  const isAddress = isIP(hostname.replace(/^\[|\]$/g, '')) !== 0
  return protocol === 'rediss:' && !isAddress ? { tls: { servername: hostname } } : {}
}

function sentinelOptions(url: string): Options | undefined {
  const [, secure, login = '', hosts, name, db = '0', query] = SENTINEL_URL.exec(url) ?? []
  const addresses = hosts?.split(',').map((host) => URL.parse(`redis://${login}@${host}`))
  if (!addresses?.every((address) => address !== null)) return undefined
  const given = new URLSearchParams(query)
  return {
    name,
    db: Number(db),
    sentinels: addresses.map(({ hostname, port }) => ({
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port || SENTINEL_PORT),
    })),
    username: decodeURIComponent(addresses[0]?.username ?? ''),
    password: decodeURIComponent(addresses[0]?.password ?? ''),
    sentinelUsername: given.get('sentinelUsername') ?? undefined,
    sentinelPassword: given.get('sentinelPassword') ?? undefined,
    sentinelCommandTimeout: 1000,
    failoverDetector: true,
    ...(secure && { tls: {}, sentinelTLS: {}, enableTLSForSentinelMode: true }),
  }
}

/** Where a URL leads, without its passwords. */
export function redisHosts(url: string): string {
  return SENTINEL_URL.exec(url)?.[3] ?? new URL(url).host
}

/** Whether Redis is down, full or changing its primary. ioredis has no codes for these. */
export function isOutage(error: unknown): boolean {
  const passing = /\b(OOM|READONLY|LOADING|MISCONF|MASTERDOWN|NOREPLICAS|BUSY)\b/
  const unanswered = /^(Connection is closed|Command timed out|Command aborted|All sentinels are unreachable)/
  const { name } = error as Error
  if (name === 'ReplyError') return passing.test(messageOf(error))
  return name === 'MaxRetriesPerRequestError' || unanswered.test(messageOf(error))
}
