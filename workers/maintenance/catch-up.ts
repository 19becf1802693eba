import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { isOutage } from '../../store/redis/connection.ts'
import { isAhead, isKnownToRedis, readBackendStatus } from '../state/backend-status.ts'
import { type Storage, serialsAhead } from '../state/published.ts'
import { type Copies, type Reporter, restoreAndReport } from './restore-stack.ts'

/** `changing` is a stack that a run is changing as usual; `blocked` is one that Redis lacks and whose lease is taken. */
type ScanResult = 'current' | 'restored' | 'changing' | 'blocked' | 'unreadable'

interface Comparison extends Copies {
  lacksClaims: boolean
  /** Whether there is anything to restore. */
  lacksSome: boolean
}

const BATCH_SIZE = 16
/** A stack can take a claim only after its former holder has let go, and a run may be caught between two steps. */
const MAX_PASSES = 3

/** Finds the stacks of which the state backend knows more than Redis, and restores them from there. */
export class CatchUp {
  /** How often the connection to Redis has broken. Whatever answers after that may be an older copy. */
  disconnections = 0
  private readonly context: Storage & Reporter
  private readonly warned = new Set<string>()
  private running: Promise<unknown> = Promise.resolve()
  private next: Promise<string[]> | undefined

  constructor(context: Storage & Reporter) {
    this.context = context
    context.store.db.redis.on('close', () => this.disconnections++)
  }

  /** Fails unless Redis has the claims of all other stacks, so that a run of this one cannot take their objects. */
  async before(stack: string): Promise<void> {
    const blocked = (await this.run()).filter((name) => name !== stack)
    if (blocked.length === 0) return
    throw new StackhandError('unavailable', 'Redis is older than the state, and some stacks have yet to be taken back')
  }

  /** Gives the stacks that have to wait for their lease. Callers share a scan, but none that began before their call. */
  run(): Promise<string[]> {
    this.next ??= this.running.then(() => {
      this.next = undefined
      const scan = this.scan()
      this.running = scan.catch(() => {})
      return scan
    })
    return this.next
  }

  private async scan(): Promise<string[]> {
    const { publications } = this.context.store
    for (let pass = 1; ; pass++) {
      const { disconnections } = this
      const marks = await publications.uncompared(await this.context.backend.versions())
      const results: ScanResult[] = []
      for (let at = 0; at < marks.length; at += BATCH_SIZE)
        results.push(...(await Promise.all(marks.slice(at, at + BATCH_SIZE).map(([name]) => this.scanStack(name)))))

      const blocked = marks.flatMap(([name], at) => (results[at] === 'blocked' ? name : []))
      const isStable = blocked.length === 0 && !results.includes('restored') && disconnections === this.disconnections
      if (!isStable && pass < MAX_PASSES) continue
      if (isStable) await publications.noteCompared(marks.filter((_, at) => results[at] === 'current'))
      return blocked
    }
  }

  private async scanStack(name: string): Promise<ScanResult> {
    const { store } = this.context
    try {
      const first = await this.compare(name)
      if (!first.lacksSome) return 'current'
      const done = await store.leases.ifFree(name, async (lease) => {
        const now = await this.compare(name)
        if (now.lacksSome) await restoreAndReport(this.context, lease, now)
      })
      if (done) return 'restored'
      // A run takes its claims before it publishes them, so without them the lease is only that of an older copy.
      return !first.lacksClaims && (await isKnownToRedis(first.inBackend, store)) ? 'changing' : 'blocked'
    } catch (thrown) {
      const { code, message } = asStackhandError(thrown)
      if (isOutage(thrown) || code === 'unavailable' || code === 'lease_lost') throw thrown
      // One state that cannot be read holds up no other stack.
      this.warnOnce(name, `its state cannot be compared with Redis: ${message}`)
      return 'unreadable'
    }
  }

  /** The state is read first, so that a run which publishes meanwhile does not make Redis look older. */
  private async compare(name: string): Promise<Comparison> {
    const { store } = this.context
    const inBackend = await readBackendStatus(name, this.context, store)
    const sidecar = inBackend.state?.sidecar
    const lacksClaims = await store.claims.isAnyFree(sidecar?.claims ?? [])
    const record = await store.stacks.get(name)
    const isSame = sidecar !== undefined && sidecar.stack.id === record?.id && serialsAhead(sidecar, record) === 0
    return { inBackend, record, lacksClaims, lacksSome: isSame ? lacksClaims : await isAhead(inBackend, record, store) }
  }

  private warnOnce(stack: string, message: string): void {
    if (!this.warned.has(stack + message)) this.context.log('warn', message, { stack })
    this.warned.add(stack + message)
  }
}
