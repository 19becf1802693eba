import { isUtf8 } from 'node:buffer'

// Bytes that are not UTF-8 travel as text in which each byte from 0x80 up is a lone surrogate. No real text has those,
// so the bytes compare exactly, and can be refused wherever text is needed.
const OFFSET = 0xdc00
const RAW_BYTE = /([\uDC80-\uDCFF])/u

export const NOT_TEXT = 'holds binary bytes that are not UTF-8 text; fn::toBase64 makes text of them'

export function bytesAsText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString()
  return bytes.toString('latin1').replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(OFFSET + byte.charCodeAt(0)))
}

export function bytesOf(text: string): Buffer {
  // This is room enough, since a raw byte counts as three. A buffer for each would take a second for one large value.
  const bytes = Buffer.alloc(Buffer.byteLength(text))
  let length = 0
  for (const [index, part] of text.split(RAW_BYTE).entries()) {
    if (index % 2 === 1) bytes[length++] = part.charCodeAt(0) - OFFSET
    else if (part) length += bytes.write(part, length)
  }
  return bytes.subarray(0, length)
}

export function isBinary(value: unknown): boolean {
  return typeof value === 'string' && RAW_BYTE.test(value)
}
