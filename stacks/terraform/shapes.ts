import { z } from 'zod'
import { refused } from '../../core/input/shape.ts'
import { mapValues, own } from '../../core/util/json.ts'
import type { Rules } from './rules.ts'
import { type Field, type Fields, isConfigurable, type ValueType } from './schema.ts'

type Marks = Pick<Rules, 'refusedAttributes' | 'secretAttributes' | 'codeAttributes' | 'faultIn'>

/** What a document may write. `naming` are the attributes that say which object it is. */
export function inputsSchema(fields: Fields, marks: Marks, naming: string[] = []): z.ZodObject {
  const inputs = mapValues(fields, (field, name) => {
    const refusal = own(marks.refusedAttributes, name)
    if (!isConfigurable(field)) return refused('is set by the provider, and can only be read')
    if (refusal) return refused(refusal)
    const written = field.fields ? nested(field, inputsSchema(field.fields, marks)) : attribute(field, name, marks)
    return withTraits(field.required || field.minItems ? written : written.optional(), field, name, marks, {
      naming: naming.includes(name) || undefined,
      code: marks.codeAttributes?.includes(name) || undefined,
    })
  })
  return z.strictObject(inputs)
}

/** What can be read of an object. */
export function attributesSchema(fields: Fields, marks: Marks): z.ZodObject {
  const attributes = mapValues(fields, (field, name) => {
    const read = field.fields ? nested(field, attributesSchema(field.fields, marks)) : valueSchema(field.type)
    return withTraits(read.optional(), field, name, marks)
  })
  return z.object(attributes)
}

function withTraits(schema: z.ZodType, field: Field, name: string, marks: Marks, more = {}): z.ZodType {
  const secret = field.sensitive || field.writeOnly || marks.secretAttributes?.includes(name) || undefined
  return schema.meta({ description: field.description, secret, ...more })
}

function attribute({ type }: Field, name: string, { faultIn }: Marks): z.ZodType {
  if (type !== 'string' || !faultIn) return valueSchema(type)
  return z.string().superRefine((text, context) => {
    const message = faultIn(name, text)
    if (message) context.addIssue({ code: 'custom', message })
  })
}

function nested({ nesting, minItems = 0, maxItems }: Field, item: z.ZodType): z.ZodType {
  if (nesting === 'map') return z.record(z.string(), item)
  if (nesting !== 'list' && nesting !== 'set') return item
  const list = z.array(item).min(minItems, `needs at least ${minItems}`)
  return (maxItems ? list.max(maxItems, `takes at most ${maxItems}`) : list).meta({ takesOne: true })
}

function valueSchema(type: ValueType = 'dynamic'): z.ZodType {
  if (type === 'string') return z.string()
  if (type === 'number') return z.number()
  if (type === 'bool') return z.boolean()
  if (type === 'dynamic') return z.unknown()
  const [kind, inner] = type
  if (kind === 'tuple') return z.array(z.unknown())
  if (kind === 'object') return z.strictObject(mapValues(inner, (one) => valueSchema(one).optional()))
  if (kind === 'map') return z.record(z.string(), valueSchema(inner))
  if (inner[0] === 'object') return z.array(valueSchema(inner)).meta({ takesOne: true })
  return z.array(valueSchema(inner)).meta({ compare: kind === 'set' ? 'set' : undefined })
}
