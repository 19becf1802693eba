import { Problems } from '../../../core/input/problems.ts'
import { shapeOf } from '../../../core/input/shape.ts'
import { validate } from '../../../core/input/validate.ts'
import { parseDuration } from '../../../core/util/duration.ts'
import { canonicalJson, isPlainObject, mapValues } from '../../../core/util/json.ts'
import { BUILT_IN } from '../../../stacks/built-in.ts'
import { fresh } from '../../support/servers.ts'

export const STEPS = ['left out', 'set', 'changed', 'emptied', 'set again', 'removed']

/**
 * The objects that take one type through the steps. Under `fields`, a field may have:
 *
 * - `values`: the two to set, where the server does not take just any
 * - `with`: other properties that it needs, by path
 * - `stored(value, properties)`: what the server shows for a value, or for `undefined`, if not just that or the default
 * - `skips`: the steps that the server refuses
 * - `holds`: the steps in which it keeps a value while the object's other fields go on
 * - `isPicked`: left out, it has whatever value the server picks or has
 * - `byHand`: false if it cannot be edited there, `'not added'` if what others add is no drift, or `'not emptied'`
 * - `read(object)`: finds it in the server's object, and `shownAs`: its path in a plan, where those are not plain
 *
 * Names of objects are left to the conformance suite, as another name is another object.
 */
export async function membersOf({ type, make, leaves = [], resource = BUILT_IN.resource(type) }, api) {
  const kind = await make(fresh(), api)
  const under = (paths, path) => paths.some((one) => `${path}.`.startsWith(`${one}.`))
  const all = placesIn(shapeOf(resource.inputs))
  const described = [...Object.keys({ ...kind.fields, ...kind.within }), ...(kind.unsent ?? [])]
  const unknown = described.filter((path) => !all.some((place) => place.path === path))
  if (unknown.length > 0) throw new Error(`${type} has no ${unknown.join(', ')}`)
  const fields = all
    .filter(({ path }) => (leaves.only ? under(leaves.only, path) : !under(leaves, path)))
    .filter(({ path, isBlock, shape }) => !shape.naming && (!isBlock || kind.within?.[path]))
    .map((place) => fieldAt(place, type, kind, all))
  const groups = kind.single ? [fields] : fields.map((field) => [field])
  return Promise.all(groups.map((group) => memberFor(group, resource, type, kind)))
}

/** Every field and block that can have more than one value, as `a.b` with lists passed over. */
function placesIn(shape, path = [], steps = []) {
  const inner = shape.items ?? shape
  return Object.entries(inner.properties ?? {}).flatMap(([name, field]) => {
    if (field.refused || (field.enum?.length === 1 && field.default)) return []
    const [here, at] = [
      [...path, name],
      [...steps, ...(shape.items ? [0] : []), name],
    ]
    const isBlock = (field.items ?? field).properties !== undefined
    return [{ path: here.join('.'), steps: at, shape: field, isBlock }, ...placesIn(field, here, at)]
  })
}

async function memberFor(fields, resource, type, { base, fetch, put }) {
  const name = fresh('f')
  const start = await base(name)
  const at = (step) => fields.reduce((properties, field) => field.set(properties, step), start)
  const isTaken = (step) => {
    const problems = new Problems()
    validate(resource.inputs, at(step), problems)
    return problems.count === 0 && !fields.some(({ skips }) => skips.includes(step))
  }
  const title = fields.map((field) => field.title).join(' and ')
  if (!isTaken('set')) throw new Error(`${title} needs "values" or "with"`)
  const member = { name, type, title, fields, fetch, put, at, properties: at('set') }
  return Object.assign(member, {
    take(step) {
      if (isTaken(step)) member.properties = at(step)
    },
  })
}

function fieldAt({ path, steps, shape, isBlock }, type, kind, all) {
  const given = kind.fields?.[path] ?? {}
  const [one, two = one] = given.values ?? (isBlock ? [kind.within[path]] : samplesOf(shape))
  const values = { set: one, changed: two, emptied: emptyOf(shape), 'set again': one }
  for (const step of given.holds ?? []) values[step] = step === 'emptied' ? two : one
  const around = Object.entries(kind.within ?? {}).filter(([block]) => path.startsWith(`${block}.`))
  const stepsOf = (other) => all.find((place) => place.path === other).steps
  const route = path.split('.').flatMap((name) => (kind.names?.[name] ?? name).split('.').filter(Boolean))
  const isSent = !kind.unsent?.includes(path)
  const plain = (value) => normal(value, shape)
  // The fields of a block have their own turn. The block itself has to be there or not.
  const seen = (found) => (isBlock && !given.stored ? plain(found) !== undefined : plain(found))
  const onServer = (object) => (given.read ? given.read(object) : route.reduce(fieldIn, object))
  return {
    path: given.shownAs ?? path,
    title: `${type} ${path}`,
    skips: given.skips ?? [],
    set(properties, step) {
      const result = structuredClone(properties)
      for (const [other, value] of [...around, ...Object.entries(given.with ?? {}), [path, values[step]]])
        setAt(result, stepsOf(other), structuredClone(value))
      return JSON.parse(JSON.stringify(result))
    },
    differs: (a, b) => isSent && canonicalJson(seen(onServer(a))) !== canonicalJson(seen(onServer(b))),
    isEditable: (wanted) => ![false, plain(onServer(wanted)) ? 'not added' : 'not emptied'].includes(given.byHand),
    faultIn(object, properties) {
      if (!isSent) return undefined
      const value = steps.reduce((found, step) => found?.[step], properties)
      if (value === undefined && given.isPicked) return undefined
      const [has, wanted] = [
        onServer(object),
        given.stored ? given.stored(value, properties) : (value ?? shape.default),
      ]
      if (canonicalJson(seen(has)) === canonicalJson(seen(wanted))) return undefined
      return `the server has ${JSON.stringify(has)}, not ${JSON.stringify(wanted)}`
    },
  }
}

function samplesOf(shape) {
  if (shape.enum) return shape.enum.filter((value) => value !== shape.default).concat(shape.default ?? [])
  if (shape.compare === 'duration') return ['11s', '12s']
  return {
    string: ['one', 'two'],
    boolean: [!shape.default, Boolean(shape.default)],
    integer: [3, 4],
    number: [1.5, 2],
    array: [['a', 'b'], ['c']],
    object: [
      { a: 'one', c: 'goes' },
      { a: 'two', b: '' },
    ],
  }[shape.type ?? 'string']
}

function emptyOf(shape) {
  if (shape.compare === 'duration') return '0s'
  return { string: '', boolean: false, integer: 0, number: 0, array: [], object: {} }[shape.type]
}

function setAt(properties, steps, value) {
  const parent = steps.slice(0, -1).reduce((found, step) => {
    found[step] ??= {}
    return found[step]
  }, properties)
  parent[steps.at(-1)] = value
}

function fieldIn(value, name) {
  const plain = (text) => text.replaceAll('_', '').toLowerCase()
  return Object.entries([value].flat()[0] ?? {}).find(([key]) => plain(key) === plain(name))?.[1]
}

/** Go has a zero value for what is missing, so those are the same, unless the schema says that they are not. */
function normal(value, shape) {
  if (value === null || value === undefined) return undefined
  if (shape.compare === 'duration') return (typeof value === 'number' ? value / 1e6 : parseDuration(value)) || undefined
  if (shape.compare === 'set' && value.length > 0) return value.toSorted()
  if (shape.countsWhenEmpty) return value
  if (typeof value !== 'object') return value || undefined
  const inner =
    shape.properties && isPlainObject(value) ? mapValues(value, (item) => normal(item, { properties: {} })) : value
  return Object.values(inner).some((item) => item !== undefined) ? inner : undefined
}
