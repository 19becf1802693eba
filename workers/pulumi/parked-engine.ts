// Most of a change would be the engine starting, so one is started ahead and held until there is work. This rests on the
// order in which the pinned version starts up: it asks for the key, waits without a time limit, and only then reads the state.
import { type Engine, runInlineStack, seedState } from './inline-stack.ts'
import type { EngineJob, EngineResult, Host, Registration } from './protocol.ts'

/** No engine can open this, so one that read the state too early would fail, and never work on a wrong one. */
const NO_STATE = ''

/** An engine that has no state, program or key until `run` gives them. */
export class ParkedEngine {
  private readonly engine: Engine
  private readonly job = Promise.withResolvers<EngineJob>()
  private readonly askedForKey = Promise.withResolvers<void>()
  private readonly ended: Promise<EngineResult>
  private hasBegun = false

  constructor(engine: Engine, host: Host) {
    this.engine = engine
    this.ended = runInlineStack(engine, NO_STATE, () => this.begin(), host)
  }

  async key(): Promise<string> {
    this.askedForKey.resolve()
    return (await this.job.promise).key
  }

  /**
   * Gives nothing if the engine has ended without starting the program, and so has done nothing. It may have been parked
   * for weeks, and been killed or had its folder cleaned away meanwhile.
   */
  async run(job: EngineJob): Promise<EngineResult | undefined> {
    await Promise.race([this.ended, this.askedForKey.promise])
    seedState(this.engine, job.checkpoint)
    this.job.resolve(job)
    const result = await this.ended
    return this.hasBegun ? result : undefined
  }

  private async begin(): Promise<Registration[]> {
    this.hasBegun = true
    return (await this.job.promise).registrations
  }
}
