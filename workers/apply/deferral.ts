import type { Step } from '../plan/step.ts'
import type { Wait } from './wait.ts'

/**
 * Decides which steps are left for a later pass, since something before them is not ready. The engine cannot pause, so
 * it is told that these are done, and its account of them is ignored.
 */
export class Deferral {
  /** The steps that wait, or are left for later. */
  readonly held = new Set<Step>()
  private readonly waits: Wait[]
  private readonly byKey = new Map<string, Step>()
  private readonly goingFirst = new Set<Step>()

  /** `waits` grows while the engine runs. */
  constructor(steps: Step[], waits: Wait[]) {
    this.waits = waits
    for (const step of steps) {
      if (step.desired) this.byKey.set(step.desired.node.key, step)
      if (waits.some(({ name }) => name === step.name)) this.held.add(step)
    }
  }

  /** For a step whose dependencies the engine has been through. */
  defersWrite(step: Step): boolean {
    const before = new Set(this.held.size > 0 ? [step] : [])
    for (const one of before) {
      if (this.held.has(one)) return Boolean(this.held.add(step))
      const needs = one.desired?.node.after.flatMap((key) => this.byKey.get(key) ?? []) ?? []
      for (const other of [...needs, ...one.relinks]) before.add(other)
    }
    return false
  }

  /** Notes that the engine will delete this ahead of a replacement, and so before what is new is ready. */
  goesFirst(step: Step): void {
    this.goingFirst.add(step)
  }

  /** Whether a delete is one of those that end a change. `isReplaced` if its successor has been written. */
  isLast(step: Step, isReplaced: boolean): boolean {
    return step.op === 'delete' ? !this.goingFirst.has(step) : isReplaced || this.held.has(step)
  }

  /** A delete ahead of a replacement may have to follow one that is waited for. */
  defersEarlyDelete(step: Step): boolean {
    return this.waits.some(({ removal }) => removal) && Boolean(this.held.add(step))
  }

  /** What is old goes only once all that is new is ready. */
  defersDelete(step: Step): boolean {
    return this.waits.length > 0 && Boolean(this.held.add(step))
  }
}
