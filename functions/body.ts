import { StackhandError } from '../core/errors.ts'
import { decodeText } from '../core/input/decode.ts'
import { type Parsed, parseText } from '../core/input/parse.ts'
import { MAX_REQUEST_BYTES } from '../core/request.ts'

/** Reads JSON or YAML by its content. `Content-Type` is ignored, because `curl -d` and others get it wrong. */
export async function readBody({ body }: Request): Promise<Parsed> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of body ?? []) {
    size += chunk.length
    if (size <= MAX_REQUEST_BYTES) chunks.push(chunk)
    // A sender that is cut off mid-way sees a broken connection instead of the reason, so we read on for a while.
    else if (size > 4 * MAX_REQUEST_BYTES) break
  }
  if (size > MAX_REQUEST_BYTES) {
    throw new StackhandError('too_large', `the body is over the limit of ${MAX_REQUEST_BYTES / 1024 / 1024} MiB`)
  }
  const text = decodeText(Buffer.concat(chunks))
  if (text.trim() === '') throw new StackhandError('bad_request', 'the body is empty; send JSON or YAML')
  return parseText(text)
}
