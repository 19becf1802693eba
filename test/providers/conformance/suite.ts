import { cpSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { StockResource, startStockPulumi } from '../../../bench/stock-stack.ts'
import { shapeOf } from '../../../core/input/shape.ts'
import { mapValues, unique } from '../../../core/util/json.ts'
import { child, parsePattern } from '../../../core/util/paths.ts'
import { BUILT_IN } from '../../../stacks/built-in.ts'
import { packageOf } from '../../../stacks/provider/resource.ts'
import { Target } from '../../../workers/providers/target.ts'
import { fresh } from '../../support/servers.ts'
import { afterFile, scratchFolder, startStackhand } from '../../support/stackhand.ts'
import { changedFields, fieldsToChange } from './fields.ts'
import { lockstep } from './lockstep.ts'

/**
 * Runs each case against the server that its `on` names. `servers` has `{ api, block }` for each: its own API, and
 * its block in a target. A case's `make(name, api)` gives:
 *
 * - `full`: the properties to start with, and `stored`: what the server's own API must then show
 * - `options`: those that its resource needs
 * - `respelled`: changes to `full` that mean the same
 * - `changes`: applied one on top of the other, each `{ path: value }`. A path that starts with `^` replaces. The
 *   server must show the text in the values, or else what `shows` says; `shows: false` is for what it never shows
 * - `minimal`: the properties without the optional ones, and `emptied`: what the server must then show. With
 *   `emptyingKeeps`, they all keep their values
 * - `fetch`, `tamper`, `erase`: read, change and delete the object behind our back. `drift` is what the change must show as
 * - `importId`, and `got`: what `get` must read. Each function is given the ID and the properties
 */
export async function runConformance(cases, servers) {
  const blocksOf = ({ block, kind }) => ({ [kind]: block })
  const targets = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, blocksOf(server)]))
  const app = await startStackhand({ targets })
  for (const [target, blocks] of Object.entries(targets)) {
    const folder = scratchFolder()
    const clients = new Target(target, { ...blocks }, folder)
    const stock = await startStockPulumi(clients, folder, app.keyring.statePassphrase(), { refresh: true })
    afterFile(() => Promise.all([stock.stop(), clients.close()]))
    const own = cases.filter(({ on }) => on === target)
    for (const one of own) expect(servers[target].kind).toBe(packageOf(one))
    runCases(app, target, own, servers[target].api, (...args) => enginePreview(app, { ...stock, folder }, ...args))
  }
  expect(cases.filter(({ on }) => !servers[on])).toEqual([])
  return app
}

/** The cases of one target. One of a plugin's type brings its `resource`, and has no `preview`, as Pulumi cannot plan it. */
export function runCases(app, target, cases, api, preview?) {
  vi.setConfig({ maxConcurrency: Number.MAX_SAFE_INTEGER })
  afterFile(vi.resetConfig)
  const join = lockstep(app, target, preview)
  describe(`on ${target}`, () => {
    for (const [index, one] of cases.entries()) {
      test.concurrent(`${one.type}${one.variant ? `, ${one.variant}` : ''}`, { timeout: 600_000 }, async () => {
        const name = `${one.type.split(':').at(-1)}${index}`
        await join(name, (shared) => conform(app, shared, name, one, api))
      })
    }
  })
}

async function conform(app, { first, take }, name, one, api) {
  const { type, on, make, leaves = [], resource = BUILT_IN.resource(type) } = one
  const spec = await make(fresh(), api)
  const { full, fetch, importId = (id) => id } = spec
  const declare = (properties, options = {}) => ({
    type,
    properties,
    options: { protect: false, ...spec.options, ...options },
  })
  const own = ({ changes }) => changes.filter((change) => change.name === name)
  const ops = (changes) => changes.map(({ op }) => op)
  let [id, now] = [undefined, full]
  async function apply(properties, options?) {
    const record = await take(options ? 'import' : 'apply', declare(properties, options))
    ;[id, now] = [record.outputs[name], properties]
    return own(record)
  }
  const check = async (step = 'check') => own(await take(step))
  const inSync = async (why, step?) => expect(await check(step), why).toEqual([])

  expect(ops(await apply(full))).toEqual(['create'])
  expect(await fetch(id, now)).toMatchObject(spec.stored)
  expect(await apply(full)).toEqual([])
  if (!one.resource) expect((await take('preview'))[name]).toEqual(['same'])
  if (spec.respelled) expect(own(await app.plan(first, { [name]: declare(changed(full, spec.respelled)) }))).toEqual([])

  const get = { id: await importId(id, now) }
  const read = await app.plan(fresh(), { it: { type, get } }, { target: on, outputs: { it: '${it}' } })
  expect(read).toMatchObject({ changes: [], outputs: { it: { id, ...spec.got } } })

  await spec.tamper(id, now)
  const [drift, ...more] = await check()
  expect([drift?.diff, more]).toEqual([spec.drift, []])
  await apply(full)
  expect(await fetch(id, now)).toMatchObject(spec.stored)

  const covered = new Set()
  for (const { shows, ...change } of spec.changes) {
    const why = Object.keys(change).join()
    const [before, oldId, old] = [await fetch(id, now), id, now]
    const replaces = why.startsWith('^')
    expect(ops(await apply(changed(now, change))), why).toEqual([replaces ? 'replace' : 'update'])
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

  const emptying = spec.emptyingKeeps ? [] : [spec.emptyingReplaces ? 'replace' : 'update']
  expect(ops(await apply(spec.minimal(now)))).toEqual(emptying)
  expect(await fetch(id, now)).toMatchObject(spec.emptied)
  await inSync('without optional properties')

  if (spec.erase) {
    await spec.erase(id, now)
    expect(ops(await check())).toEqual([spec.erasedOp ?? (resource.identity.parts ? 'update' : 'create')])
    await apply(now)
    expect(await fetch(id, now)).toBeDefined()
  }

  const kept = await fetch(id, now)
  const option = { import: await importId(id, now) }
  expect((await app.fail({ stack: fresh(), target: on, resources: { it: declare(now, option) } })).code).toBe('claimed')
  await take('release')
  expect(await apply(now, option)).toMatchObject([{ op: spec.importOp ?? 'import', diff: [] }])
  expect(markOf(await fetch(id, now))).toEqual(markOf(kept))
  await inSync('after the import', 'checkImported')

  await take('destroy')
  if (spec.afterDestroy) await spec.afterDestroy(id, now)
  else expect(await fetch(id, now)).toBeUndefined()
}

/** What an untuned Pulumi, reading the live object, would do to each resource in a copy of the published state. */
async function enginePreview(app, stock, stack, resources) {
  const states = '.pulumi/stacks/stackhand'
  mkdirSync(join(stock.folder, 'state', states), { recursive: true })
  cpSync(join(app.folder, '.stackhand/state/.pulumi/meta.yaml'), join(stock.folder, 'state/.pulumi/meta.yaml'))
  cpSync(app.stateFile(stack), join(stock.folder, 'state', states, `${stack}.json`))
  const program = async () => {
    for (const [name, { type, properties }] of Object.entries(resources)) {
      new StockResource(
        BUILT_IN.resource(type).type,
        name,
        JSON.parse(JSON.stringify(properties).replaceAll('$$', '$')),
      )
    }
  }
  const steps = []
  await (await stock.stack(stack, program)).preview({
    onEvent: ({ resourcePreEvent: step }) => step && steps.push(step.metadata),
  })
  return mapValues(resources, (_, name) =>
    unique(steps.filter(({ urn }) => urn.endsWith(`::${name}`)).map(({ op }) => op)),
  )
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
