/** What Slack or GitHub said or did instead of what was asked. */
export class ServiceError extends Error {
  /** An HTTP status, or Slack's word for it. */
  readonly reason: number | string | undefined
  /** No later attempt could do better. */
  readonly final: boolean
  readonly retryAfterMs: number | undefined

  constructor(message: string, details: { reason?: number | string; final?: boolean; retryAfterMs?: number } = {}) {
    super(message)
    this.reason = details.reason
    this.final = details.final ?? false
    this.retryAfterMs = details.retryAfterMs
  }
}

export function failedWith(error: unknown, ...reasons: (number | string)[]): error is ServiceError {
  return error instanceof ServiceError && reasons.some((reason) => reason === error.reason)
}

/** For a `catch` that takes these failures as "nothing there". */
export function unless(...reasons: (number | string)[]): (error: unknown) => Promise<undefined> {
  return async (error) => (failedWith(error, ...reasons) ? undefined : Promise.reject(error))
}
