import { messageOf } from '../../core/util/errors.ts'
import { retryAfter } from '../../core/util/retry-after.ts'
import { ServiceError } from '../../core/util/service-error.ts'

/** The query of a GET, and the JSON body of any other call. */
type Fields = Record<string, unknown>

export interface Service {
  title: string
  apiUrl: string
  /** The repository's path in the API. A path that does not start with a slash is under it. */
  root: string
  timeoutMs: number
  /** A bearer token. It is asked for `anew` after the last one was refused. */
  token(anew: boolean): Promise<string | undefined> | string | undefined
}

export const PAGE = 100
const MOST_ITEMS = 5000
const USUAL_PAUSE_MS = 60_000

/** A git host's REST API for one repository. It makes each call once; retries are the delivery queue's business. */
export class RestClient {
  private readonly service: Service
  private wasRefused = false

  constructor(service: Service) {
    this.service = service
  }

  get<Reply>(path: string, query: Fields = {}): Promise<Reply> {
    return this.call('GET', path, query)
  }

  async call<Reply>(method: string, path: string, fields: Fields): Promise<Reply> {
    return this.json(await this.send(method, path, fields))
  }

  /** Stops reading once it has more than `most` bytes. */
  async bytes(path: string, most: number): Promise<Buffer> {
    const chunks: Uint8Array[] = []
    let size = 0
    for await (const chunk of (await this.send('GET', path, {})).body ?? []) {
      chunks.push(chunk)
      size += chunk.length
      if (size > most) break
    }
    return Buffer.concat(chunks)
  }

  /** Ends early for a very long list. `field` names the list, where a page is more than that. */
  async *pages<Item>(path: string, query: Fields = {}, field?: string): AsyncGenerator<Item[], void> {
    for (let page = 1, count = 0; count < MOST_ITEMS; page++) {
      const response = await this.send('GET', path, { ...query, per_page: PAGE, page })
      const reply = await this.json<Item[] & Record<string, Item[] | null>>(response)
      const items = (field ? reply[field] : reply) ?? []
      count += items.length
      yield items
      // A host that gives the total may have smaller pages than we ask for.
      const total = response.headers.get('x-total-count')
      if (total ? items.length === 0 || count >= Number(total) : items.length < PAGE) return
    }
  }

  /** Gives nothing unless it can give them all. */
  async all<Item>(path: string, query: Fields = {}, field?: string): Promise<Item[] | undefined> {
    const all: Item[] = []
    for await (const items of this.pages<Item>(path, query, field)) all.push(...items)
    return all.length < MOST_ITEMS ? all : undefined
  }

  private async send(method: string, path: string, fields: Fields): Promise<Response> {
    const { title, apiUrl, root, timeoutMs, token } = this.service
    const place = path.startsWith('/') ? path : [root, path].filter(Boolean).join('/')
    const url = new URL(apiUrl.replace(/\/+$/, '') + place)
    if (method === 'GET') url.search = String(new URLSearchParams(fields as Record<string, string>))
    const authorization = `Bearer ${await token(this.wasRefused)}`
    // The error that fetch has for this would quote the token.
    if (/[^\x20-\x7e]/.test(authorization)) throw new ServiceError(`the token for ${title} is not one line of ASCII`)
    const response = await fetch(url, {
      method,
      headers: {
        authorization,
        accept: 'application/json',
        'content-type': 'application/json',
        'user-agent': 'stackhand',
      },
      body: method === 'GET' ? undefined : JSON.stringify(fields),
      // After a 301, which Gitea gives for a renamed repository, fetch would send a GET instead and seem to succeed.
      redirect: method === 'GET' ? 'follow' : 'manual',
      signal: AbortSignal.timeout(timeoutMs),
    }).catch((error) => {
      throw new ServiceError(`${title} cannot be reached: ${messageOf(error.cause ?? error)}`)
    })
    this.wasRefused = response.status === 401
    if (response.ok) return response
    const { message, error } = ((await response.json().catch(() => null)) ?? {}) as Fields
    const moved = response.status < 400 && "it has moved; correct the repository's name or the hook's apiUrl"
    const why = moved || message || error || response.statusText
    const words = typeof why === 'string' ? why : JSON.stringify(why)
    throw refusal(`${title} answers ${response.status} to ${method} ${place}: ${words}`, response)
  }

  private async json<Reply>(response: Response): Promise<Reply> {
    try {
      return (await response.json()) as Reply
    } catch (error) {
      const why =
        error instanceof SyntaxError ? "is not JSON; check the hook's apiUrl" : `broke off: ${messageOf(error)}`
      throw new ServiceError(`${this.service.title}'s answer ${why}`)
    }
  }
}

export function refusal(message: string, { status, headers }: Pick<Response, 'status' | 'headers'>): ServiceError {
  const pause = headers.get('retry-after') ?? undefined
  const isUsedUp = headers.get('x-ratelimit-remaining') === '0'
  // A limit may come as a 403 that only its words tell from a lack of permission.
  if (status === 429 || (status === 403 && (pause || isUsedUp || /rate limit/i.test(message)))) {
    const untilReset = isUsedUp ? Number(headers.get('x-ratelimit-reset')) * 1000 - Date.now() : 0
    return new ServiceError(message, { retryAfterMs: retryAfter(pause) || untilReset || USUAL_PAUSE_MS })
  }
  const final = status < 500 && status !== 401 && status !== 409
  return new ServiceError(message, { reason: status, final, downForMs: retryAfter(pause) })
}
