import { StackhandError } from '../errors.ts'

/** The text of a file as editors and shells save it: UTF-8 or UTF-16, with or without a BOM, any line ending. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = detectEncoding(bytes)
  try {
    // Not every runtime decodes big-endian UTF-16.
    const ordered = encoding === 'utf-16be' ? bytes.map((_, index) => bytes[index ^ 1] ?? 0) : bytes
    const text = new TextDecoder(encoding === 'utf-8' ? 'utf-8' : 'utf-16le', { fatal: true }).decode(ordered)
    return text.replace(/^\uFEFF+/, '').replace(/\r\n?/g, '\n')
  } catch {
    const before = new TextDecoder().decode(bytes).split('\uFFFD')[0] ?? ''
    const where = encoding === 'utf-8' ? `line ${before.split('\n').length}: ` : ''
    throw new StackhandError('bad_request', `${where}the text is not valid ${encoding.toUpperCase()}; save it as UTF-8`)
  }
}

function detectEncoding([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le'
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be'
  return 'utf-8'
}
