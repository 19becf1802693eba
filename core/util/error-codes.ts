type Codes = Record<string, [status: number, meaning: string]>

/** What the API answers with. */
export const ANSWERED = {
  bad_request: [400, 'The body is empty or cannot be decoded, or a parameter is wrong'],
  unauthorized: [401, 'The token is missing, unknown, expired or refused, or the session has ended'],
  forbidden: [403, "The caller lacks a permission, or has reached a role's limit. A worker can find this too"],
  not_found: [404, 'The route, request or stack does not exist, or a worker found nothing to import, read or release'],
  idempotency_conflict: [409, 'The `Idempotency-Key` has already been used with another body'],
  stale_plan: [409, 'The digest in an approval, or in `ifPlan`, is not that of the current plan'],
  name_taken: [
    409,
    "Someone else's open request has reserved the name, or a template would replace a stack that is something else. It can also be in a record",
  ],
  stale_revision: [409, 'The stack is not at `ifRevision`. It can also be in a record'],
  wrong_status: [409, "The request's status no longer allows this, for example because it has finished"],
  too_large: [413, 'The body is over `limits.bodyBytes`'],
  invalid_document: [
    422,
    'The document has mistakes, which `problems` lists. A worker reports those that only the target can show, such as a job file that Nomad cannot parse',
  ],
  rate_limited: [429, 'The caller has sent too many requests this minute. See `Retry-After`'],
  queue_full: [429, 'The caller has too many requests open. See `Retry-After`'],
  storage_full: [
    429,
    'The caller has more in Redis than `limits.storage` allows. Trying again soon does not help. It can also be in a record',
  ],
  wrong_key: [500, 'The data was encrypted with another `STACKHAND_KEY`'],
  invalid_config: [500, 'The configuration has a mistake, which the message names'],
  internal: [500, 'stackhand met an unexpected error. Its log has the details'],
  issuer_unreachable: [503, "The keys of a JWT's issuer cannot be fetched"],
  unavailable: [503, 'Redis is down or full. Retry with the same `Idempotency-Key`'],
} satisfies Codes

/** What only a worker finds out, and so shows in a record. */
export const RECORDED = {
  target_unreachable: [
    502,
    'The target was down, had no leader or gave no answer of its own, through all of `limits.retry`',
  ],
  target_refused: [502, "The target refused the token in stackhand's configuration"],
  target_rejected: [502, 'The target rejected a call. The message quotes its answer'],
  unsupported: [502, 'The target lacks a feature, or did not store a property; the message names it'],
  verification_failed: [
    502,
    'The target accepted a write or a delete, but reading it back shows otherwise; the message names the property',
  ],
  already_exists: [409, "The object exists and is not the stack's; the message gives the `import` to use"],
  claimed: [409, 'Another stack, or another resource of this one, manages the object'],
  conflict: [409, 'Someone changed the object during the run; send the request again'],
  in_use: [
    409,
    "The delete would also remove others' services, jobs, routes or storage, or other stacks read this one",
  ],
  policy_denied: [403, 'A policy rule denied the request, or could not be evaluated'],
  superseded: [409, 'With the status `expired`: a later request changed the stack while it waited'],
  not_promoted: [409, 'With the status `expired`: nobody promoted its canaries within `limits.approval`'],
  window_missed: [409, 'With the status `expired`: it had not begun by its `notAfter`'],
  protected: [409, 'The plan deletes or replaces a protected resource'],
  plan_changed: [
    409,
    'A value that the plan could not know calls for a replacement, an import or an approval; send the request again',
  ],
  deployment_failed: [
    502,
    "A job did not come up, or a batch job failed. The message gives Nomad's reason and the task's",
  ],
  timed_out: [504, 'A resource took longer than its `customTimeouts`, or the request passed its deadline'],
  cancelled: [409, 'The request was cancelled while it ran'],
  state_unreadable: [
    500,
    'The state is missing, outdated, damaged or from a newer version, or its backend refuses the worker',
  ],
  engine_failed: [500, 'Pulumi or its runner failed or died three times; what was done is kept'],
  interrupted: [503, 'Redis was restored from a backup that was made before the request had ended'],
  lease_lost: [409, "Only in a worker's log: another worker has taken the stack over"],
  too_many_attempts: [500, 'Eight workers in a row died while they ran the request'],
} satisfies Codes

export const ERROR_CODES = { ...ANSWERED, ...RECORDED }

export type ErrorCode = keyof typeof ERROR_CODES

export const statusOf = (code: ErrorCode): number => ERROR_CODES[code][0]
