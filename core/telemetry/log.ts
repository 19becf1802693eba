import { currentTraceId } from './trace.ts'

export type Log = (level: 'info' | 'warn' | 'error', message: string, fields?: Record<string, unknown>) => void

const lineOf = (...[level, message, fields]: Parameters<Log>): string =>
  JSON.stringify({ time: new Date().toISOString(), level, message, trace: currentTraceId(), ...fields })

/** One JSON object per line, on standard error. */
export const jsonLog: Log = (...entry) => console.error(lineOf(...entry))

const GATHER_MS = 20

/** The same on Node, where `info` lines are gathered for a moment and share one write. */
export function batchingJsonLog(): Log {
  const lines: string[] = []
  const flush = (): void => {
    if (lines.length > 0) console.error(lines.splice(0).join('\n'))
  }
  process.on('exit', flush)
  return (level, message, fields) => {
    lines.push(lineOf(level, message, fields))
    if (level !== 'info') flush()
    else if (lines.length === 1) setTimeout(flush, GATHER_MS)
  }
}
