// Most of a change would be the engine starting, so one is started ahead and held until there is work. This rests on the
// order in which the pinned version starts up: it asks for the key, waits without a time limit, and only then reads the state.
import { writeFileSync } from 'node:fs'
import { type Engine, runInlineStack, stateFileOf } from './inline-stack.ts'
import type { EngineJob, EngineResult, Host } from './protocol.ts'

/** No engine can open this, so one that read the state too early would fail, and never work on a wrong one. */
const NO_STATE = ''

/** An engine that has no state, program or key until `run` gives them. */
export class ParkedEngine {
  private readonly engine: Engine
  private readonly job = Promise.withResolvers<EngineJob>()
  private readonly askedForKey = Promise.withResolvers<true>()
  private readonly ended: Promise<EngineResult>

  constructor(engine: Engine, host: Host) {
    this.engine = engine
    this.ended = runInlineStack(engine, NO_STATE, this.job.promise, host)
  }

  async key(): Promise<string> {
    this.askedForKey.resolve(true)
    return (await this.job.promise).key
  }

  /** Gives nothing if the engine has died while it was parked. */
  async run(job: EngineJob): Promise<EngineResult | undefined> {
    const isWaiting = await Promise.race([this.ended.then(() => false), this.askedForKey.promise])
    if (isWaiting) writeFileSync(stateFileOf(this.engine), job.checkpoint)
    this.job.resolve(job)
    return isWaiting ? this.ended : undefined
  }
}
