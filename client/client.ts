import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Operation } from '../core/model/operation.ts'
import { isSettled, type Page, type RequestEvent, type RequestRecord, type StackView } from '../core/model/record.ts'
import type { RequestFields } from '../core/model/request.ts'
import type { RolloutRecord, RolloutRequest } from '../core/model/rollout.ts'
import { hasCode, messageOf, StackhandError } from '../core/util/errors.ts'
import { withRetries } from '../core/util/retry.ts'

const RETRY_PAUSES_MS = [200, 500, 1000]
const CALL_TIMEOUT_MS = 60_000
const WAIT = { prefer: 'wait=30' }
/** How long `follow` keeps trying to resume, as while the API is being deployed. */
const RESUME_FOR_MS = 60_000

type OperationFields<Own extends keyof Operation> = Pick<Operation, 'resource' | Own> &
  Pick<RequestFields, 'reason' | 'callback' | 'ifPlan' | 'ifRevision' | 'breakGlass' | 'notBefore' | 'notAfter'>

/** A typed client of the HTTP API. It fails with the API's own errors. */
export class Client {
  private readonly url: string
  private readonly token: string

  constructor(url: string, token: string) {
    if (!/^https?:$/.test(URL.parse(url)?.protocol ?? '')) {
      throw new StackhandError('invalid_config', 'STACKHAND_URL must look like https://stackhand.example.com')
    }
    if (!/^[\x21-\x7e]+$/.test(token)) throw new StackhandError('invalid_config', 'STACKHAND_TOKEN is not a token')
    this.url = url.replace(/\/+$/, '')
    this.token = token
  }

  /** There is always an idempotency key, so that this can be retried. */
  submit(request: object, idempotencyKey?: string): Promise<RequestRecord> {
    return this.queue('/v1/requests', request, idempotencyKey)
  }

  /** Submits a request, and gives its record once it is settled. */
  async run(request: object): Promise<RequestRecord> {
    let record = await this.queue('/v1/requests', request, undefined, WAIT)
    const path = `/v1/requests/${record.id}`
    while (!isSettled(record.status)) record = await this.retrying(() => this.json(path, { headers: WAIT }))
    return record
  }

  /** Queues a restart of a stack's job. */
  restart(stack: string, fields: OperationFields<'group'> = {}, idempotencyKey?: string): Promise<RequestRecord> {
    return this.submit({ ...fields, stack, action: 'restart' }, idempotencyKey)
  }

  /** Queues an override of a group's count. A count of null clears it. */
  scale(
    stack: string,
    fields: OperationFields<'group' | 'for'> & { count: number | null },
    idempotencyKey?: string,
  ): Promise<RequestRecord> {
    return this.submit({ ...fields, stack, action: 'scale' }, idempotencyKey)
  }

  /** Queues one run of a parameterized job. */
  dispatch(
    stack: string,
    fields: OperationFields<'meta' | 'payload'> = {},
    idempotencyKey?: string,
  ): Promise<RequestRecord> {
    return this.submit({ ...fields, stack, action: 'dispatch' }, idempotencyKey)
  }

  repair(stack: string, fields: object, idempotencyKey?: string): Promise<RequestRecord> {
    return this.queue(`/v1/stacks/${encodeURIComponent(stack)}/repair`, fields, idempotencyKey)
  }

  request(id: string): Promise<RequestRecord> {
    return this.get(`/v1/requests/${encodeURIComponent(id)}`)
  }

  requests(filter: Record<string, string>): Promise<Page<RequestRecord>> {
    return this.get(`/v1/requests?${new URLSearchParams(filter)}`)
  }

  act(
    id: string,
    verb: 'approve' | 'reject' | 'promote' | 'cancel' | 'redeliver',
    body: object = {},
  ): Promise<RequestRecord> {
    return this.post(`/v1/requests/${encodeURIComponent(id)}/${verb}`, body)
  }

  /** There is always an idempotency key, so that this can be retried. */
  submitRollout(rollout: RolloutRequest, idempotencyKey?: string): Promise<RolloutRecord> {
    return this.queue('/v1/rollouts', rollout, idempotencyKey)
  }

  /** Submits a rollout, and gives its record once it is settled. */
  async runRollout(rollout: RolloutRequest, idempotencyKey?: string): Promise<RolloutRecord> {
    let record = await this.submitRollout(rollout, idempotencyKey)
    while (!isSettled(record.status)) record = await this.rollout(record.id, 30)
    return record
  }

  /** With `waitSeconds`, the answer is held for up to that long, until the rollout is settled. */
  rollout(id: string, waitSeconds = 0): Promise<RolloutRecord> {
    const headers = { prefer: `wait=${waitSeconds}` }
    return this.retrying(() => this.json(`/v1/rollouts/${encodeURIComponent(id)}`, { headers }))
  }

  actOnRollout(
    id: string,
    verb: 'approve' | 'reject' | 'cancel' | 'redeliver',
    body: object = {},
  ): Promise<RolloutRecord> {
    return this.post(`/v1/rollouts/${encodeURIComponent(id)}/${verb}`, body)
  }

  stacks(filter: Record<string, string> = {}): Promise<StackView[]> {
    return this.all('/v1/stacks', filter)
  }

  /** The items of all pages. */
  async all<Item>(path: string, filter: Record<string, string> = {}): Promise<Item[]> {
    const { items, next } = await this.get<Page<Item>>(`${path}?${new URLSearchParams({ limit: '200', ...filter })}`)
    return next ? [...items, ...(await this.all<Item>(path, { ...filter, after: next }))] : items
  }

  stack(name: string): Promise<StackView> {
    return this.get(`/v1/stacks/${encodeURIComponent(name)}`)
  }

  outputs(name: string, reveal: boolean): Promise<Record<string, unknown>> {
    return this.get(`/v1/stacks/${encodeURIComponent(name)}/outputs?reveal=${reveal}`)
  }

  /** A request's events from the first to the last, across broken connections. */
  async *follow(id: string): AsyncGenerator<RequestEvent> {
    let last = '0'
    for (let heardAt = Date.now(); ; await sleep(500)) {
      const closing = new AbortController()
      try {
        const init = { headers: { 'last-event-id': last }, signal: closing.signal }
        const { body } = await this.send(`/v1/requests/${encodeURIComponent(id)}/events`, init)
        let text = ''
        for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
          heardAt = Date.now()
          const blocks = (text + chunk).split('\n\n')
          text = blocks.pop() ?? ''
          for (const lines of blocks.map((block) => block.split('\n'))) {
            const field = (name: string): string | undefined =>
              lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2)
            if (field('event') === 'request') return
            last = field('id') ?? last
            if (field('data')) yield JSON.parse(field('data') ?? '')
          }
        }
      } catch (error) {
        const passing = hasCode(error, 'unavailable') || !(error instanceof StackhandError)
        if (!passing || Date.now() - heardAt > RESUME_FOR_MS) throw error
      } finally {
        closing.abort()
      }
    }
  }

  get<Reply>(path: string): Promise<Reply> {
    return this.retrying(() => this.json(path, {}))
  }

  post<Reply>(path: string, body: object): Promise<Reply> {
    return this.json(path, { method: 'POST', body: JSON.stringify(body) })
  }

  private queue<Reply = RequestRecord>(
    path: string,
    body: object,
    key: string = randomUUID(),
    headers = {},
  ): Promise<Reply> {
    const init = { method: 'POST', body: JSON.stringify(body), headers: { 'idempotency-key': key, ...headers } }
    return this.retrying(() => this.json(path, init))
  }

  private retrying<Reply>(call: () => Promise<Reply>): Promise<Reply> {
    return withRetries(RETRY_PAUSES_MS, call, (error, pause) => hasCode(error, 'unavailable') && pause)
  }

  private async json<Reply>(path: string, init: RequestInit): Promise<Reply> {
    const response = await this.send(path, { ...init, signal: AbortSignal.timeout(CALL_TIMEOUT_MS) })
    return response.json().catch(() => Promise.reject(this.notStackhand(response))) as Promise<Reply>
  }

  private async send(path: string, init: RequestInit): Promise<Response> {
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json', ...init.headers }
    const response = await fetch(this.url + path, { ...init, headers, redirect: 'manual' }).catch((error) => {
      const reason = messageOf(error.cause ?? error) || error.cause?.code
      throw new StackhandError('unavailable', `cannot reach stackhand at ${new URL(this.url).origin}: ${reason}`)
    })
    if (response.ok) return response
    const { error } = ((await response.json().catch(() => null)) ?? {}) as { error?: StackhandError }
    const retryAfter = Number(response.headers.get('retry-after')) || undefined
    throw error?.code
      ? new StackhandError(error.code, error.message, { ...error, retryAfter })
      : this.notStackhand(response)
  }

  private notStackhand({ status }: Response): StackhandError {
    const message = `${new URL(this.url).origin} answered ${status}, but not as stackhand does; check STACKHAND_URL`
    return new StackhandError(status >= 502 ? 'unavailable' : 'bad_request', message)
  }
}
