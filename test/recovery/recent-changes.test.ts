import { readdirSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, test, vi } from 'vitest'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { CatchUp } from '../../workers/maintenance/catch-up.ts'
import { LAYOUT } from '../../workers/state/backend.ts'
import { StateCipher } from '../../workers/state/cipher.ts'
import { FileBackend } from '../../workers/state/file-backend.ts'
import { NOTICES_KEPT_MS } from '../../workers/state/notices.ts'
import { keys } from '../support/documents.ts'
import { copyOfRedis } from '../support/redis-copy.ts'
import { fresh } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'

// The catch-up of a second worker, which has no loop, and learns of the first one's work only from the backend.

const app = await startStackhand({}, { worker: false })
const { store } = app
const { redis } = store.db
const backend = new FileBackend('file://.stackhand/state', app.folder)
await backend.prepare()
const cipher = await StateCipher.derive(app.keyring, store.cache)
const catchUp = new CatchUp({ backend, cipher, registry: BUILT_IN, store, log: () => {} })
const versions = vi.spyOn(backend, 'versions')
const isClaimed = async (s) => (await redis.hkeys(KEYS.claims)).some((claim) => claim.includes(`${s}/a`))

/** The first worker runs only for this, so that it restores nothing itself. */
async function create(s) {
  await app.restartWorker()
  await app.apply(s, { k: keys({ [`${s}/a`]: '1' }) }, { drift: false })
  await app.stopWorker()
}

/** The stacks whose states are looked at before a create. */
async function lookedAt() {
  versions.mockClear()
  await catchUp.before('new', 'claims')
  return versions.mock.calls.flatMap(([only]) => only ?? 'all')
}

beforeEach(() => catchUp.run())

test('a create looks only at the states that were published since the last scan, and at each once', async () => {
  const [earlier, later] = [fresh(), fresh()]
  await create(earlier)
  await catchUp.run()
  expect(await lookedAt()).toEqual([])
  await create(later)
  expect(await lookedAt()).toEqual([later])
  expect(await lookedAt()).toEqual([])
})

test('a copy from after the last scan is noticed, even if the state that it lacks was looked at before', async () => {
  const s = fresh()
  const putBack = await copyOfRedis(redis)
  await create(s)
  await lookedAt()
  await putBack()
  await lookedAt()
  expect(await isClaimed(s)).toBe(true)
})

test('a copy from before the last scan is noticed, though nothing was published since', async () => {
  const s = fresh()
  const putBack = await copyOfRedis(redis)
  await create(s)
  await catchUp.run()
  await putBack()
  expect(await lookedAt()).toContain('all')
  expect(await isClaimed(s)).toBe(true)
})

test('a copy that is put back during a scan is noticed', async () => {
  const s = fresh()
  const putBack = await copyOfRedis(redis)
  await create(s)
  vi.spyOn(store.publications, 'noteCompared').mockImplementationOnce(putBack)
  await catchUp.run()
  expect(await lookedAt()).toContain('all')
  expect(await isClaimed(s)).toBe(true)
})

test('a copy that is both made and put back during a scan is noticed', async () => {
  const [s, notices] = [fresh(), backend.notices.bind(backend)]
  let putBack = null
  vi.spyOn(backend, 'notices').mockImplementationOnce(async () => {
    putBack = await copyOfRedis(redis)
    await create(s)
    return notices()
  })
  vi.spyOn(store.publications, 'noteCompared').mockImplementationOnce(() => putBack())
  await catchUp.run()
  await lookedAt()
  expect(await isClaimed(s)).toBe(true)
})

test('a scan is not relied on once notices may have been dropped', async () => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + NOTICES_KEPT_MS)
  expect(await lookedAt().finally(() => clock.mockRestore())).toContain('all')
})

test('a notice is dropped when another is a minute younger, whatever the time is', async () => {
  const folder = join(backend.title, LAYOUT.notices)
  const [oldest, ...others] = readdirSync(folder)
  const date = (name, ms) => utimesSync(join(folder, name), new Date(ms), new Date(ms))
  date(oldest, 0)
  for (const [at, name] of others.entries()) date(name, NOTICES_KEPT_MS + 1000 + at * 1000)
  await backend.forgetOldNotices()
  expect(readdirSync(folder)).toEqual(others)
})
