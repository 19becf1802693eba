import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { keys, token } from '../support/documents.ts'
import { familyOf, stillAlive } from '../support/processes.ts'
import { fresh, kv } from '../support/servers.ts'
import { scratchFolder, startStackhand } from '../support/stackhand.ts'

const app = await startStackhand({}, { worker: false })
const pulumi = await ensureProgram('pulumi')

function script(name, body) {
  const path = join(scratchFolder(), name)
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 })
  return path
}

/** The real engine, made to do what newer ones do when they are told that a failed program has ended well. */
const DELETES_AFTER_FAILURE = `'${pulumi}' "$@" && exit
'${pulumi}' destroy --yes --skip-preview --non-interactive --stack scratch
echo asked >> "$0.asked"
exit 1`

describe('an engine that deletes after a failure', () => {
  test('is refused at start when it is named', async () => {
    const { code, stderr } = await app.cli(['worker'], { STACKHAND_PULUMI: script('pulumi', DELETES_AFTER_FAILURE) })
    expect(stderr).toContain('After a failing input, it asked to delete')
    expect(code).toBe(1)
  })

  test('gets none of its deletes through the gate', async () => {
    const engine = script('pulumi', DELETES_AFTER_FAILURE)
    const worker = await app.spawnWorker({ PATH: `${dirname(engine)}:${process.env.PATH}` })
    const s = fresh()
    const replaced = (value) => keys({ [`${s}/a`]: value }, { replaceOnChanges: ['keys'] })
    await app.apply(s, { k: replaced('1'), going: keys({ [`${s}/b`]: '2' }) })
    const failing = { 'fn::select': [9, { 'fn::split': ['-', '${t.id}'] }] }
    const error = await app.fail({ stack: s, resources: { t: token(), k: replaced(failing) } })
    expect(error).toMatchObject({ code: 'invalid_document', resource: 'k' })
    expect(readFileSync(`${engine}.asked`, 'utf8')).toBe('asked\n')
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '2' })
    await worker.stop()
  })
})

test('STACKHAND_PULUMI names an engine of any name and version, which is tried with a failing input too', async () => {
  const engine = script(
    'pulumi-next',
    `[ "$1" = version ] && echo v3.126.0 && exit\necho "$1" >> "$0.calls"\nexec '${pulumi}' "$@"`,
  )
  const worker = await app.spawnWorker({ STACKHAND_PULUMI: engine })
  expect(readFileSync(`${engine}.calls`, 'utf8')).toBe('up\nup\n')

  // The same worker shows that the state alone gives no right to delete.
  const s = fresh()
  await app.apply(s, { k: keys({ [`${s}/a`]: '1', [`${s}/b`]: '2' }) })
  const { redis } = app.store.db
  const [claim] = (await redis.hkeys('stackhand:claims')).filter((key) => key.includes(`${s}/b`))
  await redis.hset('stackhand:claims', claim, JSON.stringify({ id: 'stk_other', name: 'other' }))
  const refusal = { code: 'claimed', message: expect.stringContaining('"other"') }
  expect(await app.fail({ stack: s, resources: { k: keys({ [`${s}/a`]: '1' }) } })).toMatchObject(refusal)
  expect(await app.fail({ stack: s, action: 'destroy' })).toMatchObject(refusal)
  expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '2' })
  await worker.stop()
})

describe('a parked engine', () => {
  const ASKS_AND_DIES = `http.request(process.env.VAULT_SERVER_URL, { headers: { "x-vault-token": process.env.VAULT_SERVER_TOKEN } }).end(() => process.exit())`
  /** Only a parked engine starts with an empty state. This one dies as a real one would after a while: with the key asked for. */
  const DIES_IF_TOLD = `[ ! -s .pulumi/stacks/stackhand/scratch.json ] && rm "$0.dies" 2>/dev/null && '${process.execPath}' -e '${ASKS_AND_DIES}' && exit 1`
  const setTo = (s, value) => ({ k: keys({ [`${s}/a`]: { 'fn::secret': value } }) })
  async function parkedBy({ child }) {
    await expect.poll(() => familyOf(child.pid).engines).toHaveLength(1)
    return familyOf(child.pid).engines[0]
  }

  test('makes the next change from the state of whichever stack that is, and one that has died costs no attempt', async () => {
    const engine = script('pulumi', `[ "$1" = up ] && echo $$ >> "$0.started"\n${DIES_IF_TOLD}\nexec '${pulumi}' "$@"`)
    const started = () => readFileSync(`${engine}.started`, 'utf8').trim().split('\n').map(Number)
    const scratch = scratchFolder()
    const worker = await app.spawnWorker({ PATH: `${dirname(engine)}:${process.env.PATH}`, TMPDIR: scratch })
    const [s, other] = [fresh(), fresh()]
    for (const [stack, value, op] of [
      [s, '1', 'create'],
      [other, '2', 'create'],
      [s, '3', 'update'],
    ]) {
      const parked = await parkedBy(worker)
      expect(await app.apply(stack, setTo(stack, value))).toMatchObject({ changes: [{ op }] })
      const next = await parkedBy(worker)
      await expect.poll(() => started().slice(-2)).toEqual([parked, next])
    }

    const atOnce = { changes: [{ op: 'update' }], attempts: [{ number: 1 }] }
    const killed = await parkedBy(worker)
    writeFileSync(`${engine}.dies`, '')
    process.kill(killed, 'SIGKILL')
    const isGone = () =>
      expect.poll(() => readdirSync(scratch).filter((name) => existsSync(join(scratch, name, 'run')))).toEqual([])
    await isGone()
    expect(await app.apply(s, setTo(s, '4'))).toMatchObject(atOnce)
    await expect.poll(() => existsSync(`${engine}.dies`)).toBe(false)
    await isGone()
    expect(await app.apply(s, setTo(s, '5'))).toMatchObject(atOnce)
    expect([await kv.get(`${s}/a`), await kv.get(`${other}/a`)]).toEqual(['5', '2'])

    const last = await parkedBy(worker)
    await worker.stop('SIGKILL')
    await expect.poll(() => stillAlive([last])).toEqual([])
  })
})
