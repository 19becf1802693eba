import { createHash } from 'node:crypto'

/** A stream of choices that depends only on the seed and its own name, however the streams interleave. */
export function randomFor(seed, name) {
  let drawn = 0
  const next = () => createHash('sha256').update(`${seed} ${name} ${drawn++}`).digest().readUInt32BE() / 2 ** 32
  return {
    chance: (share) => next() < share,
    between: (low, high) => low + Math.floor(next() * (high - low + 1)),
    pick: (items) => items[Math.floor(next() * items.length)],
  }
}
