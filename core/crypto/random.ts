import { randomBytes } from 'node:crypto'

const POOL_BYTES = 4096

let unused = Buffer.alloc(0)

/** For nonces and IDs. Asking for random bytes costs as much as an encryption, so they are fetched for many at once. */
export function pooledRandomBytes(count: number): Buffer {
  if (unused.length < count) unused = randomBytes(Math.max(count, POOL_BYTES))
  const bytes = unused.subarray(0, count)
  unused = unused.subarray(count)
  return bytes
}
