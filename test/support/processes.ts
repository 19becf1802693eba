import { execFileSync } from 'node:child_process'

/** Every process that is not a zombie. */
function processes() {
  const lines = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' }).trim().split('\n')
  return lines
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([pid, parent, state]) => (state.startsWith('Z') ? [] : { pid: Number(pid), parent: Number(parent) }))
}

const childrenOf = (pid, all = processes()) => all.flatMap((one) => (one.parent === pid ? one.pid : []))

/** A worker's runners, and their engines. */
export function familyOf(pid) {
  const all = processes()
  const runners = childrenOf(pid, all)
  return { runners, engines: runners.flatMap((runner) => childrenOf(runner, all)) }
}

export const stillAlive = (pids) => processes().flatMap(({ pid }) => (pids.includes(pid) ? pid : []))
