/** What an outside service said or did instead of what was asked. */
export class ServiceError extends Error {
  /** An HTTP status, or Slack's word for it. */
  readonly reason: number | string | undefined
  /** No later attempt could do better. */
  readonly final: boolean
  /** It throttles us, which counts as no failure. */
  readonly retryAfterMs: number | undefined
  /** It has failed, and asks for this long a pause at least. */
  readonly downForMs: number | undefined

  constructor(
    message: string,
    details: { reason?: number | string; final?: boolean; retryAfterMs?: number; downForMs?: number } = {},
  ) {
    super(message)
    this.reason = details.reason
    this.final = details.final ?? false
    this.retryAfterMs = details.retryAfterMs
    this.downForMs = details.downForMs
  }
}

export function failedWith(error: unknown, ...reasons: (number | string)[]): error is ServiceError {
  return error instanceof ServiceError && reasons.some((reason) => reason === error.reason)
}

/** For a `catch` that takes these failures as "nothing there". */
export function unless(...reasons: (number | string)[]): (error: unknown) => Promise<undefined> {
  return async (error) => (failedWith(error, ...reasons) ? undefined : Promise.reject(error))
}
