import type { ErrorCode } from './error-codes.ts'

export type { ErrorCode }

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

export const badRequest = (message: string): StackhandError => new StackhandError('bad_request', message)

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

/** Unlike a file that cannot be read, one that is not there may be looked for elsewhere. */
export class MissingFile extends StackhandError {
  constructor(message = 'there is no such file') {
    super('bad_request', message)
  }
}
