import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import pulumi from '@pulumi/pulumi'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { StockResource, startStockPulumi } from '../../bench/stock-stack.ts'
import { sameJson } from '../../core/util/json.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { Target } from '../../workers/providers/target.ts'
import { FileBackend } from '../../workers/state/file-backend.ts'
import { keys, ops, token } from '../support/documents.ts'
import { familyOf } from '../support/processes.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, scratchFolder, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const app = await startStackhand()
const folder = scratchFolder()
const clients = new Target('test', target(), folder)
const passphrase = (await spawnCli(['passphrase'], { env: app.env }).ended).stdout.trim()
const stock = await startStockPulumi(clients, folder, passphrase)
afterFile(() => Promise.all([stock.stop(), clients.close()]))

/** Stock Pulumi works on a copy, so that it cannot be what makes a later step pass. */
const copyState = () => cpSync(join(app.folder, '.stackhand/state'), join(folder, 'state'), { recursive: true })

// Each kind has a property that replaces (from `place`), one that updates (`text`), and a value that others can use.
const KINDS = {
  'consul:Keys': { make: (id, text) => ({ keys: [{ path: `${id}/k`, value: text, delete: true }] }), field: 'keys' },
  'consul:KeyPrefix': {
    make: (id, text) => ({ pathPrefix: `${id}/`, subkeys: { k: text } }),
    field: 'subkeys',
    gives: 'pathPrefix',
  },
  'consul:Node': {
    make: (id, text) => ({ name: id, address: '127.0.0.9', meta: { text } }),
    field: 'meta',
    gives: 'name',
  },
  'nomad:Namespace': {
    make: (id, text) => ({ name: id, description: text }),
    field: 'description',
    gives: 'description',
  },
  'nomad:AclToken': {
    make: (id, text, place) => ({
      type: 'client',
      policies: [id.slice(0, -2)],
      name: text,
      expirationTtl: `${place + 1}h`,
    }),
    field: 'name',
    gives: 'accessorId',
  },
}
const SLOTS = [...Object.keys(KINDS), 'consul:Keys']

const rarely = fc.constantFrom(false, false, false, true)
const slot = fc.record({
  absent: rarely,
  place: rarely.map(Number),
  text: fc.constantFrom('x', 'y'),
  uses: fc.nat(SLOTS.length),
  ignoreChanges: rarely,
  replaceOnChanges: rarely,
  deleteBeforeReplace: rarely,
  retainOnDelete: rarely,
})
// Many independent groups in one stack, since a run of the engine costs the same for one as for all.
const GROUPS = 8
const version = fc.array(slot, { minLength: GROUPS * SLOTS.length, maxLength: GROUPS * SLOTS.length })
const typeAt = (index) => SLOTS[index % SLOTS.length]

/** One model, to be written both as a document and as a Pulumi program. `refer` makes a reference in either. */
function* declarations(stack, slots, refer) {
  for (const [index, { absent, place, text, uses: inGroup, ...chosen }] of slots.entries()) {
    if (absent) continue
    const uses = index - (index % SLOTS.length) + inGroup
    const { make, field } = KINDS[typeAt(index)]
    const gives = uses < index && !slots[uses].absent && KINDS[typeAt(uses)].gives
    // A token is known again by its name, so no two groups share one.
    const own = `${text}${Math.floor(index / SLOTS.length)}`
    const properties = make(`${stack}-${index}-${place}`, gives ? refer(`r${uses}`, gives) : own, place)
    const fields = (on) => (on ? [field] : [])
    const options = {
      ...chosen,
      ignoreChanges: fields(chosen.ignoreChanges),
      replaceOnChanges: fields(chosen.replaceOnChanges),
    }
    yield { name: `r${index}`, type: BUILT_IN.resource(typeAt(index)).type, properties, options }
  }
}

async function enginePreview(stack, slots) {
  copyState()
  const previewed = await stock.stack(stack, async () => {
    const made = {}
    for (const { name, type, properties, options } of declarations(stack, slots, (other, field) =>
      pulumi.output(made[other][field]),
    )) {
      made[name] = new StockResource(
        type,
        name,
        { ...(type.includes('AclToken') && { accessorId: undefined }), ...properties },
        options,
      )
    }
  })
  const steps = new Set()
  await previewed.preview({
    onEvent({ resourcePreEvent: { metadata } = {} }) {
      const counts =
        ['create', 'update', 'replace', 'delete'].includes(metadata?.op) && !metadata.type.startsWith('pulumi:')
      if (counts) steps.add(`${metadata.op} ${metadata.urn.split('::').at(-1)}`)
    },
  })
  return [...steps].sort()
}

test("our plan equals the engine's own preview, and applying it converges", { timeout: 900_000 }, async () => {
  const seen = new Set()
  const property = fc.asyncProperty(fc.tuple(version, version, version), async (versions) => {
    const stack = fresh()
    for (const [number, slots] of versions.entries()) {
      const declared = [...declarations(stack, slots, (other, field) => `\${${other}.${field}}`)]
      const resources = Object.fromEntries(declared.map(({ name, ...rest }) => [name, rest]))
      if (number > 0) {
        // A change of options alone is in our plan, while the engine stores it without a word.
        const { changes } = await app.plan(stack, resources)
        const real = changes.filter(
          ({ op, diff }) => op !== 'update' || diff.some(({ path }) => !path.startsWith('options.')),
        )
        expect(ops({ changes: real })).toEqual(await enginePreview(stack, slots))
        for (const { op } of real) seen.add(op)
      }
      await app.apply(stack, resources)
      expect((await app.plan(stack, resources)).changes).toEqual([])
    }
  })
  const { SEED = 1, RUNS = 1 } = process.env
  await fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true })
  expect([...seen].sort()).toEqual(['create', 'delete', 'replace', 'update'])
})

test("a check finds what the engine's own refresh does", { timeout: 900_000 }, async () => {
  const write = {
    'consul:Keys': (id, text) => kv.set(`${id}/k`, text),
    'consul:KeyPrefix': (id, text) => kv.set(`${id}/k`, text),
    'consul:Node': (id, text) =>
      consul.put('/v1/catalog/register', { Node: id, Address: '127.0.0.9', NodeMeta: { text } }),
    'nomad:Namespace': (id, text) => nomad.put(`/v1/namespace/${id}`, { Name: id, Description: text }),
  }
  const erase = {
    'consul:Node': (id) => consul.put('/v1/catalog/deregister', { Node: id }),
    'nomad:Namespace': (id) => nomad.delete(`/v1/namespace/${id}`),
  }
  const EDITS = {
    none: () => {},
    same: (type, id) => write[type](id, 'x'),
    other: (type, id) => write[type](id, 'by hand'),
    empty: (type, id) => write[type](id, ''),
    beside: (_type, id) => kv.set(`${id}/stray`, 'x'),
    erase: (type, id) => (erase[type] ?? (() => kv.delete(`${id}/k`)))(id),
  }
  const types = Array(10).fill(Object.keys(write)).flat()
  const seen = new Set()
  const property = fc.asyncProperty(
    fc.tuple(...types.map(() => fc.constantFrom(...Object.keys(EDITS)))),
    async (edits) => {
      const stack = fresh()
      const declared = types.map((type, at) => [
        `r${at}`,
        { type, properties: KINDS[type].make(`${stack}-${at}`, 'x') },
      ])
      await app.apply(stack, Object.fromEntries(declared))
      for (const [at, edit] of edits.entries()) await EDITS[edit](types[at], `${stack}-${at}`)
      copyState()
      const refreshed = await stock.stack(stack)
      const stored = async () => (await refreshed.exportStack()).deployment.resources
      const before = await stored()
      await refreshed.refresh()
      const after = await stored()
      const differing = before.flatMap(({ urn, outputs }) => {
        const now = after.find((one) => one.urn === urn)
        return sameJson(now?.outputs, outputs) ? [] : `${now ? 'update' : 'create'} ${urn.split('::').at(-1)}`
      })
      const found = await app.check(stack)
      expect(ops(found)).toEqual(differing.sort())
      for (const { op } of found.changes) seen.add(op)
    },
  )
  const { SEED = 1, RUNS = 1 } = process.env
  await fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true })
  expect([...seen].sort()).toEqual(['create', 'update'])
})

test('the stock CLI reads the published state, secrets included, with the passphrase alone', async () => {
  const s = fresh()
  await app.apply(
    s,
    { t: token(), k: keys({ [`${s}/a`]: '${t.secretId}' }) },
    { outputs: { secret: '${t.secretId}', id: '${t.id}' } },
  )
  copyState()
  const program = await ensureProgram('pulumi')
  const cli = (...args) =>
    JSON.parse(
      execFileSync(program, ['stack', ...args, '--show-secrets', '-s', `organization/stackhand/${s}`], {
        cwd: folder,
        env: { ...process.env, ...stock.env },
      }),
    )
  const outputs = cli('output', '--json')
  expect(outputs.secret).toBe((await nomad.get(`/v1/acl/token/${outputs.id}`)).SecretID)
  const stored = cli('export').deployment.resources.find(({ urn }) => urn.endsWith('::k'))
  expect(JSON.parse(stored.inputs.keys[0].value.plaintext)).toBe(await kv.get(`${s}/a`))
  expect(stored.dependencies).toEqual([`urn:pulumi:${s}::stackhand::nomad:index/aclToken:AclToken::t`])
})

test('a change costs one Pulumi process, and anything else none', async () => {
  const bin = join(folder, 'counting')
  const calls = join(folder, 'calls')
  mkdirSync(bin)
  writeFileSync(
    join(bin, 'pulumi'),
    `#!/bin/sh\necho "$1 $$" >> '${calls}'\nexec '${await ensureProgram('pulumi')}' "$@"\n`,
    { mode: 0o755 },
  )
  await app.stopWorker()
  const worker = await app.spawnWorker({ PATH: `${bin}:${process.env.PATH}` })
  const started = () => readFileSync(calls, 'utf8')
  // The engine for a change is started ahead of it, when the worker starts or the change before has ended.
  const hasParked = () =>
    expect
      .poll(() => familyOf(worker.child.pid).engines.map((pid) => started().endsWith(`up ${pid}\n`)))
      .toEqual([true])
  await hasParked()
  writeFileSync(calls, '')
  const s = fresh()
  const resources = (name) => ({ [name]: keys({ [`${s}/a`]: '1' }), other: keys({ [`${s}/b`]: '1' }) })
  await app.plan(s, resources('k'))
  await app.apply(s, resources('k'))
  await app.apply(s, resources('k'))
  await app.apply(s, resources('renamed'))
  await app.check(s)
  await app.destroy(s)
  await hasParked()
  await expect.poll(() => started().replace(/ \d+/g, '')).toBe('up\nup\n')
  await worker.stop()
})

test('a holder of an earlier lease can neither publish nor remove the state', async () => {
  const backend = new FileBackend('file://fenced', folder)
  await backend.prepare()
  const [stale, current] = [
    await backend.takeOver({ stack: 's', fence: 9 }, async () => {}),
    await backend.takeOver({ stack: 's', fence: 10 }, async () => {}),
  ]
  await current.publish('current')
  await expect(stale.publish('stale')).rejects.toMatchObject({ code: 'lease_lost' })
  await stale.remove()
  expect(await backend.read('s')).toBe('current')
})
