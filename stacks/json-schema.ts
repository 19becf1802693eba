import { type Shape, shapeOf } from '../core/input/shape.ts'
import { requestSchema } from '../core/request.ts'
import { RESOURCES, spellings } from './catalog.ts'
import { optionsSchema } from './language/syntax.ts'

const STANDARD = /^(type|description|default|enum|const|pattern|format|required|(min|max)(imum|Length)|oneOf|anyOf)$/

/** A request with every resource type spelled out, for OpenAPI and for editors. */
export function requestJsonSchema(): object {
  const kinds = RESOURCES.map(({ type, description, inputs }) => ({
    title: type,
    description,
    type: 'object',
    required: ['type'],
    properties: {
      type: { enum: spellings(type) },
      properties: tidy(shapeOf(inputs), true),
    },
  }))
  const shared = { name: { type: 'string' }, options: tidy(shapeOf(optionsSchema), true) }
  const declaration = { type: 'object', properties: shared, oneOf: kinds }
  const request = tidy(shapeOf(requestSchema)) as { properties: object }
  const resources = {
    anyOf: [
      { description: 'The whole desired state', type: 'object', additionalProperties: declaration },
      { description: 'The names to release', type: 'array', items: { type: 'string' } },
    ],
  }
  return { ...request, properties: { ...request.properties, resources }, patternProperties: { '^x-': {} } }
}

/** Plain JSON Schema, without our own traits and refused fields. With `expressions`, any value may be one. */
export function tidy(shape: Shape, expressions = false): object {
  const below = (inner: Shape): object => tidy(inner, expressions)
  const { properties, items, additionalProperties: rest } = shape
  const accepted = Object.entries(properties ?? {}).filter(([, field]) => !field.refused)
  const plain = {
    ...Object.fromEntries(Object.entries(shape).filter(([keyword]) => STANDARD.test(keyword))),
    properties: properties && Object.fromEntries(accepted.map(([name, field]) => [name, below(field)])),
    items: items && below(items),
    additionalProperties: typeof rest === 'object' ? below(rest) : rest,
  }
  const expression = { type: ['string', 'object'], pattern: '\\$\\{', propertyNames: { pattern: '^fn::' } }
  return expressions ? { anyOf: [plain, expression] } : plain
}
