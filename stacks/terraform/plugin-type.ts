import type { z } from 'zod'
import { canonicalJson, filterValues, mapValues, own, type Properties } from '../../core/util/json.ts'
import { type Claim, claimOn, claimUnder } from '../provider/claim.ts'
import { attributesIn } from './pattern.ts'
import type { ObjectState } from './plugin-api.ts'
import type { Identity, Rules } from './rules.ts'
import { type Field, type Fields, isConfigurable, objectType, type ProviderSchema, type TypeSchema } from './schema.ts'
import { attributesSchema, inputsSchema } from './shapes.ts'
import { toPlain } from './values.ts'

/** The output that holds the object as the provider knows it. Documents cannot read it. */
export const STATE = '__state'

export interface StoredState extends ObjectState {
  /** Of the type's schema. */
  version: number
  /** Only while it is being imported. */
  importId?: string
}

/** One resource type of a plugin: its schema, and what we know of it besides. */
export class PluginType {
  readonly name: string
  readonly schema: TypeSchema
  readonly provider: ProviderSchema
  readonly rules: Rules
  readonly identity: Identity
  /** The attributes that say where its ID holds. */
  readonly place: string[]
  /** Those and the ones that its ID is made of. */
  readonly naming: string[]
  // A provider has hundreds of types, so these are made only for those that are used.
  private schemas: Record<'inputs' | 'outputs' | 'attributes', z.ZodObject> | undefined

  constructor(name: string, provider: ProviderSchema, rules: Rules) {
    this.name = name
    this.provider = provider
    this.schema = provider.resources[name] as TypeSchema
    this.rules = rules
    this.identity = own(rules.identities, name) ?? { kind: 'unclassified', mayOutlast: true }
    this.place = rules.place?.filter((attribute) => attribute in this.schema.fields) ?? []
    this.naming = [...this.place, ...(this.identity.kind === 'named' ? attributesIn(this.identity.id) : [])]
  }

  get shapes(): Record<'inputs' | 'outputs' | 'attributes', z.ZodObject> {
    const { fields } = this.schema
    // Older providers give every type an `id` that looks as if it could be set.
    const settable = fields.id?.computed ? { ...fields, id: { ...fields.id, optional: false } } : fields
    this.schemas ??= {
      inputs: inputsSchema(settable, this.rules, this.naming),
      outputs: attributesSchema(filterValues(this.schema.fields, isComputed), this.rules),
      attributes: attributesSchema(fields, this.rules),
    }
    return this.schemas
  }

  /** The properties that would give these attributes. */
  inputsOf(attributes: Properties): Properties {
    const { id, ...fields } = this.schema.fields
    return configurableIn(id?.computed ? fields : this.schema.fields, this.plain(attributes)) as Properties
  }

  outputsOf(attributes: Properties, inputs: Properties): Properties {
    const plain = this.plain(attributes)
    return mapValues(filterValues(this.schema.fields, isComputed), ({ nesting, type }, name) => {
      // The provider has a set in an order of its own, so its items could not be matched with the document's.
      const isSet = (nesting ?? type?.[0]) === 'set'
      return (isSet ? own(inputs, name) : undefined) ?? own(plain, name) ?? null
    })
  }

  stored(object: ObjectState, importId?: string): Properties {
    const state: StoredState = { ...object, version: this.schema.version, importId }
    return { [STATE]: canonicalJson(state) }
  }

  plain(attributes: Properties): Properties {
    return toPlain(objectType(this.schema.fields), attributes) as Properties
  }

  /** Case is ignored, as servers do for many names. Where they do not, that only refuses a little more. */
  claimFor(id: string, inputs: Properties): Claim {
    const { claimPrefix } = this.identity
    const path = id.replace(/^[\s/]+|[\s/]+$/g, '')
    const isInMount = this.rules.mountAttributes?.some((attribute) => attribute in this.schema.fields)
    const byType = isInMount ? `${path}/ ${this.name}` : `${this.name} ${id}`
    const key = claimPrefix === undefined ? byType : claimPrefix + path
    return claimOn(`the ${this.name} "${id}"`, ...this.placeKey(inputs), key.toLowerCase())
  }

  /** The ID of an object that no pattern names. */
  idOf(attributes: Properties): string {
    const { idSuffix } = this.identity
    return [attributes.id, idSuffix && attributes[idSuffix]].filter(Boolean).join('/')
  }

  /** The objects that go when this one does. */
  contentsOf(id: string, inputs: Properties): Claim[] {
    const prefix = this.identity.holdsPrefix
    if (prefix === undefined) return []
    return [
      claimUnder(`an object in the ${this.name} "${id}"`, ...this.placeKey(inputs), `${prefix}${id}/`.toLowerCase()),
    ]
  }

  private placeKey(inputs: Properties): string[] {
    const where = (this.rules.place ?? []).map((attribute) => String(inputs[attribute] ?? ''))
    return ['object', ...where.map((name) => name.replace(/^(default|root)\/?$|^\/+|\/+$/g, ''))]
  }
}

function isComputed({ computed, fields = {} }: Field): boolean {
  return computed === true || Object.values(fields).some(isComputed)
}

function configurableIn(fields: Fields, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => configurableIn(fields, item))
  const entries = Object.entries(value as Properties).flatMap(([name, item]) => {
    const field = own(fields, name)
    if (!field || !isConfigurable(field)) return []
    const { fields: inner, nesting } = field
    if (!inner) return [[name, item]]
    const isMap = nesting === 'map'
    return [
      [name, isMap ? mapValues(item as Properties, (one) => configurableIn(inner, one)) : configurableIn(inner, item)],
    ]
  })
  return Object.fromEntries(entries)
}
