import type { Keyring } from '../../core/crypto/keyring.ts'
import { memoize } from '../../core/util/memoize.ts'

const [SHORTEST, LONGEST] = [2048, 65_536]

/** One place in 2^12 ends a chunk, which makes them about 6 KB long. */
const BOUNDARY_BITS = 12

const tableOf = memoize(
  (keyring: Keyring) => new Int32Array(Uint8Array.from(keyring.derive('chunk boundaries', 1024)).buffer),
)

const isHighSurrogate = (code: number): boolean => code >> 10 === 0x36

/**
 * Cuts wherever a rolling hash of the last 32 characters says so. Texts that have a stretch in common therefore have its
 * chunks in common, wherever it lies in each. The hash is keyed, so that the chunks' lengths tell nothing of the text.
 */
export function cutIntoChunks(text: string, keyring: Keyring): string[] {
  const table = tableOf(keyring)
  const chunks: string[] = []
  let start = 0
  let hash = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    hash = ((hash << 1) + (table[code & 255] as number)) | 0
    const length = at + 1 - start
    const isEnd = length >= LONGEST || (length >= SHORTEST && hash >>> (32 - BOUNDARY_BITS) === 0)
    if (!isEnd || isHighSurrogate(code)) continue
    chunks.push(text.slice(start, at + 1))
    start = at + 1
  }
  return start < text.length ? [...chunks, text.slice(start)] : chunks
}
