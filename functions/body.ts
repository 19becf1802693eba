import type { Limits } from '../core/config/limits.ts'
import { StackhandError } from '../core/errors.ts'
import { decodeText } from '../core/input/decode.ts'
import { type Parsed, parseText } from '../core/input/parse.ts'

const READ_ON_BYTES = 12 * 1024 * 1024

/**
 * Reads a body, and gives the means to parse it, which costs far more.
 * JSON or YAML is told by the content: `Content-Type` is ignored, because `curl -d` and others get it wrong.
 */
export async function readBody(request: Request, limits: Limits, whenEmpty = ''): Promise<() => Parsed> {
  const bytes = await readBytes(request, limits)
  return () => {
    const text = decodeText(bytes) || whenEmpty
    if (text.trim() === '') throw new StackhandError('bad_request', 'the body is empty; send JSON or YAML')
    return parseText(text, 'invalid_document', limits)
  }
}

export async function readBytes({ body }: Request, limits: Limits): Promise<Buffer> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of body ?? []) {
    size += chunk.length
    if (size <= limits.bodyBytes) chunks.push(chunk)
    // A sender that is cut off mid-way sees a broken connection instead of the reason, so we read on for a while.
    else if (size > limits.bodyBytes + READ_ON_BYTES) break
  }
  if (size > limits.bodyBytes) {
    throw new StackhandError('too_large', `the body is over the limit of ${limits.bodyBytes} bytes (limits.bodyBytes)`)
  }
  return Buffer.concat(chunks)
}
