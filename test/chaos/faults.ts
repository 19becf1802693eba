import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { globSync, mkdirSync, openSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { COMMAND } from '../../infra/toolchain/build.js'
import { INSTRUMENTED } from '../support/build.ts'
import { familyOf } from '../support/processes.ts'
import { QUICK_START } from '../support/snapshot.ts'

/** A worker process that is started again whenever it ends, as a scheduler would. */
export function superviseWorker(env, logFile) {
  const log = openSync(logFile, 'a')
  const args = [
    ...process.execArgv.filter((flag) => flag === QUICK_START),
    env.NO_RECOVERY ? INSTRUMENTED : COMMAND,
    'worker',
  ]
  let [child, wanted] = [undefined, true]
  const ended = (async () => {
    while (wanted) {
      child = spawn(process.execPath, args, { env, stdio: ['ignore', log, log] })
      await once(child, 'exit')
      await sleep(100)
    }
  })()
  return {
    pid: () => child.pid,
    /** A parked engine has not locked its scratch state yet. */
    isBusy: () => globSync(`*-${child.pid}-*/run/.pulumi/locks`, { cwd: env.TMPDIR }).length > 0,
    signal: (name) => child.kill(name),
    stop(signal) {
      wanted = false
      child.kill('SIGCONT')
      child.kill(signal)
      return ended
    },
  }
}

/** The faults, by name. Each lasts until it resolves, and says whether it found something to hit. */
export function faultsOn(
  { workers, restartRedis, rewindRedis, stateFolder, strays, setTrouble, leaseMs, seen },
  random,
) {
  /** An idle worker is a poor victim, so this waits a little for one whose engine is running. */
  async function busyWorker() {
    const start = random.between(0, workers.length - 1)
    for (let look = 0; look < 30; look++, await sleep(100)) {
      const worker = workers[(start + look) % workers.length]
      const family = familyOf(worker.pid())
      for (const pid of [...family.runners, ...family.engines]) seen.add(pid)
      if (worker.isBusy()) return { worker, ...family }
    }
    return undefined
  }
  const onBusy = (hit) => async () => {
    const delay = random.between(0, 300)
    const victim = await busyWorker()
    if (!victim) return false
    await sleep(delay)
    return (await hit(victim)) !== false
  }
  const killOwn =
    (part) =>
    ({ worker }) => {
      const [pid] = familyOf(worker.pid())[part]
      try {
        return pid !== undefined && process.kill(pid, 'SIGKILL')
      } catch {
        return false
      }
    }
  const trouble = (kinds, share) => async () => {
    const calls = random.between(0, 2 ** 30)
    setTrouble({ kinds, share, calls })
    await sleep(random.between(1000, 3000))
    setTrouble(undefined)
    return true
  }
  async function unmount() {
    const away = `${stateFolder}.away`
    renameSync(stateFolder, away)
    mkdirSync(stateFolder, { recursive: true })
    await sleep(random.between(1000, 3000))
    strays.push(...readdirSync(stateFolder, { recursive: true }).filter((name) => name.endsWith('.json')))
    rmSync(stateFolder, { recursive: true })
    renameSync(away, stateFolder)
  }
  return {
    'worker killed': onBusy(({ worker }) => worker.signal('SIGKILL')),
    'runner killed': onBusy(killOwn('runners')),
    'engine killed': onBusy(killOwn('engines')),
    'worker stopped': onBusy(({ worker }) => worker.signal('SIGTERM')),
    'worker paused': onBusy(async ({ worker }) => {
      worker.signal('SIGSTOP')
      await sleep(random.between(leaseMs, 2 * leaseMs))
      worker.signal('SIGCONT')
    }),
    'Redis killed': () => restartRedis(random.between(0, leaseMs + 1000)).then(() => true),
    'Redis older': rewindRedis,
    'state folder missing': onBusy(unmount),
    'targets answer badly': trouble(['blank', 'no content', 'wrong shape', 'foreign 404', 'hang'], 0.3),
    'targets fail after acting': trouble(['leader lost', 'gateway gave up'], 0.3),
    'targets down': trouble(['busy', 'drop call'], 1),
    'targets flaky': trouble(['busy', 'drop call', 'drop answer', 'drop answer', 'refuse'], 0.3),
  }
}
