import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, vi } from 'vitest'
import { generateCallbackSecret } from '../../cli/local.ts'
import { loadConfig } from '../../cli/settings.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { startServer } from '../../functions/node.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { COMMAND } from '../../infra/toolchain/build.js'
import { ensureProgram, PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { connect } from '../../store/redis/connection.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { openStore } from '../../store/store.ts'
import { RunnerPool } from '../../workers/pulumi/runner-pool.ts'
import { startWorker } from '../../workers/worker.ts'
import { INSTRUMENTED } from './build.ts'
import { afterFile, scratchFolder } from './clean-up.ts'
import { consul, nomad } from './servers.ts'
import { QUICK_START } from './snapshot.ts'

export { afterFile, scratchFolder }

/** For a target on which only requests make calls. */
export const QUIET = { watch: false, drift: { schedule: '366d' } }

/** One at another address is behind a proxy, whose holds and counts a check would upset, so it is quiet by default. */
export const target = (changes = {}) => ({
  ...((changes.nomad?.address || changes.consul?.address) && QUIET),
  ...changes,
  nomad: { address: nomad.address, secretId: nomad.token, ...changes.nomad },
  consul: { address: consul.address, token: consul.token, ...changes.consul },
})

/** The `stackhand` command as a child process, with no setting but those given. */
export function spawnCli(args, { env = {}, cwd = PACKAGE_ROOT, input = '', program = undefined } = {}) {
  const { PATH, HOME, STACKHAND_TOOLS, NODE_COMPILE_CACHE } = process.env
  const [first, ...rest] = program ? [program] : [process.execPath, QUICK_START, env.HALT ? INSTRUMENTED : COMMAND]
  const child = spawn(first, [...rest, ...args], {
    cwd,
    env: { PATH, HOME, STACKHAND_TOOLS, NODE_COMPILE_CACHE, ...OFFLINE_ENV, ...env },
  })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (chunk) => {
      output[name] += chunk
    })
  }
  child.stdin.on('error', () => {}).end(input)
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal)
    return ended
  }
  afterFile(() => stop('SIGKILL'))
  const says = (text) =>
    vi.waitFor(() => expect(output.stdout + output.stderr).toContain(text), { timeout: 90_000, interval: 100 })
  return { child, output, ended, stop, says }
}

export function apiClient(url, token) {
  async function call(method, path, body?, headers = {}) {
    const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array
    const response = await fetch(url + path, {
      method,
      body: raw ? body : JSON.stringify(body),
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
    })
    const text = await response.text()
    const json =
      response.headers.get('content-type')?.startsWith('application/json;') ||
      response.headers.get('content-type') === 'application/json'
    return { status: response.status, headers: response.headers, text, body: json ? JSON.parse(text) : undefined }
  }
  const WAIT = { prefer: 'wait=170' }
  async function submit(request, headers = {}) {
    const { status, body } = await call('POST', '/v1/requests', request, headers)
    expect({ status, error: status === 202 ? undefined : body.error }).toEqual({ status: 202 })
    return body
  }
  /** Gives the settled record, whatever its status. */
  const run = (request) => submit(request, WAIT)
  async function succeed(request) {
    const record = await run(request)
    expect({ status: record.status, error: record.error }).toEqual({ status: 'succeeded', error: null })
    return record
  }
  return {
    token,
    call,
    submit,
    run,
    succeed,
    get: async (path) => (await call('GET', path)).body,
    record: async (id) => (await call('GET', `/v1/requests/${id}`)).body,
    settled: async (id) => (await call('GET', `/v1/requests/${id}`, undefined, WAIT)).body,
    apply: (stack, resources, rest = {}) => succeed({ stack, resources, ...rest }),
    plan: (stack, resources, rest = {}) => succeed({ stack, resources, action: 'plan', ...rest }),
    check: (stack) => succeed({ stack, action: 'check' }),
    destroy: (stack) => succeed({ stack, action: 'destroy' }),
    /** Gives the status and the error of a request that intake turns away. */
    async refused(request) {
      const { status, body } = await call('POST', '/v1/requests', request)
      return { status, ...body.error }
    },
    approve: (record) => call('POST', `/v1/requests/${record.id}/approve`, { plan: record.plan }, WAIT),
    async fail(request) {
      const record = await run(request)
      expect(record.status).toBe('failed')
      return record.error
    },
  }
}

// With one key, what the first worker of this process has worked out serves those on every later Redis too.
const USUAL_KEY = generateKey()
const memos = new Map()

// Checking the engine's version and starting a runner would cost each worker more than its first change does.
let [pulumi, sharedPool] = [undefined, undefined]

/** A stackhand with a Redis of its own, stopped after the test file. */
export async function startStackhand(settings = {}, options = {}) {
  const { worker = true, callbackSecret = generateCallbackSecret() } = options
  const folder = scratchFolder()
  const redis = options.redis ?? (await startRedis(join(folder, 'redis')))
  if (!options.redis) afterFile(redis.stop)
  const configFile = join(folder, 'stackhand.yaml')
  const env = {
    STACKHAND_CONFIG: configFile,
    STACKHAND_REDIS_URL: redis.url,
    STACKHAND_KEY: USUAL_KEY,
    STACKHAND_CALLBACK_SECRET: callbackSecret,
    ...options.env,
  }
  const keyring = new Keyring(env.STACKHAND_KEY)
  const logs = []
  const common = { redisUrl: redis.url, keyring, log: (...entry) => logs.push(JSON.stringify(entry)) }
  const configure = (changes) => {
    const config = { targets: { test: target() }, ...settings, ...changes }
    // Unless a test is about retries, a target that is down fails a request at once.
    writeFileSync(configFile, JSON.stringify({ ...config, limits: { retry: [], ...config.limits } }))
    return loadConfig({ config: configFile }, true)
  }
  const server = await startServer({ ...common, ...configure({}), host: '127.0.0.1', port: 0 })
  afterFile(server.stop)
  const store = openStore(connect(redis.url), keyring)
  afterFile(store.close)
  const adminToken = await store.tokens.create('admin', ['admin'])

  const { redis: client } = store.db
  if (env.STACKHAND_KEY === USUAL_KEY) for (const [key, sealed] of memos) await client.set(key, sealed, 'EX', 3600)

  let running = null
  /** Replaces the worker by one with these changes to the config. */
  async function restartWorker(changes = {}) {
    await running?.stop()
    pulumi ??= await ensureProgram('pulumi')
    sharedPool ??= new RunnerPool(pulumi)
    // The first worker makes its own, which tests the engine.
    const pool = memos.size > 0 ? sharedPool : undefined
    running = await startWorker({ ...common, ...configure(changes), env, callbackSecret, pulumi, pool })
  }
  afterFile(() => running?.stop())
  if (worker) await restartWorker()
  if (env.STACKHAND_KEY === USUAL_KEY)
    for (const key of await client.keys(KEYS.cache('*'))) memos.set(key, await client.get(key))

  const stateFile = (stack) => join(folder, '.stackhand/state/.pulumi/stacks/stackhand', `${stack}.json`)
  return {
    ...apiClient(server.url, adminToken),
    url: server.url,
    adminToken,
    env,
    folder,
    keyring,
    logs,
    redis,
    store,
    configure,
    restartWorker,
    reloadServer: (changes) => server.reload(configure(changes).config),
    stopServer: server.stop,
    stopWorker: () => running?.stop(),
    stateFile,
    state: (stack) => readFileSync(stateFile(stack), 'utf8'),
    as: async (name, ...roles) => apiClient(server.url, await store.tokens.create(name, roles, { known: roles })),
    cli: (args, more = {}) => spawnCli(args, { env: { ...env, ...more } }).ended,
    async spawnWorker(more = {}, args = []) {
      const process = spawnCli(['worker', ...args], { env: { ...env, ...more } })
      await process.says('worker ready')
      return process
    },
  }
}
