import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { generateCallbackSecret } from '../../cli/local.ts'
import { loadConfig } from '../../cli/settings.ts'
import { Client } from '../../client/client.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { isFinal } from '../../core/model/record.ts'
import { repeat } from '../../core/util/repeat.ts'
import { startServer } from '../../functions/node.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { withStore } from '../../store/maintenance/inspect.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { buildInstrumented } from '../support/build.ts'
import { stillAlive } from '../support/processes.ts'
import { copyOfRedis } from '../support/redis-copy.ts'
import { objectsOf, violationsOf } from './check.ts'
import { faultsOn, superviseWorker } from './faults.ts'
import { operationsOf, operationViolationsOf } from './operations.ts'
import { randomFor } from './random.ts'
import { startCollector, startFaultyProxy } from './servers.ts'
import { workloadOf } from './workload.ts'

const LEASE_MS = 4000
/** How many of a stack's requests may be open at once. */
const WINDOW = 3
const SCHEDULED_MS = 2000
const PROMOTE_MS = 1500

/**
 * Sends requests to real workers while things break, and then checks the targets and the callbacks.
 * The seed fixes the requests and the order of the faults; where exactly each fault lands is up to the machine.
 */
export async function runChaos(settings) {
  const { seed, stacks, requests, recovery = true, minutes, folder, nomad, consul, say = () => {} } = settings
  const endsAt = Date.now() + minutes * 60_000
  const cleanUps = []
  const kept = (part) => {
    cleanUps.push(() => part.stop('SIGKILL'))
    return part
  }
  try {
    const writes = []
    let trouble = null
    const troubleFor = (method) => {
      const kind = trouble?.random.chance(trouble.share) && trouble.random.pick(trouble.kinds)
      return kind === 'refuse' && method === 'GET' ? undefined : kind
    }
    const setTrouble = (given) => {
      trouble = given && { ...given, random: randomFor(given.calls, 'calls') }
    }
    const [toNomad, toConsul] = [
      kept(await startFaultyProxy(nomad.address, writes, troubleFor)),
      kept(await startFaultyProxy(consul.address, writes, troubleFor)),
    ]
    const secret = generateCallbackSecret()
    const collector = kept(await startCollector(secret))

    const durable = { persistent: true, more: ['appendfsync always'] }
    let redis = await startRedis(join(folder, 'durable'), durable)
    kept({ stop: () => redis.stop() })
    async function restartRedis(downMs) {
      process.kill(redis.pid, 'SIGKILL')
      await redis.stop()
      await sleep(downMs)
      redis = await startRedis(join(folder, 'durable'), { ...redis, ...durable })
    }

    const { PATH, HOME, STACKHAND_TOOLS, NODE_COMPILE_CACHE } = process.env
    const env = {
      ...{ PATH, HOME, STACKHAND_TOOLS, NODE_COMPILE_CACHE, TMPDIR: join(folder, 'scratch') },
      STACKHAND_CONFIG: join(folder, 'stackhand.yaml'),
      STACKHAND_REDIS_URL: redis.url,
      STACKHAND_KEY: generateKey(),
      STACKHAND_CALLBACK_SECRET: secret,
    }
    mkdirSync(env.TMPDIR)
    const target = {
      // The proxies pass on no stream, and a feed's calls would use up the faults that are meant for changes.
      watch: false,
      nomad: { address: toNomad.address, secretId: nomad.token },
      consul: { address: toConsul.address, token: consul.token },
    }
    const limits = { lease: `${LEASE_MS}ms`, concurrency: 1, shutdown: '100ms', retry: Array(20).fill('1s') }
    const callbacks = { allow: [collector.address], retry: Array(20).fill('1s') }
    writeFileSync(env.STACKHAND_CONFIG, JSON.stringify({ targets: { target }, limits, callbacks }))
    const keyring = new Keyring(env.STACKHAND_KEY)
    const { config } = loadConfig({ config: env.STACKHAND_CONFIG }, false)
    const api = kept(await startServer({ config, redisUrl: redis.url, keyring, log() {}, host: '127.0.0.1', port: 0 }))
    const client = new Client(
      api.url,
      await withStore(redis.url, keyring, ({ tokens }) => tokens.create('chaos', ['operator'])),
    )
    if (!recovery) await buildInstrumented()
    const workers = Array.from({ length: settings.workers }, (_, n) =>
      kept(superviseWorker({ ...env, NO_RECOVERY: recovery ? '' : '1' }, join(folder, `worker-${n}.log`))),
    )

    const inTime = () => Date.now() < endsAt
    async function until(holds) {
      while (!holds() && inTime()) await sleep(50)
    }
    const resultOf = (id) => collector.received.get(id)?.find(({ record }) => isFinal(record.status))?.record
    const reported = (request) => !request || resultOf(request.id) !== undefined
    /** Tries through any outage of Redis. Gives nothing if the API says no, as to a check of a stack that is gone. */
    async function persistently(call) {
      for (; inTime(); await sleep(250)) {
        try {
          return await call()
        } catch (error) {
          if (['not_found', 'wrong_status'].includes(error.code)) return undefined
          if (error.code !== 'unavailable') throw error
        }
      }
    }
    const intake = { isClosed: false, underWay: 0 }
    async function send(request, history) {
      const body = { ...request.body, callback: { url: collector.address } }
      // A scheduled request steps aside, so it is sent alone: a later one would supersede it.
      if (request.isScheduled) await until(() => history.sent.every(reported))
      while (intake.isClosed && inTime()) await sleep(50)
      if (request.isScheduled) body.notBefore = new Date(Date.now() + SCHEDULED_MS).toISOString()
      intake.underWay++
      const record = await persistently(() => client.submit(body, `${body.stack} ${history.tried}`))
      intake.underWay--
      history.tried++
      if (!record) return
      history.sent.push({ ...request, id: record.id })
      if (request.isScheduled) await until(() => reported(record))
      if (!request.cancel) return
      // Some are cancelled while they wait, and the others once it is their turn.
      if (request.number % 2 === 0) await until(() => reported(history.sent.at(-2)))
      await persistently(() => client.act(record.id, 'cancel'))
    }

    // Later changes supersede some canaries before this gets to them.
    async function promoteCanaries() {
      const { items } = await client.requests({ status: 'awaiting_promotion' })
      for (const { id } of items) await persistently(() => client.act(id, 'promote'))
    }
    kept({ stop: repeat('promoting', PROMOTE_MS, () => {}, promoteCanaries).close })

    const names = Array.from({ length: stacks }, (_, n) => `${settings.prefix}${String(n).padStart(2, '0')}`)
    const histories = new Map(names.map((name) => [name, { sent: [], tried: 0 }]))
    const operated = { name: `${settings.prefix}ops`, sent: [], tried: 0 }
    const allSent = () => [...histories.values(), operated].flatMap(({ sent }) => sent)
    /** One at a time, since a restart or a scale would get past the others. */
    async function operate() {
      const { setUp, operations } = operationsOf(operated.name, Math.max(4, Math.ceil(requests / stacks / 2)))
      const run = async (request) => {
        await send(request, operated)
        await until(() => operated.sent.every(reported))
        return resultOf(operated.sent.at(-1)?.id)?.status === 'succeeded' || !inTime()
      }
      while (!(await run(setUp)));
      for (const request of operations) await run(request)
      while (!(await run(setUp)));
    }
    let sending = true
    const traffic = Promise.all([
      operate(),
      ...[...histories].map(async ([name, history], n) => {
        for (const request of workloadOf(
          name,
          Math.ceil(requests / stacks),
          randomFor(seed, `stack ${n}`),
          n % 3 === 0,
        )) {
          await until(() => reported(history.sent.at(-WINDOW)))
          await send(request, history)
        }
        await until(() => history.sent.every(reported))
      }),
    ]).finally(() => {
      sending = false
    })

    const [hits, seen, random] = [{}, new Set(), randomFor(seed, 'faults')]
    /** Puts back a copy in which requests wait that have run since. None is accepted meanwhile, as it would be lost. */
    async function rewindRedis() {
      intake.isClosed = true
      await until(() => intake.underWay === 0)
      const open = allSent().filter((request) => !reported(request))
      for (const request of open) request.isReplayed = true
      await withStore(redis.url, keyring, async ({ db }) => {
        const putBack = await copyOfRedis(db.redis)
        await until(() => open.every(reported))
        await putBack()
        await db.redis.client('KILL', 'TYPE', 'normal')
        while ((await db.redis.exists(KEYS.stackQueues, KEYS.held)) && inTime()) await sleep(100)
      })
      intake.isClosed = false
      return open.length > 0
    }
    const [stateFolder, strays] = [join(folder, '.stackhand/state'), []]
    const scene = { workers, restartRedis, rewindRedis, stateFolder, strays, setTrouble, leaseMs: LEASE_MS, seen }
    const faults = faultsOn(scene, randomFor(seed, 'victims'))
    const mayhem = async () => {
      // Each kind comes once before any comes again, so that a short run meets as many as it can.
      for (let left = []; sending; await sleep(random.between(500, 3000))) {
        // The ID of a process that has ended may be given to another.
        for (const pid of seen.difference(new Set(stillAlive([...seen])))) seen.delete(pid)
        if (left.length === 0) left = Object.keys(faults)
        const [name] = left.splice(random.between(0, left.length - 1), 1)
        if (!(await faults[name]())) continue
        hits[name] = (hits[name] ?? 0) + 1
        say(`${name}; ${collector.received.size} requests reported`)
      }
    }
    await until(() => collector.received.size > 0)
    await Promise.all([traffic, mayhem()])

    // A change that was refused or cancelled half-way must converge when it is sent again.
    const violations = strays.map((name) => `written to the bare mount point: ${name}`)
    let resent = 0
    for (const [name, history] of histories) {
      const last = history.sent.findLast(({ objects }) => objects)
      if (resultOf(last.id)?.status !== 'succeeded') {
        resent++
        await send({ ...last, cancel: false }, history)
        await until(() => history.sent.every(reported))
      }
      const sent = history.sent.map((request) => ({ ...request, callbacks: collector.received.get(request.id) ?? [] }))
      violations.push(...violationsOf(name, sent, writes, await objectsOf(name, { nomad, consul })))
    }

    if (!inTime()) violations.unshift(`not finished within ${minutes} minutes`)

    const results = operated.sent.map((request) => ({ ...request, record: resultOf(request.id) }))
    violations.push(...(await operationViolationsOf(operated.name, results, nomad)))

    await Promise.all(workers.map((worker) => worker.stop('SIGTERM')))
    const left = () => [...stillAlive([...seen]), ...readdirSync(env.TMPDIR)]
    for (let look = 0; look < 100 && left().length > 0; look++) await sleep(100)
    violations.push(...left().map((what) => `left behind: ${what}`))
    const records = [...collector.received.keys()].flatMap((id) => resultOf(id) ?? [])
    const accepted = allSent().length
    if (records.length !== accepted)
      violations.push(`${accepted} requests were accepted, and ${records.length} reported`)
    const outcomes = Object.groupBy(records, ({ status, error }) =>
      status === 'failed' ? `failed (${error.code})` : status,
    )
    return {
      violations,
      accepted,
      resent,
      faults: hits,
      outcomes: Object.fromEntries(Object.entries(outcomes).map(([outcome, all]) => [outcome, all.length])),
      retried: records.filter(({ attempts }) => attempts.length > 1).length,
      canaries: [...collector.received.values()].filter(([{ record }]) => record.status === 'awaiting_promotion')
        .length,
      writes: writes.length,
    }
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp()
  }
}
