import type { ErrorCode, Problem } from '../../../../core/util/errors.ts'
import { CONSOLE_HEADER } from '../../../auth/protocol.ts'

/** Sent to the window when the API no longer knows who we are. */
export const SESSION_ENDED = 'stackhand:session-ended'

const TIMEOUT_MS = 30_000

/** The API says these for a program, or for someone at a terminal. */
export const PLAIN_WORDS: Partial<Record<ErrorCode, string>> = {
  idempotency_conflict: 'This has been sent already, with another reason or time. Find it under Requests.',
  stale_plan: 'The plan has changed since it was shown, so nothing was done. Look at the new one first.',
  stale_revision: 'The stack has changed since this was planned, so nothing was done.',
}

export class ApiError extends Error {
  /** 0 if there was no answer. */
  readonly status: number
  readonly code: ErrorCode | undefined
  readonly problems: Problem[]

  constructor(
    status: number,
    { message, code, problems }: { message: string; code?: ErrorCode; problems?: Problem[] },
  ) {
    super((code && PLAIN_WORDS[code]) ?? message.replace(', with the same Idempotency-Key', ' in a moment'))
    this.status = status
    this.code = code
    this.problems = problems ?? []
  }
}

/** A template tag that keeps each value inside its own segment of a path. */
export function route(texts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(texts, ...values.map((value) => encodeURIComponent(value)))
}

export function get<Reply>(path: string): Promise<Reply> {
  return call(path, { method: 'GET' })
}

export function post<Reply>(path: string, body: object = {}, headers: Record<string, string> = {}): Promise<Reply> {
  return call(path, { method: 'POST', body: JSON.stringify(body), headers })
}

async function call<Reply>(path: string, init: RequestInit): Promise<Reply> {
  const headers = { ...init.headers, [CONSOLE_HEADER]: '1' }
  const response = await fetch(path, { ...init, headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new ApiError(0, { message: 'stackhand cannot be reached; check your connection' })
  })
  const body = await response.json().catch(() => undefined)
  if (response.ok && body !== undefined) return body
  if (response.status === 401 && path.startsWith('/v1/') && path !== '/v1/me') dispatchEvent(new Event(SESSION_ENDED))
  const message = `the server answered ${response.status}, and not as stackhand does`
  throw new ApiError(response.status, body?.error?.message ? body.error : { message })
}
