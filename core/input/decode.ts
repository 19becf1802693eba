import { StackhandError } from '../util/errors.ts'

const BY_BOM: Record<string, string> = { '255,254': 'utf-16le', '254,255': 'utf-16be' }

/** The text of a file, with LF for any line ending. It is UTF-8, unless a BOM says that it is UTF-16. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = BY_BOM[`${bytes[0]},${bytes[1]}`] ?? 'utf-8'
  let text: string
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    throw refusal(new TextDecoder(encoding).decode(bytes), '\uFFFD', `is not valid ${encoding.toUpperCase()}`)
  }
  if (text.includes('\0')) throw refusal(text, '\0', 'holds NUL, as binary data and UTF-16 without a BOM do')
  return text.replace(/^\uFEFF+/, '').replace(/\r\n?/g, '\n')
}

function refusal(text: string, character: string, fault: string): StackhandError {
  const line = text.split(character, 1)[0]?.split('\n').length
  return new StackhandError('bad_request', `line ${line}: the text ${fault}; save it as UTF-8`)
}
