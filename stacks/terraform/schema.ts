import { mapValues } from '../../core/util/json.ts'

/** A type as Terraform writes it in JSON. */
export type ValueType =
  | 'string'
  | 'number'
  | 'bool'
  | 'dynamic'
  | ['list' | 'set' | 'map', ValueType]
  | ['object', Record<string, ValueType>]
  | ['tuple', ValueType[]]

export type Nesting = 'single' | 'list' | 'set' | 'map' | 'group'

/** An attribute or a nested block. It has a `type`, or else `fields` that are nested in some way. */
export interface Field {
  type?: ValueType
  fields?: Fields
  nesting?: Nesting
  /** Left out, a block is empty where an attribute is null. */
  isBlock?: boolean
  minItems?: number
  maxItems?: number
  description?: string
  required?: boolean
  optional?: boolean
  computed?: boolean
  sensitive?: boolean
  writeOnly?: boolean
}

export type Fields = Record<string, Field>

export interface TypeSchema {
  version: number
  description?: string
  fields: Fields
}

/** What a plugin says of itself. It is plain JSON, so that workers can publish it for intake. */
export interface ProviderSchema {
  settings: Fields
  resources: Record<string, TypeSchema>
  dataSources: Record<string, TypeSchema>
}

export function objectType(fields: Fields): ValueType {
  return ['object', mapValues(fields, typeOf)]
}

export function typeOf({ type, fields = {}, nesting = 'single' }: Field): ValueType {
  return type ?? (nesting === 'single' || nesting === 'group' ? objectType(fields) : [nesting, objectType(fields)])
}

export function isConfigurable({ required, optional, isBlock }: Field): boolean {
  return Boolean(required || optional || isBlock)
}
