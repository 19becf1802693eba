import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { openBackup } from '../../cli/backup-file.ts'
import { refuseToLoseHistory } from '../../cli/backup-history.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { startServer } from '../../functions/node.ts'
import { freePort } from '../../infra/sandbox/ports.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { connect } from '../../store/redis/connection.ts'
import { Database } from '../../store/redis/database.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { ownKeys, readKey } from '../../store/redis/raw.ts'
import { keys, ops, prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { afterFile, apiClient, QUIET, scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const change = (s, value = '1') => ({ stack: s, resources: { k: keys({ [`${s}/a`]: value }) } })
const succeeded = { code: 0, stderr: '' }
const refusal = (words) => ({ code: 1, stderr: expect.stringContaining(words) })

/** All that is stored in Redis and in the state backend, but for the counts of calls, which expire. */
async function everything({ store, stateFile }) {
  const found = {}
  for await (const key of ownKeys(store.db.redis))
    if (!key.startsWith(KEYS.rate(''))) found[key] = await readKey(store.db.redis, key)
  const folder = join(stateFile('any'), '..')
  for (const name of readdirSync(folder)) found[name] = readFileSync(join(folder, name), 'utf8')
  return found
}

describe('after Redis is lost', async () => {
  const app = await startStackhand({ targets: { test: target(QUIET) } })
  const { redis } = app.store.db
  const [s, other] = [fresh(), fresh()]
  const file = join(app.folder, 'backup.jsonl')
  const resources = { k: keys({ [`${s}/a`]: { 'fn::secret': 'hush-hush' } }), p: prefix(`${s}/p/`, { a: '1' }) }

  test('rebuild restores stacks with their documents and claims', async () => {
    await (await app.as('founder', 'operator')).apply(s, resources, { outputs: { v: '${k.keys[0].value}' } })
    const before = await app.get(`/v1/stacks/${s}`)
    await app.stopWorker()
    await redis.flushall()
    expect(await app.cli(['rebuild'])).toMatchObject({ ...succeeded, stdout: expect.stringContaining('1 restored') })
    await app.restartWorker()

    const api = await app.as('new', 'admin')
    const drift = { ...before.drift, status: 'unknown', checkedAt: null, since: null }
    expect(await api.get(`/v1/stacks/${s}`)).toEqual({ ...before, drift })
    expect(await api.get(`/v1/stacks/${s}/outputs?reveal=true`)).toEqual({ v: 'hush-hush' })
    const theft = { stack: other, resources: { k: keys({ [`${s}/p/a`]: '2' }, { import: `${s}/p/a` }) } }
    expect((await api.fail(theft)).code).toBe('claimed')
    await kv.set(`${s}/p/a`, 'by hand')
    expect(ops(await api.check(s))).toEqual(['update p'])
    expect((await app.cli(['rebuild'])).stdout).toContain('0 restored, 1 already')
  })

  test('restore brings back tokens and history, takes stacks from the newer state, and runs nothing stale', async () => {
    const api = await app.as('keeper', 'admin')
    const key = { 'idempotency-key': fresh(), prefer: 'wait=100' }
    const old = await api.submit(change(other, '1'), key)
    await app.stopWorker()
    const waiting = await api.submit(change(other, '2'))
    const audit = await api.get('/v1/audit')
    expect(await app.cli(['backup', file])).toMatchObject(succeeded)
    expect(readFileSync(file, 'utf8')).not.toMatch(/keeper|hush|stackhand:/)
    await app.restartWorker()
    await api.apply(other, { k: keys({ [`${other}/b`]: '3' }) })
    await app.stopWorker()
    expect(await app.cli(['restore', file])).toMatchObject(refusal('restore into an empty one'))

    await redis.flushall()
    await app.restartWorker()
    await app.stopWorker()
    expect(await app.store.stacks.names()).toEqual([s, other].sort())
    expect(await app.cli(['backup', file])).toMatchObject(refusal('nothing to back up'))
    expect(await app.cli(['restore', file])).toMatchObject({
      ...succeeded,
      stdout: expect.stringContaining(waiting.id),
    })
    await app.restartWorker()
    expect(await api.submit(change(other, '1'), key)).toEqual(old)
    expect((await api.get('/v1/audit')).items.slice(2)).toEqual(audit.items)
    expect(await api.record(waiting.id)).toMatchObject({ status: 'failed', error: { code: 'interrupted' } })
    expect(await api.check(other)).toMatchObject({ changes: [], revision: 3 })
    expect((await api.get(`/v1/requests?stack=${other}&limit=3`)).items.map(({ id }) => id).slice(1)).toEqual([
      waiting.id,
      old.id,
    ])
    await api.apply(fresh(), { k: keys({ [`${other}/a`]: 'free again' }) })
  })

  test('a backup that is damaged is refused by cause, and one that was only saved on Windows is read', async () => {
    const lines = readFileSync(file, 'utf8').split('\n')
    const read = (text) => {
      writeFileSync(`${file}.variant`, text)
      return openBackup(`${file}.variant`, app.keyring)
    }
    await expect(read(lines.slice(0, -2).join('\n'))).rejects.toThrow('cut short')
    await expect(read(lines.toSpliced(2, 1).join('\n'))).rejects.toThrow('line 3 is damaged')
    await expect(read(lines.join('\n').replace('Backup":2', 'Backup":3'))).rejects.toThrow('has format 3')
    await expect(read('stack: shop')).rejects.toThrow('not a file that "stackhand backup" wrote')
    await expect(openBackup(`${file}.missing`, app.keyring)).rejects.toThrow('no such file')
    expect((await read(`\uFEFF${lines.join('\r\n')}\r\n`)).header.keys).toEqual([app.keyring.id])
  })

  test('a wrong key is refused and changes nothing, also on an empty Redis', async () => {
    const empty = await startRedis(scratchFolder())
    afterFile(empty.stop)
    await app.stopWorker()
    const before = await everything(app)
    const wrong = { STACKHAND_KEY: generateKey() }
    const onEmpty = { ...wrong, STACKHAND_REDIS_URL: empty.url }
    const tries = [
      ['serve', wrong],
      [`backup ${file}.2`, wrong],
      ['worker', onEmpty],
      ['rebuild', onEmpty],
      [`restore ${file}`, onEmpty],
    ]
    for (const [args, env] of tries)
      expect(await app.cli(args.split(' '), env)).toMatchObject(refusal('STACKHAND_KEY is not the key'))
    expect([await everything(app), existsSync(`${file}.2`)]).toEqual([before, false])
    expect(await app.cli(['token', 'list'], { STACKHAND_REDIS_URL: empty.url })).toMatchObject(succeeded)
  })
})

test('a backup replaces only one whose audit log this Redis continues', async () => {
  const app = await startStackhand({}, { worker: false })
  const { db, tokens, audit } = app.store
  const file = join(app.folder, 'nightly')
  const mayReplace = (key = app.env.STACKHAND_KEY) =>
    refuseToLoseHistory(file, new Database(db.redis, new Keyring(key)))
  writeFileSync(file, '')
  expect(await app.cli(['backup', file])).toMatchObject(succeeded)
  await tokens.create('second', ['viewer'])
  expect(await app.cli(['backup', file])).toMatchObject(succeeded)
  const full = readFileSync(file, 'utf8')

  await expect(mayReplace(generateKey())).rejects.toThrow('is not the key of this backup')
  await audit.add({ event: 'key.rotated', by: 'cli' })
  await mayReplace(generateKey())
  writeFileSync(file, full.slice(0, -20))
  await expect(mayReplace()).rejects.toThrow('is damaged')
  writeFileSync(file, full)

  await db.redis.ltrim('stackhand:audit', 0, 0)
  await expect(mayReplace(), 'an older copy').rejects.toThrow('does not continue its audit log')
  await db.redis.multi().del('stackhand:audit').set('stackhand:audit-dropped', 2).exec()
  await mayReplace()

  await db.redis.flushall()
  for (const name of ['one', 'two', 'three']) await tokens.create(name, ['admin'])
  expect(await app.cli(['backup', file])).toMatchObject(refusal('does not continue its audit log'))
  expect(readFileSync(file, 'utf8')).toBe(full)
})

test('a Redis in cluster mode is refused by name', async () => {
  const app = await startStackhand({}, { worker: false })
  const folder = scratchFolder()
  const more = ['cluster-enabled yes', `cluster-port ${await freePort()}`, `dir ${folder}`]
  const cluster = await startRedis(folder, { more })
  afterFile(cluster.stop)
  const env = { STACKHAND_REDIS_URL: cluster.url }
  expect(await app.cli(['worker'], env), 'without slots').toMatchObject(refusal('Redis is in cluster mode'))
  const client = connect(cluster.url)
  afterFile(() => client.disconnect())
  await client.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16383)
  await expect.poll(() => client.call('CLUSTER', 'INFO')).toContain('cluster_state:ok')
  expect(await app.cli(['serve'], env)).toMatchObject(refusal('Redis is in cluster mode'))
  expect((await app.cli(['doctor'], env)).stdout).toContain('FAIL Redis: Redis is in cluster mode')
})

test('the key can be rotated while a worker runs, and nothing needs the old one afterwards', async () => {
  const app = await startStackhand({}, { worker: false })
  const [s, key] = [fresh(), generateKey()]
  const request = {
    stack: s,
    resources: { k: keys({ [`${s}/a`]: { 'fn::secret': 'hush-hush' } }), n: { type: 'nomad:Namespace' } },
    outputs: { v: '${k.keys[0].value}' },
    reason: 'before the rotation',
  }
  const outdated = await app.spawnWorker()
  const first = await app.succeed(request)
  const file = join(app.folder, 'backup')
  expect(await app.cli(['backup', file])).toMatchObject(succeeded)
  const both = { STACKHAND_KEY: `${key},${app.env.STACKHAND_KEY}` }
  expect(await app.cli(['rotate-key'], both)).toMatchObject(refusal('still writes with the key'))
  const during = await app.spawnWorker(both)
  expect(await outdated.ended).toMatchObject(refusal('give both, as NEW,OLD'))
  await app.stopServer()
  expect(await app.cli(['rotate-key'], both)).toMatchObject({
    ...succeeded,
    stdout: expect.stringContaining('1 states'),
  })
  await during.stop()
  expect(JSON.stringify(await everything(app))).not.toContain(app.keyring.id)
  expect(await app.cli(['token', 'list'])).toMatchObject(refusal('STACKHAND_KEY is not the key'))

  const settings = { ...app.configure({}), redisUrl: app.redis.url, log() {}, host: '127.0.0.1', port: 0 }
  const server = await startServer({ ...settings, keyring: new Keyring(key) })
  afterFile(server.stop)
  await app.spawnWorker({ STACKHAND_KEY: key })
  const api = apiClient(server.url, app.adminToken)
  expect(await api.record(first.id)).toEqual(first)
  expect((await api.get(`/v1/audit?object=${s}/a`)).items).toMatchObject([{ reason: request.reason }])
  expect((await api.call('GET', `/v1/requests/${first.id}/events`)).text).toContain('event: request')
  expect(await api.get(`/v1/stacks/${s}/outputs?reveal=true`)).toEqual({ v: 'hush-hush' })
  expect([(await api.check(s)).changes, (await api.succeed(request)).changes]).toEqual([[], []])
  expect(await app.cli(['backup', file], both), 'its last entry is sealed anew').toMatchObject(succeeded)
})
