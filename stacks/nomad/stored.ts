import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { route } from '../provider/api.ts'
import type { Claim } from '../provider/claim.ts'
import { deleteById, type Instance, type ReadContext } from '../provider/resource.ts'
import { fromWire, goNames, toWire } from '../provider/wire.ts'

/** All but the write of an object without outputs that Nomad keeps at `path/ID`. `notFound` is as for `api.find`. */
export function storedAt<Wire extends { ID?: string; CreateIndex?: number }, Inputs>(
  path: string,
  claimFor: (id: string) => Claim,
  inputsOf: (live: Wire, declared: Inputs) => Inputs,
  notFound?: RegExp,
) {
  return {
    outputs: z.object({}),
    claims: ({ id }: { id: string }) => [claimFor(id)],
    async read({ id, inputs }: Instance<Inputs, object>, { api }: ReadContext) {
      const raw = await api.find<Wire>(path + route`/${id}`, {}, notFound)
      // A name can be used again, unlike an ID that Nomad has picked.
      const objects = [{ claim: claimFor(id), mark: raw?.ID ?? String(raw?.CreateIndex), importIds: [id] }]
      return raw && { inputs: inputsOf(raw, inputs), outputs: {}, objects, raw }
    },
    remove: deleteById(path),
  }
}

/** Converts between inputs and Nomad's object of the same shape. `exceptions` are as for `goNames`. */
export function wireFormat<Inputs>(schema: z.ZodType<Inputs>, exceptions?: Record<string, string>) {
  const [names, shape] = [goNames(schema, exceptions), shapeOf(schema)]
  return {
    decode: (live: object) => fromWire<Inputs>(names, shape, live),
    encode: (inputs: Inputs) => toWire(names, shape, inputs) as object,
  }
}
