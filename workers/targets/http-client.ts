import { type Dispatcher, Pool } from 'undici'
import { type ErrorCode, messageOf, StackhandError } from '../../core/errors.ts'
import { type Query, Refusal, type WriteApi } from '../../stacks/api.ts'

export interface Endpoint {
  /** `Nomad` or `Consul`. */
  product: string
  target: string
  url: URL
  headers: Record<string, string>
  /** Sent with every call unless the call says otherwise. */
  query: Query
  tls: { ca?: string[]; cert?: string; key?: string; servername?: string; rejectUnauthorized: boolean }
  defaults: WriteApi['defaults']
}

interface Answer {
  status: number
  headers: Dispatcher.ResponseData['headers']
  text: string
}

// Nomad allows one client address 100 connections, and several workers may share one.
const CONNECTIONS = 24
const TIMEOUT_MS = 30_000
const LONGEST_QUOTE = 2000

/** The HTTP API of a Nomad or Consul cluster. It follows no redirect, so a token goes nowhere else. */
export class HttpClient implements WriteApi {
  readonly defaults: WriteApi['defaults']
  private readonly endpoint: Endpoint
  private readonly pool: Pool

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint
    this.defaults = endpoint.defaults
    this.pool = new Pool(endpoint.url.origin, {
      connections: CONNECTIONS,
      headersTimeout: TIMEOUT_MS,
      bodyTimeout: TIMEOUT_MS,
      connect: { ...endpoint.tls, timeout: 10_000 },
    })
  }

  async get<Reply>(path: string, query?: Query): Promise<Reply> {
    return this.parse(await this.read('GET', path, undefined, query))
  }

  async find<Reply>(path: string, query?: Query): Promise<Reply | undefined> {
    const answer = await this.read('GET', path, undefined, query)
    // A proxy's 404 lacks the index, and must not be taken for "this object is gone".
    const fromServer = `x-${this.endpoint.product.toLowerCase()}-index` in answer.headers
    return answer.status === 404 && fromServer && !isFiltered(answer) ? undefined : this.parse(answer)
  }

  async ask<Reply>(path: string, body: unknown, query?: Query): Promise<Reply> {
    return this.parse(await this.read('PUT', path, body, query))
  }

  async put<Reply>(path: string, body: unknown, query?: Query): Promise<Reply> {
    return this.parse(await this.send('PUT', path, body, query))
  }

  async delete<Reply>(path: string, query?: Query): Promise<Reply> {
    return this.parse(await this.send('DELETE', path, undefined, query))
  }

  async close(): Promise<void> {
    await this.pool.destroy()
  }

  /** A kept-alive connection may have been closed just now; what changes nothing can be sent again. */
  private async read(method: 'GET' | 'PUT', path: string, body: unknown, query?: Query): Promise<Answer> {
    return this.send(method, path, body, query, true)
  }

  private async send(method: string, path: string, body: unknown, query: Query = {}, retry = false): Promise<Answer> {
    const { url, headers } = this.endpoint
    const given = [this.endpoint.query, query].flatMap(Object.entries).filter(([, value]) => value !== undefined)
    const search = String(new URLSearchParams(Object.fromEntries(given)))
    try {
      const response = await this.pool.request({
        method,
        path: url.pathname.replace(/\/$/, '') + path + (search && `?${search}`),
        headers,
        body: body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      })
      return { status: response.statusCode, headers: response.headers, text: await response.body.text() }
    } catch (error) {
      const { code = '' } = error as { code?: string }
      if (retry && ['ECONNRESET', 'UND_ERR_SOCKET'].includes(code)) return this.send(method, path, body, query)
      throw new StackhandError('target_unreachable', `${this.title()} cannot be reached: ${messageOf(error) || code}`)
    }
  }

  private parse<Reply>(answer: Answer): Reply {
    const { status, text } = answer
    const hidden = isFiltered(answer) && (status === 404 || text.trim() === 'null')
    if (hidden) throw new Refusal('target_refused', `${this.title()} hides the object from the token`, 403, '')
    if (status >= 300) {
      const code = classify(status, text)
      const verb = code === 'target_refused' ? 'refused the token' : 'answered'
      const quote = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).replace(/\S*$/, '')}…` : text
      throw new Refusal(code, `${this.title()} ${verb} (${status}): ${quote.trim() || 'no details'}`, status, text)
    }
    try {
      return JSON.parse(text || 'null')
    } catch {
      throw new StackhandError('target_unreachable', `${this.title()} did not answer in JSON; check its address`)
    }
  }

  private title(): string {
    return `${this.endpoint.product} of target "${this.endpoint.target}"`
  }
}

function isFiltered({ headers }: Answer): boolean {
  return headers['x-consul-results-filtered-by-acls'] === 'true'
}

/** A server that forwards a call turns the status into 500, which leaves only the text. */
function classify(status: number, text: string): ErrorCode {
  if (status === 401 || status === 403) return 'target_refused'
  if (status === 500 && /(Permission denied|ACL (token )?(not found|expired))\s*$/.test(text)) return 'target_refused'
  if ([429, 502, 503, 504].includes(status) || /No cluster leader/.test(text)) return 'target_unreachable'
  return 'target_rejected'
}
