import { unwatchFile, watchFile } from 'node:fs'

const POLL_MS = 250

/** It polls, which also notices a file that an editor replaces, a link that is moved, and a file that is yet to come. */
export function watchFiles(onChange: () => void): { add(path: string): void; close(): void } {
  const paths = new Set<string>()
  const listener = (now: { ctimeMs: number }, before: { ctimeMs: number }): void => {
    if (now.ctimeMs !== before.ctimeMs) onChange()
  }
  return {
    add(path) {
      if (!paths.has(path)) watchFile(path, { interval: POLL_MS, persistent: false }, listener)
      paths.add(path)
    },
    close() {
      for (const path of paths) unwatchFile(path, listener)
    },
  }
}
