import { type Shape, shapeOf } from '../../core/input/shape.ts'
import { isPluginType, pluginNameOf, shortType } from '../../core/model/pulumi.ts'
import { requestSchema } from '../../core/model/request.ts'
import { unique } from '../../core/util/json.ts'
import { type Registry, spellings } from '../provider/registry.ts'
import type { DataSource, Resource } from '../provider/resource.ts'
import { configEntrySchema } from './config.ts'
import { getterOf } from './get.ts'
import { declarationSchema, loopSchema, optionsSchema } from './language/syntax.ts'
import { stackReference } from './stack-reference.ts'

const STANDARD = /^(type|description|default|enum|const|pattern|format|required|(min|max)(imum|Length)|oneOf|anyOf)$/

/** A request with every resource type spelled out, for OpenAPI and for editors. */
export function requestJsonSchema(registry: Registry): object {
  const kinds = registry.resources.map((resource) =>
    declarationOf(resource, spellings(resource), { get: tidy(shapeOf(getterOf(resource).inputs), true) }),
  )
  const reference = declarationOf(stackReference, [stackReference.type])
  const { forEach, when } = shapeOf(declarationSchema).properties ?? {}
  const shared = {
    forEach: { description: forEach?.description, type: ['array', 'object', 'string'] },
    when: tidy({ ...when, type: 'boolean' }, true),
    name: { type: 'string' },
    options: tidy(shapeOf(optionsSchema), true),
  }
  const declaration = { type: 'object', properties: shared, oneOf: [...kinds, reference, unlisted('type', registry)] }
  const request = tidy(shapeOf(requestSchema)) as { properties: object }
  const resources = {
    anyOf: [
      { description: 'The whole desired state', type: 'object', additionalProperties: declaration },
      { description: 'The names to release', type: 'array', items: { type: 'string' } },
    ],
  }
  const ttl = { description: shapeOf(requestSchema).properties?.ttl?.description, type: ['string', 'null'] }
  const count = { ...tidy(shapeOf(requestSchema).properties?.count ?? {}), type: ['integer', 'null'] }
  const drift = {
    ...tidy(shapeOf(requestSchema).properties?.drift ?? {}),
    type: ['object', 'boolean', 'null'],
    not: { const: true },
  }
  const entry = { anyOf: [tidy(shapeOf(configEntrySchema)), { type: ['string', 'number', 'boolean', 'array'] }] }
  const config = { ...tidy(shapeOf(requestSchema).properties?.config ?? {}), additionalProperties: entry }
  const calls = { ...dataSourceCalls(registry), 'fn::forEach': tidy(shapeOf(loopSchema)) }
  const variables = { type: 'object', additionalProperties: { properties: calls } }
  return {
    ...request,
    properties: { ...request.properties, config, variables, resources, ttl, count, drift },
    patternProperties: { '^x-': {} },
  }
}

function declarationOf({ type, description, inputs }: Resource | DataSource, names: string[], more = {}): object {
  const properties = { type: { enum: names }, properties: tidy(shapeOf(inputs), true), ...more }
  return { title: type, description, type: 'object', required: ['type'], properties }
}

/** A type of a Terraform provider whose schema is not at hand. */
function unlisted(field: string, { resources, dataSources }: Registry): object {
  const listed = [...resources, ...dataSources].flatMap(({ type }) => (isPluginType(type) ? pluginNameOf(type) : []))
  const pattern = `^${unique(listed)
    .map((name) => `(?!${name}_)`)
    .join('')}[a-z][a-z0-9]*_\\w+$`
  return { required: [field], properties: { [field]: { type: 'string', pattern } } }
}

/** Both ways to call a data source. */
function dataSourceCalls(registry: Registry): object {
  const each = registry.dataSources.map((source) => ({ source, given: tidy(shapeOf(source.inputs), true) }))
  const calls = each.map(({ source, given }) => ({
    description: source.description,
    required: ['function'],
    properties: { function: { enum: spellings(source) }, arguments: given },
  }))
  const short = each
    .filter(({ source }) => !isPluginType(source.type))
    .map(({ source, given }) => [`fn::${shortType(source.type)}`, { ...given, description: source.description }])
  return {
    'fn::invoke': { type: 'object', oneOf: [...calls, unlisted('function', registry)] },
    ...Object.fromEntries(short),
  }
}

/** Plain JSON Schema, without our own traits and refused fields. With `expressions`, any value may be one. */
export function tidy(shape: Shape, expressions = false): object {
  const below = (inner: Shape): object => tidy(inner, expressions)
  const { properties, items, additionalProperties: rest } = shape
  const accepted = Object.entries(properties ?? {}).filter(([, field]) => !field.refused && !field.internal)
  const plain = {
    ...Object.fromEntries(Object.entries(shape).filter(([keyword]) => STANDARD.test(keyword))),
    properties: properties && Object.fromEntries(accepted.map(([name, field]) => [name, below(field)])),
    items: items && below(items),
    additionalProperties: typeof rest === 'object' ? below(rest) : rest,
  }
  // Where text is wanted, a number or boolean is taken as it was typed.
  const scalars = shape.type === 'string' && !shape.enum ? ['number', 'boolean'] : []
  const expression = { type: ['string', 'object', ...scalars], pattern: '\\$\\{', propertyNames: { pattern: '^fn::' } }
  const alone = shape.takesOne && plain.items ? [plain.items] : []
  return expressions ? { anyOf: [plain, ...alone, expression] } : plain
}
