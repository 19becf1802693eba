import type { z } from 'zod'
import { childShape, fieldsOf, type Shape, shapeOf } from '../../core/input/shape.ts'
import { fromWire, toWire, type WireNames } from '../provider/wire.ts'

const INITIALISMS = /^(cpu|id|jwks|jwt|mb|oidc|pkce|ttl|url)$/i

/** Converts between inputs and Nomad's object, whose fields have Go's spelling of our names, or else an `irregular` one. */
export function wireFormat<Inputs>(schema: z.ZodType<Inputs>, irregular: Record<string, string> = {}) {
  const namesIn = (shape: Shape): WireNames =>
    Object.fromEntries(
      fieldsOf(shape).map((field) => {
        const [name, own = {}] = [irregular[field] ?? inGo(field), childShape(shape, field)]
        const inner = own.items ?? own
        return [field, inner.properties ? [name, namesIn(inner)] : name]
      }),
    )
  return {
    decode: (live: object) => fromWire<Inputs>(namesIn(shapeOf(schema)), shapeOf(schema), live),
    encode: (inputs: Inputs) => toWire(namesIn(shapeOf(schema)), shapeOf(schema), inputs) as object,
  }
}

function inGo(field: string): string {
  const words = field.split(/_|(?=[A-Z])/)
  return words.map((word) => word.replace(INITIALISMS.test(word) ? /.+/ : /./, (part) => part.toUpperCase())).join('')
}
