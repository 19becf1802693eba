import { type Phase, phaseSamples, type Samples } from '../core/telemetry/metrics.ts'
import { inSpan } from '../core/telemetry/trace.ts'

/** Where an attempt's time goes, for its trace, the metrics and its last log line. */
export class Stopwatch {
  readonly ms: Partial<Record<Phase, number>> = {}

  async time<Result>(phase: Phase, task: () => Promise<Result>): Promise<Result> {
    const start = performance.now()
    try {
      return await inSpan(phase, {}, task)
    } finally {
      this.add(phase, performance.now() - start)
    }
  }

  add(phase: Phase, ms: number): void {
    this.ms[phase] = (this.ms[phase] ?? 0) + Math.round(ms)
  }

  samples(target: string): Samples {
    const phases = Object.entries(this.ms) as [Phase, number][]
    return Object.assign({}, ...phases.map(([phase, ms]) => phaseSamples(target, phase, ms / 1000)))
  }
}
