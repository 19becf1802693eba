import { type ChildProcess, fork } from 'node:child_process'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { PACKAGE_OF_PLUGINS } from '../../core/model/pulumi.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { pulumiPackageOf } from '../state/checkpoint.ts'
import {
  type EngineJob,
  type EngineResult,
  type FromRunner,
  type Host,
  type HostReply,
  inBatches,
  type ToRunner,
} from './protocol.ts'
import { makeScratch, removeScratch } from './scratch.ts'

/** An engine that asks for nothing for this long, while we are not working for it, is taken to hang. */
const SILENCE_MS = 120_000
// A runner's heap grows with every run.
const MAX_RUNS = 100
const MAX_RSS_BYTES = 400 * 1024 * 1024
/** A runner only passes messages on, so V8's usual room for young objects would hold mostly garbage. */
const SMALL_NURSERY = '--max-semi-space-size=8'
/** For these the engine attaches to the runner. It is told at its start, when its work may not be known yet. */
const PACKAGES = [...unique(BUILT_IN.resources.map(pulumiPackageOf)), PACKAGE_OF_PLUGINS]

/** The worker's end of one runner process. */
export class Runner {
  /** Gives the version of Pulumi. */
  readonly ready: Promise<string>
  readonly exited: Promise<void>
  /** Whether it has started an engine for its next run. */
  isParked = false
  private readonly child: ChildProcess
  private lastWords = ''
  private runs = 0
  private worn = false

  /** With the `version` of Pulumi empty, the runner asks for it. */
  constructor(pulumi: string, version: string) {
    const folder = makeScratch()
    this.child = fork(createRequire(import.meta.url).resolve('#runner'), [pulumi, version, ...PACKAGES], {
      cwd: folder,
      detached: true,
      // No flag of the worker's, such as a debugger's port, but the one that only makes Node start sooner.
      execArgv: [SMALL_NURSERY, ...process.execArgv.filter((flag) => flag.startsWith('--snapshot-blob='))],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      env: {
        PATH: process.env.PATH,
        HOME: process.env.HOME,
        NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
        TMPDIR: folder,
        PULUMI_HOME: join(folder, 'home'),
        PULUMI_EXPERIMENTAL: 'true',
        PULUMI_SKIP_CHECKPOINTS: 'true',
        PULUMI_SKIP_UPDATE_CHECK: 'true',
        PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
        AWS_EC2_METADATA_DISABLED: 'true',
        CHECKPOINT_DISABLE: '1',
      },
    })
    this.child.stderr?.on('data', (chunk) => {
      this.lastWords = (this.lastWords + chunk).slice(-2000)
    })
    this.exited = new Promise<void>((resolve) => this.child.once('exit', resolve).on('error', () => resolve())).then(
      () => {
        this.kill()
        removeScratch(folder)
      },
    )
    this.ready = new Promise((resolve, reject) => {
      this.child.once('message', (message: FromRunner) => resolve(message.type === 'ready' ? message.version : ''))
      const failed = (): Error =>
        new StackhandError('engine_failed', `the Pulumi runner did not start: ${this.lastWords}`)
      void this.exited.then(() => reject(failed()))
    })
  }

  isReusable(): boolean {
    return !this.worn && this.runs < MAX_RUNS && this.child.connected
  }

  park(): void {
    this.isParked = true
    this.send({ type: 'park' })
  }

  /** Never rejects, and returns only when no call to `host` is still running. */
  async run(job: EngineJob, host: Host): Promise<EngineResult> {
    this.runs++
    this.isParked = false
    const done = Promise.withResolvers<EngineResult>()
    const calls = new Set<Promise<unknown>>()
    const watchdog = setInterval(() => calls.size === 0 && this.kill(), SILENCE_MS)
    const reply = inBatches<HostReply>((replies) => this.send({ type: 'replies', replies }))
    const listen = (message: FromRunner): void => {
      if (message.type === 'done') {
        // A failed program can leave promises behind that would fail the next one.
        this.worn = message.error !== undefined || message.rss > MAX_RSS_BYTES
        done.resolve(message)
      } else if (message.type === 'calls') {
        for (const { id, method, urn } of message.calls) {
          const call = host[method]({ urn })
            .then(
              (result) => reply({ id, result }),
              () => reply({ id, failed: true }),
            )
            .finally(() => calls.delete(call) && watchdog.refresh())
          calls.add(call)
        }
      }
    }
    const died = (): void => done.resolve({ error: `the Pulumi runner died or hung. ${this.lastWords}`.trim() })
    this.child.on('message', listen).once('exit', died)
    if (this.child.connected) this.send({ type: 'run', ...job })
    else died()
    const result = await done.promise
    this.child.off('message', listen).off('exit', died)
    await Promise.all(calls)
    clearInterval(watchdog)
    return result
  }

  async stop(): Promise<void> {
    this.kill()
    await this.exited
  }

  private send(message: ToRunner): void {
    this.child.send(message, () => {})
  }

  private kill(): void {
    this.worn = true
    try {
      if (this.child.pid) process.kill(-this.child.pid, 'SIGKILL')
    } catch {
      // The whole group has ended already.
    }
  }
}
