import { type ErrorCode, StackhandError } from '../../core/util/errors.ts'
import { isPlainObject, type Properties } from '../../core/util/json.ts'

export type Query = Record<string, string | string[] | number | boolean | undefined>

/** What a target's config says about the work that is done there. */
export interface TargetSettings {
  datacenter?: string
  namespace?: string
  org?: string
  /** The signers whose certificate requests may be approved. */
  approveSigners?: string[]
}

/**
 * A target's HTTP API, as far as it changes nothing. Workers supply it, with the address and credentials.
 * Each reply has been checked against the provider's `replies.ts`, which has to list the route.
 */
export interface ReadApi {
  settings: TargetSettings
  get<Reply>(path: string, query?: Query): Promise<Reply>
  /** Like `get`, but the server's own 404 gives nothing. `wording` tells it from a proxy's, where no header does. */
  find<Reply>(path: string, query?: Query, wording?: RegExp): Promise<Reply | undefined>
  /** Like `find`, but refuses an answer of which the server says that it has left out what the token may not read. */
  findWhole<Reply>(path: string, query?: Query): Promise<Reply | undefined>
  /** All pages of a list. */
  list<Item>(path: string, query?: Query): Promise<Item[]>
  /** A call with a body that only computes something. */
  ask<Reply>(path: string, body: unknown, query?: Query, method?: 'PUT' | 'POST'): Promise<Reply>
  /** Like `ask`, but gives nothing where that would try again. It is for a caller that has another way to find out. */
  askOnce<Reply>(path: string, body: unknown, query?: Query): Promise<Reply | undefined>
}

export interface Call {
  method: 'GET' | 'PUT' | 'POST' | 'PATCH' | 'DELETE'
  path: string
  body?: unknown
  query?: Query
  headers?: Record<string, string>
  /** Doing it twice is the same as doing it once. */
  repeatable?: boolean
  /** It has a body, but only computes or reads something. */
  onlyAsks?: boolean
}

/** Each of these calls passes the gate. */
export interface WriteApi extends ReadApi {
  send<Reply>(call: Call): Promise<Reply>
  put<Reply>(path: string, body: unknown, query?: Query): Promise<Reply>
  /** A PUT that sets an object whole, and so can be repeated. */
  upsert<Reply>(path: string, body: unknown, query?: Query): Promise<Reply>
  delete<Reply>(path: string, query?: Query): Promise<Reply>
}

/** The target answered, and the answer was no. */
export class Refusal extends StackhandError {
  readonly status: number
  readonly body: string
  retryAfterMs: number | undefined

  constructor(code: ErrorCode, message: string, status: number, body: string) {
    super(code, message)
    this.status = status
    this.body = body
  }
}

/** No answer came, from the server or from anyone in its place. */
export class Unanswered extends StackhandError {}

export function isRefusal(error: unknown, sign: number | RegExp): error is Refusal {
  return error instanceof Refusal && (typeof sign === 'number' ? error.status === sign : sign.test(error.body))
}

/** What a data source has looked up, which has to exist. */
export function existing<Found>(found: Found | undefined, what: string): Found {
  if (found === undefined) throw new StackhandError('not_found', `there is no ${what}`)
  return found
}

export function changedMeanwhile(what: string): StackhandError {
  return new StackhandError('conflict', `${what} was changed by someone else during this run; send the request again`)
}

/** For the failure of a check-and-set. The answer is not quoted, since it may hold the object. */
export function conflictOn({ title }: { title: string }): (error: unknown) => never {
  return (error) => {
    throw isRefusal(error, 409) ? changedMeanwhile(title) : error
  }
}

/** A tagged template in which each value is one path segment, whatever it holds. */
export function route(parts: TemplateStringsArray, ...segments: string[]): string {
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
    throw new StackhandError('invalid_document', 'a name or ID cannot be empty, "." or ".."')
  }
  return String.raw(parts, ...segments.map((segment) => encodeURIComponent(segment.toWellFormed())))
}

/** A failure's JSON body, which Control Plane may put in a list. Empty if it is not JSON. */
export function errorBody(text: string): Properties {
  try {
    const [body] = [JSON.parse(text)].flat()
    return isPlainObject(body) ? body : {}
  } catch {
    return {}
  }
}
