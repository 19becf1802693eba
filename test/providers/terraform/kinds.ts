import { expect } from 'vitest'
import { shapeOf } from '../../../core/input/shape.ts'
import { filterValues, mapValues, sameJson } from '../../../core/util/json.ts'
import { membersOf } from '../sweep/members.ts'

/** Namespaces and partitions take an Enterprise edition, and the tests of moving in try `importedState`. */
const leftOut = ({ leaves = [] }) => [...leaves, 'namespace', 'partition', 'importedState']

const WITHOUT_VALUE = ['left out', 'emptied', 'removed']

/** For a field that the object cannot be without. */
export const always = (one, two = one) => ({ values: [one, two], holds: WITHOUT_VALUE })
/** For a field that has this value when it is left out, and cannot be empty. */
export const usually = (usual, one, two = one) => ({
  values: [one, two],
  holds: ['emptied'],
  stored: (value) => value ?? usual,
})
/** For a flag that is set unless it is given as false. */
export const ON = { values: [false, true], stored: (value) => value ?? true }
/** For a field of which the provider sends no empty value, so that the server would keep the last one. */
export const sticky = (one, two = one) => ({ values: [one, two], holds: ['emptied', 'removed'] })

/**
 * Makes a sweep's kind of a plugin's type. All its fields share one object, since a plugin takes several calls to plan
 * each. Besides what a kind has, a description gives:
 *
 * - `named`: the property that names it, and `base`: the others that stay as they are
 * - `at(properties, id)`: its path in the server's API, or else its own `fetch`, `put` and `erase`
 * - `fields`: as for a sweep, or just the two values
 * - `edit`: a change by hand, and `driftsIn`: the property that shows it, if that has another name
 * - `replacing`: properties whose change takes a new object
 * - `renamingReplaces`, where the server picks the ID, and `conformance`: whatever else its case needs
 * - `leaves`: the properties that cannot be tried here
 */
export function kindOf(type, description, { resource, schema, api }) {
  const { named, base = {}, at, replacing = {}, fields = {} } = description
  const inputs = filterValues(shapeOf(resource.inputs).properties, ({ refused }) => !refused)
  function fieldFor(shape, name) {
    const given = Array.isArray(fields[name]) ? { values: fields[name] } : fields[name]
    const { required, computed } = schema.fields[name] ?? {}
    const values = shape.type === 'number' ? [300, 400] : undefined
    return { values, isPicked: computed, holds: required ? WITHOUT_VALUE : [], ...given }
  }
  const access = {
    fetch: (id, properties) => api.get(at(properties, id)),
    put: (id, object, properties) => api.put(at(properties, id), object),
    erase: (id, properties) => api.delete(at(properties, id)),
  }
  return {
    type,
    resource,
    on: 'test',
    leaves: [named, ...Object.keys({ ...base, ...replacing }), ...leftOut(description)],
    make: () => ({
      ...access,
      ...description,
      single: true,
      base: (name) => ({ ...base, [named]: name }),
      fields: { ...fields, ...mapValues(inputs, fieldFor) },
    }),
  }
}

/** The conformance case that takes the same values as the sweep. */
export function caseOf(kind) {
  const { named, base, edit, driftsIn, replacing = {}, leaves, put, erase, conformance, ...rest } = kind.make()
  const { renamingReplaces = kind.resource.identity.kind === 'named' } = rest
  const unchanged = [...Object.keys(base('')).filter((name) => name !== named), ...leftOut({ leaves })]
  async function make(otherName) {
    const [{ at, fields, fetch }] = await membersOf(kind)
    const [full, second, least] = ['set', 'changed', 'removed'].map(at)
    const right = { faults: [] }
    const replaces = (name, value) => ({ [`^${name}`]: value, shows: right })
    const kept = (now) => filterValues(now, (_, name) => name === named || name in replacing)
    return {
      full,
      stored: right,
      changes: [
        { ...filterValues(second, (value, name) => !sameJson(value, full[name])), shows: right },
        ...Object.entries(replacing).map(([name, value]) => ({ ...replaces(name, value), shows: { [name]: value } })),
        { [`${renamingReplaces ? '^' : ''}${named}`]: otherName, shows: right },
      ],
      minimal: (now) => ({ ...least, ...kept(now) }),
      emptied: right,
      async fetch(id, properties) {
        const object = await fetch(id, properties)
        const faultOf = (field) =>
          [field.faultIn(object, properties) ?? []].flat().map((one) => `${field.title}: ${one}`)
        return object && { ...object, faults: fields.flatMap(faultOf) }
      },
      tamper: async (id, properties) => put(id, { ...(await fetch(id, properties)), ...edit }, properties),
      drift: [expect.objectContaining({ path: expect.stringContaining(driftsIn ?? Object.keys(edit)[0]) })],
      erase,
      ...conformance,
    }
  }
  return { ...kind, leaves: unchanged, make }
}
