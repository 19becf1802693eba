import { cpSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { StockResource, startStockPulumi } from '../../bench/stock-stack.ts'
import { shapeOf } from '../../core/input/shape.ts'
import { child, parsePattern } from '../../core/paths.ts'
import { findKind, RESOURCES } from '../../stacks/catalog.ts'
import { packageOf } from '../../stacks/resource.ts'
import { Target } from '../../workers/targets/target.ts'
import { ops } from '../support/documents.ts'
import { fresh } from '../support/servers.ts'
import { afterFile, scratchFolder, startStackhand } from '../support/stackhand.ts'
import { changedFields, fieldsToChange } from './fields.ts'

/**
 * Runs each case against the server that its `on` names. `servers` has `{ api, block }` for each: its own API, and
 * its block in a target. A case's `make(name, api)` gives:
 *
 * - `full`: the properties to start with, and `stored`: what the server's own API must then show
 * - `respelled`: changes to `full` that mean the same
 * - `changes`: applied one on top of the other, each `{ path: value }`. A path that starts with `^` replaces. The
 *   server must show the text in the values, or else what `shows` says; `shows: false` is for what it never shows
 * - `minimal`: the properties without the optional ones, and `emptied`: what the server must then show
 * - `fetch`, `tamper`, `erase`: read, change and delete the object behind our back. `drift` is what the change must show as
 * - `importId`, and `got`: what `get` must read. Each function is given the ID and the properties
 */
export async function runConformance(cases, servers) {
  const blocksOf = ({ block, kind }) => ({ [kind]: block })
  const targets = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, blocksOf(server)]))
  const app = await startStackhand({ targets })
  const stocks = {}
  for (const [name, blocks] of Object.entries(targets)) {
    const folder = scratchFolder()
    const clients = new Target(name, { ...blocks }, folder)
    const stock = await startStockPulumi(clients, folder, app.keyring.statePassphrase(), { refresh: true })
    afterFile(() => Promise.all([stock.stop(), clients.close()]))
    stocks[name] = { ...stock, folder }
  }
  for (const one of cases) {
    const title = `${one.type}${one.variant ? `, ${one.variant},` : ''} on ${one.on}`
    test(title, { timeout: 600_000 }, async () => {
      expect(servers[one.on].kind).toBe(packageOf(one))
      await conform(app, stocks[one.on], one, servers[one.on].api)
    })
  }
}

async function conform(app, stock, { type, on, make, leaves = [] }, api) {
  const stack = fresh()
  const spec = await make(stack, api)
  const { full, fetch, importId = (id) => id } = spec
  const resource = findKind(RESOURCES, type)
  const document = (properties, options = {}) => ({ it: { type, properties, options: { protect: false, ...options } } })
  let [id, now] = [undefined, full]
  async function apply(properties, options?, to = stack) {
    const record = await app.apply(to, document(properties, options), { target: on, outputs: { id: '${it.id}' } })
    ;[id, now] = [record.outputs.id, properties]
    return record
  }
  const inSync = async (why, to = stack) => expect((await app.check(to)).changes, why).toEqual([])

  expect(ops(await apply(full))).toEqual(['create it'])
  expect(await fetch(id, now)).toMatchObject(spec.stored)
  expect((await apply(full)).changes).toEqual([])
  expect(await enginePreview(app, stock, stack, resource, full)).toEqual([])
  if (spec.respelled) expect((await app.plan(stack, document(changed(full, spec.respelled)))).changes).toEqual([])

  const get = { id: await importId(id, now) }
  const read = await app.plan(fresh(), { it: { type, get } }, { target: on, outputs: { it: '${it}' } })
  expect(read).toMatchObject({ changes: [], outputs: { it: { id, ...spec.got } } })

  await spec.tamper(id, now)
  const [drift, ...more] = (await app.check(stack)).changes
  expect([drift?.diff, more]).toEqual([spec.drift, []])
  await apply(full)
  expect(await fetch(id, now)).toMatchObject(spec.stored)

  const covered = new Set()
  for (const { shows, ...change } of spec.changes) {
    const why = Object.keys(change).join()
    const [before, oldId, old] = [await fetch(id, now), id, now]
    const replaces = why.startsWith('^')
    expect(ops(await apply(changed(now, change))), why).toEqual([`${replaces ? 'replace' : 'update'} it`])
    const after = await fetch(id, now)
    expect(after, why).toBeDefined()
    if (shows) expect(after, why).toMatchObject(shows)
    else if (shows !== false) {
      const texts = textsIn(Object.values(change))
      expect(texts.length, `${why} needs "shows"`).toBeGreaterThan(0)
      for (const text of texts) expect(JSON.stringify(after), why).toContain(JSON.stringify(text).slice(1, -1))
    }
    // The old object is gone, unless the new one has taken its very place.
    if (replaces) expect([undefined, after], why).toContainEqual(await fetch(oldId, old))
    else expect([id, markOf(after)], why).toEqual([oldId, markOf(before)])
    await inSync(why)
    for (const field of changedFields(shapeOf(resource.inputs), old, now)) covered.add(field)
  }
  expect(fieldsToChange(resource, leaves).filter((field) => !covered.has(field))).toEqual([])

  expect(ops(await apply(spec.minimal(now)))).toEqual([`${spec.emptyingReplaces ? 'replace' : 'update'} it`])
  expect(await fetch(id, now)).toMatchObject(spec.emptied)
  await inSync('without optional properties')

  if (spec.erase) {
    await spec.erase(id, now)
    expect(ops(await app.check(stack))).toEqual([`${spec.erasedOp ?? (resource.parts ? 'update' : 'create')} it`])
    await apply(now)
    expect(await fetch(id, now)).toBeDefined()
  }

  const [other, kept] = [fresh(), await fetch(id, now)]
  const option = { import: await importId(id, now) }
  expect((await app.fail({ stack: other, target: on, resources: document(now, option) })).code).toBe('claimed')
  await app.succeed({ stack, action: 'release' })
  expect((await apply(now, option, other)).changes).toMatchObject([{ op: spec.importOp ?? 'import', diff: [] }])
  expect(markOf(await fetch(id, now))).toEqual(markOf(kept))
  await inSync('after the import', other)

  await app.destroy(other)
  if (spec.afterDestroy) await spec.afterDestroy(id, now)
  else expect(await fetch(id, now)).toBeUndefined()
}

/** What an untuned Pulumi, reading the live object, would do with a copy of the published state. */
async function enginePreview(app, stock, stack, resource, properties) {
  const states = '.pulumi/stacks/stackhand'
  mkdirSync(join(stock.folder, 'state', states), { recursive: true })
  cpSync(join(app.folder, '.stackhand/state/.pulumi/meta.yaml'), join(stock.folder, 'state/.pulumi/meta.yaml'))
  cpSync(app.stateFile(stack), join(stock.folder, 'state', states, `${stack}.json`))
  const program = async () => {
    new StockResource(resource.type, 'it', JSON.parse(JSON.stringify(properties).replaceAll('$$', '$')))
  }
  const steps = []
  await (await stock.stack(stack, program)).preview({
    onEvent: ({ resourcePreEvent: step }) => step && steps.push(step.metadata),
  })
  const ours = steps.filter(({ type }) => type === resource.type)
  expect(ours).not.toEqual([])
  return ours.map(({ op }) => op).filter((op) => op !== 'same')
}

function changed(properties, change) {
  const result = structuredClone(properties)
  for (const [path, value] of Object.entries(change)) {
    const steps = parsePattern(path.replace(/^\^/, ''))
    const last = steps.pop()
    steps.reduce(child, result)[last] = value
  }
  return JSON.parse(JSON.stringify(result))
}

function textsIn(value) {
  if (typeof value === 'string') return [value.replaceAll('$$', () => '$')]
  return typeof value === 'object' ? Object.values(value).flatMap(textsIn) : []
}

/** What stays the same for as long as an object is not made anew. */
function markOf(object) {
  return object.CreateIndex ?? object.metadata?.uid ?? object.id
}
