import type { EngineJob, EngineResult, Host } from './protocol.ts'
import { Runner } from './runner.ts'

const IDLE_MS = 60_000

/** Keeps one runner warm, starts more as runs overlap, and lets those go again when it is quiet. */
export class RunnerPool {
  private readonly pulumi: string
  private readonly all = new Set<Runner>()
  private readonly idle: Runner[] = []
  private readonly trimming: NodeJS.Timeout
  private closed = false

  constructor(pulumi: string) {
    this.pulumi = pulumi
    this.trimming = setInterval(() => {
      for (const runner of this.idle.splice(0, this.idle.length - 1)) void runner.stop()
    }, IDLE_MS).unref()
  }

  async run(job: EngineJob, host: Host): Promise<EngineResult> {
    let runner = this.idle.pop()
    while (runner && !runner.isReusable()) runner = this.idle.pop()
    runner ??= this.start()
    this.trimming.refresh()
    try {
      return await runner.run(job, host)
    } finally {
      if (runner.isReusable()) this.idle.push(runner)
      else await runner.stop()
      if (this.idle.length === 0 && !this.closed) this.idle.push(this.start())
    }
  }

  async close(): Promise<void> {
    this.closed = true
    clearInterval(this.trimming)
    await Promise.all([...this.all].map((runner) => runner.stop()))
  }

  private start(): Runner {
    const runner = new Runner(this.pulumi)
    this.all.add(runner)
    void runner.exited.then(() => this.all.delete(runner))
    return runner
  }
}
