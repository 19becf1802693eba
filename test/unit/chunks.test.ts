import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { limitsSchema } from '../../core/config/limits.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { storageBoundOf } from '../../core/lifecycle/storage.ts'
import { cutIntoChunks } from '../../store/chunks/cut.ts'

const keyring = new Keyring(generateKey())
const random = randomBytes(300_000).toString('base64')
const resources = JSON.stringify(
  Array.from({ length: 5000 }, (_, n) => ({
    type: 'consul:Keys',
    properties: { keys: [{ path: `a/${n}`, value: n }] },
  })),
)

test.each([
  ['random text', random],
  ['many like resources', resources],
  ['one character', 'x'.repeat(200_000)],
  ['surrogate pairs', `x${'😀'.repeat(100_000)}`],
])('chunks of %s join up again, and each is whole text of a bounded length', (_name, text) => {
  const chunks = cutIntoChunks(text, keyring)
  expect(chunks.join('') === text).toBe(true)
  expect(chunks.filter((chunk) => !chunk.isWellFormed() || chunk.length > 65_537)).toEqual([])
})

test('an insertion changes only the chunks around it', () => {
  const before = new Set(cutIntoChunks(random, keyring))
  const after = cutIntoChunks(`${random.slice(0, 1000)}more${random.slice(1000)}`, keyring)
  expect(after.filter((chunk) => !before.has(chunk)).join('').length).toBeLessThan(random.length / 4)
})

test('where chunks end depends on the key', () => {
  const lengths = (key) => cutIntoChunks(random, key).map(({ length }) => length)
  expect(lengths(new Keyring(generateKey()))).not.toEqual(lengths(keyring))
})

test.each([
  [{ action: 'plan', set: {} }, 0],
  [{ action: 'check' }, 0],
  [{ action: 'release' }, 20],
  [{ action: 'rollback' }, 20],
  [{ action: 'rollback', restores: true }, undefined],
  [{ action: 'destroy', expiry: { id: 'stk', at: '' } }, undefined],
  [{ action: 'apply', repair: { isAutomatic: true } }, undefined],
  [{ action: 'apply', set: {}, rollout: { id: 'rol' } }, undefined],
])('past limits.storage, %j may be sent %s times an hour, or else freely', (request, spare) => {
  expect(storageBoundOf(request, limitsSchema.parse({}))?.spare).toBe(spare)
})
