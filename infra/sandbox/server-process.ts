import { spawn } from 'node:child_process'
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { OFFLINE_ENV } from '../toolchain/offline.js'

export interface Stoppable {
  stop(): Promise<void>
}

interface Launch<Details> {
  command: string[]
  /** For a server that is slow to stop, and has nothing to save. */
  kill?: boolean
  /** Called until it gives the server's details; throwing or giving nothing means "not yet". */
  ready(log: () => string): Promise<Details | undefined>
}

const START_TIMEOUT_MS = 90_000
const STOP_TIMEOUT_MS = 30_000

/** Under a light load, a server in Go spends much of its time waking threads and collecting a small heap. */
const LIGHT_LOAD = { GOMAXPROCS: '1', GOGC: '400' }

// The server is stopped when our end of its stdin closes, so it goes even if we are killed outright.
const STOP_WITH_PARENT = 'exec 3<&0; "$@" & server=$!; (read _ <&3; kill -$0 $server) & wait $server'

/** Starts a server and waits until it is ready. `prepare` runs again, to pick new ports, if one was taken. */
export async function startServer<Details>(
  name: string,
  folder: string,
  prepare: () => Promise<Launch<Details>>,
): Promise<Details & Stoppable> {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const logFile = join(folder, 'server.log')
  const log = (): string => readFileSync(logFile, 'utf8')
  for (let attempt = 1; ; attempt++) {
    const launch = await prepare()
    const server = spawnServer(launch, folder, logFile)
    const deadline = Date.now() + START_TIMEOUT_MS
    while (server.isRunning() && Date.now() < deadline) {
      const details = await launch.ready(log).catch(() => undefined)
      if (details) return { ...details, stop: server.stop }
      await sleep(25)
    }
    await server.stop()
    if (attempt === 3 || !/address already in use/i.test(log())) {
      throw new Error(`${name} did not start. Its log ends:\n${log().slice(-2000)}`)
    }
  }
}

function spawnServer(
  { command, kill }: Launch<unknown>,
  cwd: string,
  logFile: string,
): Stoppable & { isRunning(): boolean } {
  const output = openSync(logFile, 'w')
  // A process group of its own keeps Ctrl-C away, so that servers stop after those who use them.
  const child = spawn('/bin/sh', ['-c', STOP_WITH_PARENT, kill ? 'KILL' : 'TERM', ...command], {
    cwd,
    detached: true,
    env: { PATH: process.env.PATH, HOME: cwd, ...OFFLINE_ENV, ...LIGHT_LOAD },
    stdio: ['pipe', output, output],
  })
  closeSync(output)
  const exited = new Promise((resolve) => child.once('exit', resolve))
  return {
    isRunning: () => child.exitCode === null && child.signalCode === null,
    async stop() {
      child.stdin?.destroy()
      const force = setTimeout(() => child.pid && process.kill(-child.pid, 'SIGKILL'), STOP_TIMEOUT_MS)
      await exited
      clearTimeout(force)
    },
  }
}

/** One call to a starting server's JSON API. */
export async function callJson<Reply>(url: string, init: RequestInit = {}): Promise<Reply> {
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(15_000) })
  const body = await response.text()
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${body}`)
  return JSON.parse(body || 'null') as Reply
}
