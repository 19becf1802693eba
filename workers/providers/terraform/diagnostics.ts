import { StackhandError } from '../../../core/util/errors.ts'
import { formatPath, type Path } from '../../../core/util/paths.ts'
import { Refusal, Unanswered } from '../../../stacks/provider/api.ts'
import type { Reply, WirePath } from './protocol.ts'

// The one place where a provider's own words are read. The protocol gives an error no kind.

const ERROR = 1
const LONGEST_QUOTE = 2000
const STATUS = /\b(?:code|status):? '?([45]\d\d)\b/i
const NO_ANSWER = /dial tcp|connection reset|: EOF|i\/o timeout|deadline exceeded|Client\.Timeout|tls: |x509: /

export const CANNOT_IMPORT = /doesn't support import|Import Not Implemented/
/** How Terraform's SDK reports an import whose own read has found nothing. */
export const NOTHING_TO_IMPORT = /resource missing an identifier during ImportResourceState/

/** The error in a reply, if it has one. With `blamed`, one that does not come from the server is that of the input. */
export function errorIn(
  title: string,
  { diagnostics = [] }: Reply,
  blamed?: 'invalid_document' | 'invalid_config',
): StackhandError | undefined {
  const errors = diagnostics.filter(({ severity }) => severity === ERROR)
  if (errors.length === 0) return undefined
  const lines = errors.map(({ attribute, summary, detail }) =>
    [formatPath(pathOf(attribute)), summary, detail].filter(Boolean).join(': '),
  )
  const text = lines.join('; ').trim()
  // Whole words go, so that no start of a secret is left that the redactor would not know.
  const quote = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).replace(/\S*$/, '')}…` : text
  const [message, status] = [`${title} says: ${quote}`, Number(STATUS.exec(text)?.[1])]
  if (status === 401 || status === 403) return new Refusal('target_refused', message, status, text)
  if (status === 429 || status >= 502) return new Refusal('target_unreachable', message, status, text)
  if (!status && NO_ANSWER.test(text)) return new Unanswered('target_unreachable', message)
  if (!status && blamed) return new StackhandError(blamed, message)
  // As after a 500, the gate looks whether a write has happened all the same.
  return new Refusal('target_rejected', message, status || 500, text)
}

export function pathOf({ steps = [] }: WirePath = {}): Path {
  return steps.map(({ attribute, key, index }) => attribute ?? key ?? index ?? 0)
}
