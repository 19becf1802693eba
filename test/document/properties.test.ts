import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { configSchema } from '../../core/config/schema.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { NO_OUTCOME } from '../../core/lifecycle/completion.ts'
import { isFinal } from '../../core/model/record.ts'
import { EXACT } from '../../core/model/stack.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { ClaimIndex } from '../../stacks/provider/claim.ts'
import { connect } from '../../store/redis/connection.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { openStore } from '../../store/store.ts'
import { runs } from '../support/property-runs.ts'
import { afterFile, scratchFolder } from '../support/stackhand.ts'

describe('the store', async () => {
  const server = await startRedis(scratchFolder())
  afterFile(server.stop)
  const store = openStore(connect(server.url), new Keyring(generateKey()))
  afterFile(store.close)
  const { admission, lifecycle, requests, claims, leases } = store
  const { redis } = store.db
  const config = configSchema.parse({ targets: { t: {} }, limits: { lease: '1h' } })
  const sender = { principal: { name: 'p', roles: [] }, channel: 'test' }
  const VERBS = [
    'submit',
    'begin',
    'begin',
    'begin',
    'succeed',
    'ask',
    'handBack',
    'die',
    'approve',
    'reject',
    'cancel',
    'lapse',
  ]

  test('moves requests as a simple model does, whoever acts and whenever', async () => {
    const move = fc.tuple(fc.constantFrom(...VERBS), fc.nat(5))
    const holds = fc.asyncProperty(fc.array(move, { minLength: 20, maxLength: 60 }), async (moves) => {
      await redis.flushall()
      const [all, lines, holders, attempts] = [[], { a: [], b: [] }, {}, []]
      const lineOf = ({ stack }) => lines[stack]
      const isHeld = (request) => holders[request.stack]?.request === request
      function settle(request, status) {
        lines[request.stack] = lineOf(request).filter((other) => other !== request)
        Object.assign(request, { status, messages: request.messages + 1, started: false })
      }
      /** The store must do it if the model allows it, and otherwise refuse with `code`. */
      async function tries(allowed, code, call, effect) {
        expect(
          await call().then(
            () => 'done',
            (error) => error.code,
          ),
        ).toBe(allowed ? 'done' : code)
        if (allowed) effect()
      }
      const byWorker = (pick, call, effect) => {
        const attempt = attempts.at(-1 - (pick % 2))
        const stack = attempt?.request.stack
        return (
          attempt &&
          tries(
            holders[stack] === attempt,
            'lease_lost',
            () => call(attempt.request.id, attempt.lease),
            () => {
              delete holders[stack]
              effect(attempt.request)
            },
          )
        )
      }
      const finish = (status, expiresAt?) => (id, lease) =>
        lifecycle.finish(id, lease, { status, outcome: { ...NO_OUTCOME, plan: 'p' }, expiresAt })
      const acts = {
        async submit(_, pick) {
          const stack = pick % 2 ? 'a' : 'b'
          const { id } = await admission.submit(
            { stack, action: 'apply', target: 't', callback: { url: 'https://example.com/' } },
            sender,
            config,
          )
          all.push({ id, stack, status: 'queued', messages: 0 })
          lines[stack].push(all.at(-1))
        },
        async begin(request) {
          const attempt = await lifecycle.begin(request.id, 'w', config.limits)
          expect(attempt !== undefined).toBe(lineOf(request)[0] === request && !holders[request.stack])
          if (!attempt) return
          expect(attempt.lease.fence).toBeGreaterThan(attempts.at(-1)?.lease.fence ?? 0)
          attempts.push({ request, lease: attempt.lease })
          holders[request.stack] = attempts.at(-1)
          Object.assign(request, { status: 'running', started: true })
        },
        succeed: (_, pick) => byWorker(pick, finish('succeeded'), (request) => settle(request, 'succeeded')),
        ask: (_, pick) =>
          byWorker(pick, finish('awaiting_approval', Date.now() + 3_600_000), (request) => {
            settle(request, 'awaiting_approval')
            request.overdue = false
          }),
        handBack: (_, pick) =>
          byWorker(
            pick,
            (id, lease) => lifecycle.requeue(id, lease, { reason: 'crashed', pauseMs: 0, cause: '' }),
            (request) => {
              request.status = 'queued'
            },
          ),
        async die({ stack }) {
          await redis.del(KEYS.lease(stack))
          delete holders[stack]
        },
        approve: (request) =>
          tries(
            request.status === 'awaiting_approval',
            'wrong_status',
            async () =>
              lifecycle.approve(await requests.get(request.id), [{ by: { name: 'q', roles: [] }, at: '' }], {
                isEnough: true,
                channel: 'test',
                limits: config.limits,
              }),
            () => {
              request.status = 'queued'
              lineOf(request).push(request)
            },
          ),
        reject: (request) =>
          tries(
            request.status === 'awaiting_approval',
            'wrong_status',
            () => lifecycle.reject(request.id, 'q'),
            () => settle(request, 'rejected'),
          ),
        cancel: (request) =>
          tries(
            !isFinal(request.status) || request.status === 'cancelled',
            'wrong_status',
            async () => lifecycle.cancel(await requests.get(request.id), 'q'),
            () => {
              if (isHeld(request)) Object.assign(request, { cancelled: true, overdue: true })
              else if (request.status !== 'cancelled') settle(request, 'cancelled')
            },
          ),
        async lapse(request) {
          for (const index of [KEYS.deadlines, KEYS.awaiting]) await redis.zadd(index, 'XX', 0, request.id)
          request.overdue = true
        },
      }
      for (const [verb, pick] of [['submit', 0], ['submit', 1], ...moves]) {
        await acts[verb](all.at(-1 - (pick % all.length)), pick)
        await lifecycle.expire()
        for (const one of all.filter((request) => request.overdue && !isFinal(request.status) && !isHeld(request))) {
          settle(one, one.cancelled ? 'cancelled' : one.started ? 'failed' : 'expired')
        }
        const records = await Promise.all(all.map(({ id }) => requests.get(id)))
        expect(
          records.map(({ status, callback, deadline }) => [status, callback.deliveries.length, deadline === null]),
        ).toEqual(all.map(({ status, messages }) => [status, messages, isFinal(status)]))
        expect(Number(await redis.hget(KEYS.open, 'p'))).toBe(all.filter(({ status }) => !isFinal(status)).length)
      }
    })
    await fc.assert(holds, runs(60))
  })

  test('finds a clash of claims exactly where one key covers the other, as the index in a run does', async () => {
    const key = fc
      .tuple(fc.string({ unit: fc.constantFrom('a', 'b', '/', 'é'), minLength: 1, maxLength: 4 }), fc.boolean())
      .map(([text, exact]) => (exact ? text + EXACT : text))
    const holds = fc.asyncProperty(fc.uniqueArray(key, { maxLength: 12 }), key, async (held, wanted) => {
      const [mine, theirs] = [held.filter((_, at) => at % 2), held.filter((_, at) => at % 2 === 0)]
      const overlapping = (keys) => keys.filter((other) => other.startsWith(wanted) || wanted.startsWith(other))
      await redis.flushall()
      await leases.holding('s', async (lease) => {
        await claims.add(lease, { id: 'mine', name: 'm' }, mine)
        await claims.add(lease, { id: 'theirs', name: 't' }, theirs)
      })
      expect((await claims.findClash({ id: 'mine', name: 'm' }, [wanted])) !== undefined).toBe(
        overlapping(theirs).length > 0,
      )
      const index = new ClaimIndex()
      for (const one of held) index.add({ key: one }, one)
      expect(index.overlapping({ key: wanted }).sort()).toEqual(overlapping(held).sort())
    })
    await fc.assert(holds, runs(500))
  })
})
