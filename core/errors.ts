/** Every error code, with the HTTP status it has when the API answers with it. `docs/api.md` explains each. */
export const ERROR_STATUS = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  idempotency_conflict: 409,
  stale_plan: 409,
  stale_revision: 409,
  superseded: 409,
  policy_denied: 403,
  issuer_unreachable: 503,
  wrong_status: 409,
  too_large: 413,
  invalid_document: 422,
  rate_limited: 429,
  queue_full: 429,
  invalid_config: 500,
  internal: 500,
  unavailable: 503,
  target_unreachable: 502,
  target_refused: 502,
  target_rejected: 502,
  unsupported: 502,
  already_exists: 409,
  claimed: 409,
  conflict: 409,
  in_use: 409,
  protected: 409,
  plan_changed: 409,
  deployment_failed: 502,
  timed_out: 504,
  cancelled: 409,
  interrupted: 503,
  lease_lost: 409,
  state_unreadable: 500,
  wrong_key: 500,
  engine_failed: 500,
  too_many_attempts: 500,
} as const

export type ErrorCode = keyof typeof ERROR_STATUS

export interface Problem {
  path: string
  message: string
  line?: number
}

export class StackhandError extends Error {
  readonly code: ErrorCode
  readonly problems: Problem[] | undefined
  /** Seconds after which the same call may succeed. */
  readonly retryAfter: number | undefined
  resource: string | undefined
  /** For a refusal, the stack that was asked about. */
  about: string | undefined

  constructor(
    code: ErrorCode,
    message: string,
    details: { resource?: string; problems?: Problem[]; retryAfter?: number } = {},
  ) {
    super(message)
    this.code = code
    this.resource = details.resource
    this.problems = details.problems
    this.retryAfter = details.retryAfter
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export function asStackhandError(error: unknown, resource?: string): StackhandError {
  const known = error instanceof StackhandError ? error : new StackhandError('internal', messageOf(error))
  if (known !== error && error instanceof Error) known.stack = error.stack
  known.resource ??= resource
  return known
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is StackhandError {
  return error instanceof StackhandError && codes.includes(error.code)
}

export function cannotListen(host: string, port: number, error: unknown): StackhandError {
  const { code } = error as { code?: string }
  const why = code === 'EADDRINUSE' ? 'the port is in use; pick another with --port' : code
  return new StackhandError('invalid_config', `cannot listen on ${host}:${port}: ${why}`)
}
