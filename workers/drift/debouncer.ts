const QUIET_MS = 200
const LONGEST_MS = 2000
/** Names that fall due within this time are emitted together. */
const TICK_MS = 10

/** Emits a name once it has been left alone for a moment, or has been touched for too long to wait for that. */
export class Debouncer {
  private readonly waiting = new Map<string, { first: number; last: number }>()
  private readonly emit: (names: string[]) => void
  private timer: NodeJS.Timeout | undefined
  private isClosed = false

  constructor(emit: (names: string[]) => void) {
    this.emit = emit
  }

  /** Silence says nothing for the next `deafMs`, since nobody is listening then. */
  touch(name: string, deafMs = 0): void {
    if (this.isClosed) return
    const now = performance.now()
    const { first = now, last = now } = this.waiting.get(name) ?? {}
    this.waiting.set(name, { first, last: Math.max(last, now + deafMs) })
    this.timer ??= setTimeout(() => this.tick(), QUIET_MS + 1)
  }

  close(): void {
    this.isClosed = true
    clearTimeout(this.timer)
  }

  private tick(): void {
    const now = performance.now()
    const due = [...this.waiting].flatMap(([name, { first, last }]) =>
      now - last >= QUIET_MS || now - first >= LONGEST_MS ? name : [],
    )
    for (const name of due) this.waiting.delete(name)
    this.timer = this.waiting.size > 0 ? setTimeout(() => this.tick(), TICK_MS) : undefined
    if (due.length > 0) this.emit(due)
  }
}
