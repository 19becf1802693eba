import { Problems } from '../core/input/problems.ts'
import { fieldsOf, shapeOf } from '../core/input/shape.ts'
import { validate } from '../core/input/validate.ts'
import { SECRET_SIGNATURE, SIGNATURE_KEY, UNKNOWN_STRING } from '../core/model/pulumi.ts'
import { isPlainObject, mapValues, type Properties, unique } from '../core/util/json.ts'
import { BUILT_IN } from '../stacks/built-in.ts'
import { compare } from '../stacks/provider/compare.ts'
import { type Instance, packageOf, type Resource, type WriteContext } from '../stacks/provider/resource.ts'
import { UNKNOWN, Unknown } from '../stacks/provider/values.ts'
import type { Target } from '../workers/providers/target.ts'
import type { StockCall, StockProvider } from './stock-server.ts'

/**
 * Our resources as an ordinary Pulumi provider, which goes by what the engine tells it: no planner, claims or gate.
 * It is the benchmark's baseline, and the tests' second opinion on a plan. With `refresh`, a diff is against the live object.
 */
export function stockProvider(target: Target, refresh = false): StockProvider {
  function contextFor(resource: Resource): WriteContext {
    const no = (): boolean => false
    return {
      api: target.connection(packageOf(resource)).client.writingThrough((_call, make) => make()),
      once: (_key, make) => make(),
      waitFor: () => Promise.reject(new Error('the stock provider does not wait')),
      forRollback: () => contextFor(resource),
      ...{ keeps: no, holds: no, ignores: no, log: no, note: no, hasSecrets: false, unfinished: false, timeout: '15m' },
    }
  }

  function open({ urn, olds, news }: StockCall): { resource: Resource; before: Properties; after: Properties } {
    const resource = BUILT_IN.resourceOf({ type: urn.split('::')[2] ?? '' })
    const fields = fieldsOf(shapeOf(resource.inputs))
    const inputs = (all: Properties = {}): Properties =>
      Object.fromEntries(Object.entries(fromWire(all) as Properties).filter(([field]) => fields.includes(field)))
    return { resource, before: inputs(olds), after: inputs(news) }
  }

  async function write(call: StockCall): Promise<{ id: string; outputs: Properties }> {
    const { resource, before, after } = open(call)
    if (call.preview) {
      const stable = Object.entries(call.olds ?? {}).filter(([field]) => resource.fields.stable?.includes(field))
      return { id: '', outputs: { ...call.news, ...Object.fromEntries(stable) } }
    }
    const context = contextFor(resource)
    const desired: Instance = {
      id: call.id ?? '',
      outputs: {},
      ...(resource.identity.kind === 'named' && (await resource.identity.locate(after, context))),
      inputs: after,
    }
    const found = desired.id === '' ? undefined : await resource.read(desired, context)
    const previous = call.olds && { inputs: before, live: found }
    const { id = desired.id, outputs } =
      (await resource.write({ desired, found, previous, earlier: undefined }, context)) ?? {}
    return { id, outputs: { ...call.news, ...outputs } }
  }

  async function refreshed(call: StockCall): Promise<Properties | undefined> {
    const { resource, after, ...rest } = open(call)
    const before = validate(resource.inputs, rest.before, new Problems())
    const instance = { id: call.id ?? '', inputs: before, outputs: fromWire(call.olds) as Properties }
    const live = await resource.read(instance, contextFor(resource))
    return live && (resource.diff.normalize?.(after, live, before) ?? live.inputs)
  }

  return {
    async check(call) {
      const { resource, before, after } = open(call)
      const given = validate(resource.inputs, after, new Problems())
      const inputs = resource.fields.withDefaults?.(given, Object.keys(before).length > 0 ? before : undefined) ?? given
      const defaults = await resource.fields.defaults?.(
        { datacenter: before.datacenter, ...inputs },
        contextFor(resource),
      )
      const json = JSON.stringify({ ...defaults, ...inputs }, function (this: Properties, key, value) {
        return this[key] instanceof Unknown ? UNKNOWN_STRING : value
      })
      return JSON.parse(json)
    },
    async diff(call) {
      const { resource, before, after } = open(call)
      const found = compare(shapeOf(resource.inputs), refresh ? await refreshed(call) : before, after)
      const fields = unique(found.map(({ path }) => String(path[0])))
      return { changes: found.length > 0, replace: found.some(({ replaces }) => replaces), deleteFirst: false, fields }
    },
    async read(call) {
      const live = await refreshed(call)
      return live && { ...call.olds, ...live }
    },
    create: write,
    update: async (call) => (await write(call)).outputs,
    async delete(call) {
      const { resource, before } = open(call)
      const [instance, context] = [{ id: call.id ?? '', inputs: before, outputs: {} }, contextFor(resource)]
      const live = await resource.read(instance, context)
      if (live) await resource.remove({ instance, live, successor: undefined }, context)
    },
  }
}

function fromWire(value: unknown): unknown {
  if (value === UNKNOWN_STRING) return UNKNOWN
  if (Array.isArray(value)) return value.map(fromWire)
  if (!isPlainObject(value)) return value
  return value[SIGNATURE_KEY] === SECRET_SIGNATURE ? fromWire(value.value) : mapValues(value, fromWire)
}
