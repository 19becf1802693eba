import type { Dispatcher } from 'undici'
import type { PackageName } from '../../core/config/target.ts'
import type { ErrorCode } from '../../core/errors.ts'
import { isPlainObject } from '../../core/json.ts'
import { errorBody, type Query } from '../../stacks/api.ts'

export interface Answer {
  status: number
  headers: Dispatcher.ResponseData['headers']
  text: string
}

/** How one product's HTTP API says things. */
export interface Dialect {
  product: string
  /** Whether a 404 is the server's word on the object. A proxy's 404 must not be taken for "it is gone". */
  saysGone(answer: Answer): boolean
  /** Whether the answer is empty because the token may not see the object. */
  hides?(answer: Answer): boolean
  /** The kind of a failure, where its status does not tell. */
  classify?(answer: Answer): ErrorCode | undefined
  /** The part of a failure's body that is meant for people. */
  reason?(answer: Answer): string | undefined
  nextPage?(answer: Answer): Query | undefined
}

export const DIALECTS: Record<PackageName, Dialect> = {
  nomad: {
    product: 'Nomad',
    saysGone: ({ headers }) => 'x-nomad-index' in headers,
    classify: classifyHashicorp,
    nextPage: ({ headers: { 'x-nomad-nexttoken': token } }) => (token ? { next_token: token } : undefined),
  },
  consul: {
    product: 'Consul',
    saysGone: ({ headers }) => 'x-consul-index' in headers,
    hides: ({ headers, status, text }) =>
      headers['x-consul-results-filtered-by-acls'] === 'true' && (status === 404 || text.trim() === 'null'),
    classify: classifyHashicorp,
  },
  kubernetes: {
    product: 'Kubernetes',
    // A 404 for an API version that is not served names no object.
    saysGone(answer) {
      const { kind, details } = errorBody(answer.text)
      return kind === 'Status' && isPlainObject(details) && details.name !== undefined
    },
    reason: messageIn,
  },
  cpln: {
    product: 'Control Plane',
    // Nothing in its 404 is known to tell.
    saysGone: () => false,
    // Unlike a rate limit, a quota does not pass.
    classify: ({ status, text }) => (status === 429 && /quota/i.test(text) ? 'target_rejected' : undefined),
    reason: messageIn,
  },
}

/** A server that forwards a call turns the status into 500, which leaves only the text. */
function classifyHashicorp({ status, text }: Answer): ErrorCode | undefined {
  if (status === 500 && /(Permission denied|ACL (token )?(not found|expired))\s*$/.test(text)) return 'target_refused'
  if (status === 501 || /is unlicensed|json: unknown field|Consul Enterprise feature/.test(text)) return 'unsupported'
  return /No cluster leader/.test(text) ? 'target_unreachable' : undefined
}

function messageIn({ text }: Answer): string | undefined {
  const { message } = errorBody(text)
  return typeof message === 'string' ? message : undefined
}
