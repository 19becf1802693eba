import { availableParallelism } from 'node:os'
import type { EngineJob, EngineResult, Host } from './protocol.ts'
import { Runner } from './runner.ts'

const IDLE_MS = 60_000
/** With a runner for each core, another only helps if they are waiting for a target, and so none has come free this long. */
const STALL_MS = 1500

/** The operator has chosen an engine, which need not be the version that we test. */
export const isNamed = (): boolean => Boolean(process.env.STACKHAND_PULUMI)

/**
 * Keeps one runner warm with a parked engine, adds more while runs have to wait, and lets those go again when it is quiet.
 * Starting one takes longer than most runs, so they start one at a time, and a run takes whichever is free first.
 */
export class RunnerPool {
  /** Of Pulumi. It is empty until a runner has asked. */
  version: string
  private readonly pulumi: string
  private readonly all = new Set<Runner>()
  private readonly waiting: PromiseWithResolvers<Runner>[] = []
  private readonly trimming: NodeJS.Timeout
  /** The last is the next to be used, and the only one that may have a parked engine. */
  private idle: Runner[] = []
  private parks = false
  private stall: NodeJS.Timeout | undefined
  private starting = false
  private closed = false

  constructor(pulumi: string, version = '') {
    this.version = version
    this.pulumi = pulumi
    this.trimming = setInterval(() => {
      for (const runner of this.idle.splice(0, this.idle.length - 1)) void runner.stop()
    }, IDLE_MS).unref()
  }

  async run(job: EngineJob, host: Host): Promise<EngineResult> {
    const waiter = Promise.withResolvers<Runner>()
    this.waiting.push(waiter)
    this.trimming.refresh()
    this.assignRunners()
    const runner = await waiter.promise
    try {
      return await runner.run(job, host)
    } finally {
      if (!runner.isReusable()) await runner.stop()
      this.takeBack(runner)
    }
  }

  /** For a pool that expects more runs. */
  warmUp(): void {
    this.parks = !isNamed()
    this.assignRunners()
    this.parkNext()
  }

  async close(): Promise<void> {
    this.closed = true
    clearInterval(this.trimming)
    await Promise.all([...this.all].map((runner) => runner.stop()))
  }

  private takeBack(runner: Runner): void {
    if (this.idle.at(-1)?.isParked) this.idle.unshift(runner)
    else this.idle.push(runner)
    this.assignRunners()
    this.parkNext()
  }

  private parkNext(): void {
    const next = this.idle.at(-1)
    if (this.parks && next && !next.isParked) next.park()
  }

  private assignRunners(): void {
    this.idle = this.idle.filter((runner) => runner.isReusable())
    while (this.waiting.length > 0 && this.idle.length > 0) {
      this.waiting.shift()?.resolve(this.idle.pop() as Runner)
      clearTimeout(this.stall)
      this.stall = undefined
    }
    if (this.all.size < (this.waiting.length > 0 ? availableParallelism() : 1)) void this.start()
    else if (this.waiting.length > 0) this.stall ??= setTimeout(() => this.growIfStalled(), STALL_MS).unref()
  }

  private growIfStalled(): void {
    this.stall = undefined
    if (this.waiting.length > 0) void this.start()
  }

  private async start(): Promise<void> {
    if (this.starting || this.closed) return
    this.starting = true
    try {
      const runner = new Runner(this.pulumi, this.version)
      this.all.add(runner)
      void runner.exited.then(() => this.all.delete(runner))
      this.version = await runner.ready
      this.starting = false
      this.takeBack(runner)
    } catch (error) {
      this.starting = false
      for (const waiter of this.waiting.splice(0)) waiter.reject(error)
    }
  }
}
