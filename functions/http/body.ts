import type { Limits } from '../../core/config/limits.ts'
import { decodeText } from '../../core/input/decode.ts'
import { type Parsed, parseText } from '../../core/input/parse.ts'
import { StackhandError } from '../../core/util/errors.ts'

const READ_ON_BYTES = 12 * 1024 * 1024

/**
 * Reads a body, and gives the means to parse it, which costs far more.
 * JSON or YAML is told by the content: `Content-Type` is ignored, because `curl -d` and others get it wrong.
 */
export async function readBody(request: Request, limits: Limits, whenEmpty = ''): Promise<() => Parsed> {
  const bytes = await readBytes(request, limits)
  return () => parseBody(bytes, limits, whenEmpty)
}

export function parseBody(bytes: Buffer, limits: Limits, whenEmpty = ''): Parsed {
  const text = decodeText(bytes) || whenEmpty
  if (text.trim() === '') throw new StackhandError('bad_request', 'the body is empty; send JSON or YAML')
  return parseText(text, 'invalid_document', limits)
}

export async function readBytes(request: Request, { bodyBytes: most }: Limits): Promise<Buffer> {
  // A server holds a body to its declared length, and gives it whole far more cheaply than as a stream.
  const length = Number(request.headers.get('content-length'))
  const isSmall = length > 0 && length <= most && !request.headers.has('transfer-encoding')
  const bytes = isSmall ? Buffer.from(await request.arrayBuffer()) : await readStream(request, most)
  if (bytes && bytes.length <= most) return bytes
  throw new StackhandError('too_large', `the body is over the limit of ${most} bytes (limits.bodyBytes)`)
}

/** Gives nothing if there are more than `most` bytes. */
async function readStream({ body }: Request, most: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of body ?? []) {
    size += chunk.length
    if (size <= most) chunks.push(chunk)
    // A sender that is cut off mid-way sees a broken connection instead of the reason, so we read on for a while.
    else if (size > most + READ_ON_BYTES) break
  }
  return size <= most ? Buffer.concat(chunks) : undefined
}
