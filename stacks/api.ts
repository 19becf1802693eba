import { type ErrorCode, StackhandError } from '../core/errors.ts'

export type Query = Record<string, string | number | boolean | undefined>

/** A target's HTTP API, as far as it changes nothing. Workers supply it, with the address and credentials. */
export interface ReadApi {
  /** What the target's config gives as the place to work in. */
  defaults: { datacenter?: string; namespace?: string }
  get<Reply>(path: string, query?: Query): Promise<Reply>
  /** Like `get`, but a 404 gives nothing. */
  find<Reply>(path: string, query?: Query): Promise<Reply | undefined>
  /** A PUT that only computes something. */
  ask<Reply>(path: string, body: unknown, query?: Query): Promise<Reply>
}

/** Each of these calls passes the gate. */
export interface WriteApi extends ReadApi {
  put<Reply>(path: string, body: unknown, query?: Query): Promise<Reply>
  delete<Reply>(path: string, query?: Query): Promise<Reply>
}

/** The target answered, and the answer was no. */
export class Refusal extends StackhandError {
  readonly status: number
  readonly body: string

  constructor(code: ErrorCode, message: string, status: number, body: string) {
    super(code, message)
    this.status = status
    this.body = body
  }
}

export function changedMeanwhile(what: string): StackhandError {
  return new StackhandError('conflict', `${what} was changed by someone else during this run; send the request again`)
}

/** A tagged template in which each value is one path segment, whatever it holds. */
export function route(parts: TemplateStringsArray, ...segments: string[]): string {
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
    throw new StackhandError('invalid_document', 'a name or ID cannot be empty, "." or ".."')
  }
  return String.raw(parts, ...segments.map((segment) => encodeURIComponent(segment.toWellFormed())))
}
