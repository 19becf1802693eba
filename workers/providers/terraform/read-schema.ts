import { mapValues } from '../../../core/util/json.ts'
import type { Field, Fields, Nesting, ProviderSchema, TypeSchema } from '../../../stacks/terraform/schema.ts'

interface WireAttribute extends Omit<Field, 'type'> {
  name: string
  type?: Buffer
  nestedType?: WireBlock & { nesting: number }
}

interface WireBlock {
  description?: string
  attributes?: WireAttribute[]
  blocks?: { typeName: string; block?: WireBlock; nesting: number; min?: number; max?: number }[]
}

type WireSchema = { version?: number; block?: WireBlock }

export interface WireSchemas {
  provider?: WireSchema
  resources?: Record<string, WireSchema>
  dataSources?: Record<string, WireSchema>
}

/** The protocol numbers these from 1. */
const NESTINGS: Nesting[] = ['single', 'list', 'set', 'map', 'group']

/** With `types`, only those are kept, since a large provider has many megabytes of them. */
export function readSchema({ provider, resources, dataSources }: WireSchemas, types?: string[]): ProviderSchema {
  const kept = (all: Record<string, WireSchema> = {}): Record<string, TypeSchema> => {
    const listed = Object.entries(all).filter(([type]) => types?.includes(type) ?? true)
    return mapValues(Object.fromEntries(listed.sort(([a], [b]) => a.localeCompare(b))), ({ version = 0, block }) => ({
      version,
      description: block?.description,
      fields: fieldsIn(block),
    }))
  }
  return { settings: fieldsIn(provider?.block), resources: kept(resources), dataSources: kept(dataSources) }
}

function fieldsIn({ attributes = [], blocks = [] }: WireBlock = {}): Fields {
  const plain = attributes.map(({ name, type, nestedType, ...traits }): [string, Field] => [
    name,
    nestedType
      ? { ...traits, fields: fieldsIn(nestedType), nesting: NESTINGS[nestedType.nesting - 1] }
      : { ...traits, type: JSON.parse(String(type)) },
  ])
  const nested = blocks.map(({ typeName, block, nesting, min: minItems, max: maxItems }): [string, Field] => {
    const shape = { fields: fieldsIn(block), nesting: NESTINGS[nesting - 1], minItems, maxItems }
    return [typeName, { ...shape, isBlock: true, description: block?.description }]
  })
  return Object.fromEntries([...plain, ...nested])
}
