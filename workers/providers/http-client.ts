import { createInterface } from 'node:readline'
import { SpanKind } from '@opentelemetry/api'
import { type Dispatcher, Pool } from 'undici'
import { describeSpan, failSpan, inSpan, isTracing } from '../../core/telemetry/trace.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import {
  type Call,
  type Query,
  type ReadApi,
  Refusal,
  type TargetSettings,
  Unanswered,
  type WriteApi,
} from '../../stacks/provider/api.ts'
import { CallQueue } from './call-queue.ts'
import type { Answer, Dialect } from './dialect.ts'
import { Interpreter } from './interpreter.ts'
import { retryCall } from './retry.ts'

export interface Credentials {
  headers: Record<string, string>
  tls: { ca?: string[]; cert?: string; key?: string; servername?: string; rejectUnauthorized: boolean }
}

export interface Endpoint {
  url: URL
  /** Asked for before each call, since some expire. */
  credentials(): Promise<Credentials>
  /** Sent with every call unless the call says otherwise. */
  query?: Query
  settings?: TargetSettings
  /** To be kept out of every message. */
  secrets: unknown[]
}

/** How hard a client may press its target. */
export interface Bounds {
  connections?: number
  /** Resolves when the next call may go. */
  pace?(): Promise<void>
  /** How long the target may stay silent in a call. */
  timeoutMs?: number
}

// Nomad allows one client address 100 connections, and several workers may share one.
const CONNECTIONS = 24
const TIMEOUT_MS = 30_000
/** Nomad's event stream has a heartbeat every 30 s. */
const SILENCE_MS = 65_000

/** The connection broke, as a kept-alive one may at any time. */
class Interrupted extends Unanswered {}

function mayPass(error: unknown): boolean {
  return error instanceof Refusal
    ? (error.code === 'target_unreachable' && error.status !== 404) ||
        (error.code === 'target_rejected' && error.status >= 500)
    : error instanceof Interrupted
}

/** The HTTP API of one cluster. It follows no redirect, so a token goes nowhere else. */
export class HttpClient implements ReadApi {
  readonly settings: TargetSettings
  private readonly endpoint: Endpoint
  private readonly dialect: Dialect
  private readonly title: string
  private readonly bounds: Bounds
  private readonly interpreter: Interpreter
  private readonly queue: CallQueue
  private connections: { tls: string; pool: Pool } | undefined
  private isClosed = false

  constructor(target: string, dialect: Dialect, endpoint: Endpoint, bounds: Bounds = {}) {
    this.bounds = bounds
    this.endpoint = endpoint
    this.dialect = dialect
    this.settings = endpoint.settings ?? {}
    this.title = `${dialect.product} of target "${target}"`
    this.interpreter = new Interpreter(this.title, dialect)
    this.queue = new CallQueue(bounds.connections ?? CONNECTIONS)
  }

  async get<Reply>(path: string, query?: Query): Promise<Reply> {
    return this.read({ method: 'GET', path, query }, (call, answer) => this.interpreter.reply(call, answer))
  }

  async find<Reply>(path: string, query?: Query, wording?: RegExp): Promise<Reply | undefined> {
    return this.read({ method: 'GET', path, query }, (call, answer) =>
      this.interpreter.saysGone(answer, wording) ? undefined : this.interpreter.reply<Reply>(call, answer),
    )
  }

  async findWhole<Reply>(path: string, query?: Query): Promise<Reply | undefined> {
    return this.read({ method: 'GET', path, query }, (call, answer) => {
      this.interpreter.requireWhole(answer)
      return this.interpreter.saysGone(answer) ? undefined : this.interpreter.reply<Reply>(call, answer)
    })
  }

  async list<Item>(path: string, query?: Query): Promise<Item[]> {
    const pages: Item[][] = []
    const asked = new Set<string>()
    for (let next: Query | undefined = {}; next; ) {
      if (asked.has(JSON.stringify(next))) {
        throw new StackhandError('target_rejected', `${this.title} keeps giving the same page of ${path}`)
      }
      asked.add(JSON.stringify(next))
      next = await this.read({ method: 'GET', path, query: { ...query, ...next } }, (call, answer) => {
        pages.push(this.interpreter.reply<Item[] | null>(call, answer) ?? [])
        return this.dialect.nextPage?.(answer)
      })
    }
    return pages.flat()
  }

  async ask<Reply>(path: string, body: unknown, query?: Query, method: 'PUT' | 'POST' = 'PUT'): Promise<Reply> {
    return this.read({ method, path, body, query, onlyAsks: true }, (call, answer) =>
      this.interpreter.reply(call, answer),
    )
  }

  async askOnce<Reply>(path: string, body: unknown, query?: Query): Promise<Reply | undefined> {
    const call: Call = { method: 'PUT', path, body, query, onlyAsks: true }
    try {
      return this.interpreter.reply<Reply>(call, await this.request(call))
    } catch (error) {
      if (mayPass(error)) return undefined
      throw error
    }
  }

  /** A blocking query. A list that is empty may come as a 404, and gives nothing. */
  async block<Reply>(
    path: string,
    query: Query,
    signal: AbortSignal,
  ): Promise<{ reply?: Reply; index: number; size: number }> {
    const call: Call = { method: 'GET', path, query }
    const answer = await this.request(call, { signal, headersTimeout: SILENCE_MS })
    const index = Number(answer.headers[this.dialect.indexHeader ?? ''])
    const reply =
      answer.status === 404 && this.dialect.saysGone(answer) ? undefined : this.interpreter.reply<Reply>(call, answer)
    if (Number.isNaN(index)) throw new StackhandError('unsupported', `${this.title} gave no index for ${path}`)
    return { reply, index, size: answer.text.length }
  }

  /** Hands over each line of JSON that the server sends, until it ends the answer. */
  async stream<Item>(
    path: string,
    query: Query,
    signal: AbortSignal,
    onItem: (item: Item) => void,
    opened?: () => void,
  ): Promise<void> {
    const call: Call = { method: 'GET', path, query }
    const answer = await this.request(call, { signal, bodyTimeout: SILENCE_MS }, async (body) => {
      opened?.()
      for await (const text of createInterface({ input: body })) {
        if (text.trim()) onItem(this.interpreter.reply(call, { status: 200, headers: {}, text }))
      }
      return ''
    })
    this.interpreter.requireSuccess(answer)
  }

  /** The API that can write, where each write goes through `around`, which makes the call as often as it sees fit. */
  writingThrough(around: <Reply>(call: Call, make: () => Promise<Reply>) => Promise<Reply>): WriteApi {
    const send = <Reply>(call: Call): Promise<Reply> =>
      around(call, async () => this.interpreter.reply<Reply>(call, await this.request(call)))
    return {
      settings: this.settings,
      get: (...call) => this.get(...call),
      find: (...call) => this.find(...call),
      findWhole: (...call) => this.findWhole(...call),
      list: (...call) => this.list(...call),
      ask: (...call) => this.ask(...call),
      askOnce: (...call) => this.askOnce(...call),
      send,
      put: (path, body, query) => send({ method: 'PUT', path, body, query }),
      upsert: (path, body, query) => send({ method: 'PUT', path, body, query, repeatable: true }),
      delete: (path, query) => send({ method: 'DELETE', path, query }),
    }
  }

  async close(): Promise<void> {
    this.isClosed = true
    await this.connections?.pool.destroy()
  }

  private read<Result>(call: Call, interpret: (call: Call, answer: Answer) => Result): Promise<Result> {
    return retryCall(async () => interpret(call, await this.request(call)), mayPass)
  }

  private request(...call: Parameters<HttpClient['exchange']>): Promise<Answer> {
    if (!isTracing()) return this.exchange(...call)
    const [{ method, path, onlyAsks }] = call
    // The rest of a path, like the query, may have been computed from a secret.
    const area = path.split('/').slice(0, 3).join('/')
    const attributes = {
      'http.request.method': method,
      'url.template': area,
      'server.address': this.endpoint.url.hostname,
    }
    return inSpan(`${this.dialect.product} ${method} ${area}`, { kind: SpanKind.CLIENT, attributes }, async () => {
      const answer = await this.exchange(...call)
      describeSpan({ 'http.response.status_code': answer.status })
      // "Not found" is the usual answer before a create. Consul gives it as 409 to a transaction that reads.
      const isNotFound = answer.status === 404 || (onlyAsks && answer.status === 409)
      if (answer.status >= 400 && !isNotFound) failSpan(String(answer.status))
      return answer
    })
  }

  private async exchange(
    { method, path, body, query, headers }: Call,
    options: Pick<Dispatcher.RequestOptions, 'signal' | 'headersTimeout' | 'bodyTimeout'> = {},
    consume?: (body: Dispatcher.ResponseData['body']) => Promise<string>,
  ): Promise<Answer> {
    const { url, credentials } = this.endpoint
    const given = [this.endpoint.query, query].flatMap((part) => Object.entries(part ?? {}))
    const pairs = [...new Map(given.filter(([, value]) => value !== undefined))]
    const search = String(
      new URLSearchParams(
        pairs.flatMap(([name, value]) => [value].flat().map((one): [string, string] => [name, String(one)])),
      ),
    )
    const isJson = body !== undefined && !Buffer.isBuffer(body)
    const access = await credentials()
    try {
      return await this.queue.run(async () => {
        await this.bounds.pace?.()
        const response = await this.poolFor(access.tls).request({
          ...options,
          method,
          path: url.pathname.replace(/\/$/, '') + path + (search && `?${search}`),
          headers: { ...(isJson && { 'content-type': 'application/json' }), ...headers, ...access.headers },
          body: isJson ? JSON.stringify(body) : (body as Buffer | undefined),
        })
        const text = await (consume && response.statusCode === 200 ? consume(response.body) : response.body.text())
        return { status: response.statusCode, headers: response.headers, text }
      })
    } catch (error) {
      const { code = '' } = error as { code?: string }
      const Failure = ['ECONNRESET', 'UND_ERR_SOCKET'].includes(code) ? Interrupted : Unanswered
      throw new Failure('target_unreachable', `${this.title} cannot be reached: ${messageOf(error) || code}`)
    }
  }

  /** A renewed client certificate needs new connections. */
  private poolFor(settings: Credentials['tls']): Pool {
    if (this.isClosed) throw new Error('the worker is stopping')
    const tls = JSON.stringify(settings)
    if (this.connections?.tls !== tls) {
      this.connections?.pool.close().catch(() => {})
      const pool = new Pool(this.endpoint.url.origin, {
        connections: this.bounds.connections ?? CONNECTIONS,
        headersTimeout: this.bounds.timeoutMs ?? TIMEOUT_MS,
        bodyTimeout: this.bounds.timeoutMs ?? TIMEOUT_MS,
        connect: { ...settings, timeout: 10_000 },
      })
      this.connections = { tls, pool }
    }
    return this.connections.pool
  }
}
