// A runner: the child process in which inline programs run, one at a time, because each takes over process-wide state.
// It has no credentials. Every decision and every write is its worker's, so a runner that outlives it can do no harm.
import { execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { flushCompileCache } from 'node:module'
import { join } from 'node:path'
import automation from '@pulumi/pulumi/automation/index.js'
import { SemVer } from 'semver'
import { runInlineStack } from './inline-stack.ts'
import { serveKey } from './key-server.ts'
import { ParkedEngine } from './parked-engine.ts'
import {
  type EngineJob,
  type EngineResult,
  type FromRunner,
  type Host,
  type HostCall,
  inBatches,
  type Registration,
  type ResourceCall,
  type ToRunner,
} from './protocol.ts'
import { serveProvider } from './provider-server.ts'

const folder = process.cwd()
const waiting = new Map<number, PromiseWithResolvers<unknown>>()
const knownInputs = new Map<string, ReturnType<Host['inputs']>>()
let lastId = 0
let key: string | undefined
let parked: ParkedEngine | undefined

process.on('disconnect', () => {
  try {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  } finally {
    // The engine is in this process group too.
    process.kill(-process.pid, 'SIGKILL')
  }
})

function send(message: FromRunner): void {
  if (process.connected) process.send?.(message)
}

const sendCall = inBatches<HostCall>((calls) => send({ type: 'calls', calls }))

function forward<Method extends keyof Host>(method: Method): Host[Method] {
  const ask = ({ urn }: ResourceCall): Promise<unknown> => {
    const answer = Promise.withResolvers()
    waiting.set(++lastId, answer)
    sendCall({ id: lastId, method, urn })
    return answer.promise
  }
  return ask as Host[Method]
}

/** The program and then the engine ask for a resource's inputs, and the answer is the same. */
function inputs({ urn }: ResourceCall): ReturnType<Host['inputs']> {
  const answer = knownInputs.get(urn) ?? forward('inputs')({ urn })
  knownInputs.set(urn, answer)
  return answer
}

const host: Host = {
  inputs,
  diff: forward('diff'),
  create: forward('create'),
  update: forward('update'),
  delete: forward('delete'),
}

const [pulumi = '', knownVersion, ...packages] = process.argv.slice(2)
const version = new SemVer(knownVersion || execFileSync(pulumi, ['version'], { encoding: 'utf8' }))
// `PulumiCommand.get` starts an engine each time to learn its version, and finds it only under the name `pulumi`.
const command: automation.PulumiCommand = Reflect.construct(automation.PulumiCommand, [pulumi, version])

const [provider, keyEnv] = await Promise.all([
  serveProvider({ ...host, check: inputs }, (request) => ({ urn: request.getUrn() })),
  serveKey(() => parked?.key() ?? key),
])
const providers = packages.map((name) => `${name}:${provider.port}`).join(',')
// An engine works for a moment, and would spend a fifth of that collecting garbage. The soft limit is for a long run.
const env = { ...keyEnv, GOGC: '400', GOMEMLIMIT: '150MiB', PULUMI_DEBUG_PROVIDERS: providers }
const engine = { command, workDir: join(folder, 'run'), env }

async function run(job: EngineJob): Promise<EngineResult> {
  key = job.key
  const begin = async (): Promise<Registration[]> => job.registrations
  const result = (await parked?.run(job)) ?? (await runInlineStack(engine, job.checkpoint, begin, host))
  key = undefined
  parked = undefined
  knownInputs.clear()
  return result
}

process.on('message', async (message: ToRunner) => {
  if (message.type === 'park') {
    parked ??= new ParkedEngine(engine, host)
  } else if (message.type === 'run') {
    send({ type: 'done', ...(await run(message)), rss: process.memoryUsage.rss() })
  } else {
    for (const { id, failed, result } of message.replies) {
      const answer = waiting.get(id)
      waiting.delete(id)
      if (failed) answer?.reject(new Error('the worker has the reason'))
      else answer?.resolve(result)
    }
  }
})
send({ type: 'ready', version: version.format() })
// Node would write it at exit, and a runner is always killed.
flushCompileCache()
