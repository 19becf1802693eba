import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { sharedRun } from '../../core/util/shared-run.ts'
import { isOutage } from '../../store/redis/connection.ts'
import type { Mark } from '../../store/stacks/publications.ts'
import { isAhead, isKnownToRedis, readBackendStatus } from '../state/backend-status.ts'
import { type Storage, serialsAhead } from '../state/published.ts'
import { Baseline } from './baseline.ts'
import { type Copies, type Reporter, restoreAndReport } from './restore-stack.ts'

/** `changing` is a stack that a run is changing as usual; `blocked` is one that Redis lacks and whose lease is taken. */
type ScanResult = 'current' | 'restored' | 'changing' | 'blocked' | 'unreadable'

/** How much of the other stacks a run rests on. A loss of claims shows without a look at each stack; that of one record does not. */
export type Extent = 'claims' | 'records'

interface Findings {
  /** Nothing was lacking, and the connection has held. */
  isStable: boolean
  blocked: string[]
  unsettled: string[]
}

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
  private baseline: Baseline | undefined
  private readonly hasRecent = sharedRun(() => this.scanRecent())
  /** Scans all stacks, and gives those that have to wait for their lease. */
  readonly run = sharedRun(() => this.scan())

  constructor(context: Storage & Reporter) {
    this.context = context
    context.store.db.redis.on('close', () => this.disconnections++)
  }

  /** Fails unless Redis has that much of all other stacks, so that a run of this one cannot take their objects. */
  async before(stack: string, extent: Extent): Promise<void> {
    if (extent === 'claims' && (await this.hasRecent())) return
    const blocked = (await this.run()).filter((name) => name !== stack)
    if (blocked.length === 0) return
    throw new StackhandError('unavailable', 'Redis is older than the state, and some stacks have yet to be taken back')
  }

  private async scan(): Promise<string[]> {
    const { backend, store } = this.context
    const { publications } = store
    for (let pass = 1; ; pass++) {
      const [{ disconnections }, beganAt] = [this, performance.now()]
      // The notices come first, so that a Redis with the token has the claims that were taken before each of them.
      const notices = await backend.notices()
      const first = await publications.noteScan()
      const versions = await backend.versions()
      const { isStable, blocked, unsettled } = await this.scanStacks(
        await publications.uncompared(versions),
        disconnections,
      )
      if (!isStable && pass < MAX_PASSES) continue
      // The first token shows that Redis has not gone back while it was compared.
      const token = isStable && first && (await publications.noteScan(first))
      this.baseline = token ? new Baseline({ token, beganAt, disconnections, notices, versions, unsettled }) : undefined
      return blocked
    }
  }

  /** Says whether Redis is no older than the last scan, and has all that was published since. Any doubt is a no. */
  private async scanRecent(): Promise<boolean> {
    const { baseline, disconnections, context } = this
    if (baseline?.disconnections !== disconnections) return false
    const versions = await baseline.changes(context.backend)
    const marks = versions && (await context.store.publications.uncomparedSince(baseline.token, versions))
    return marks !== undefined && (await this.scanStacks(marks, disconnections)).isStable
  }

  private async scanStacks(marks: Mark[], disconnections: number): Promise<Findings> {
    const results: ScanResult[] = []
    for (let at = 0; at < marks.length; at += BATCH_SIZE)
      results.push(...(await Promise.all(marks.slice(at, at + BATCH_SIZE).map(([name]) => this.scanStack(name)))))

    const blocked = marks.flatMap(([name], at) => (results[at] === 'blocked' ? name : []))
    const isStable = blocked.length === 0 && !results.includes('restored') && disconnections === this.disconnections
    if (isStable) await this.context.store.publications.noteCompared(marks.filter((_, at) => results[at] === 'current'))
    else this.baseline = undefined
    return { isStable, blocked, unsettled: marks.flatMap(([name], at) => (results[at] === 'current' ? [] : name)) }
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
