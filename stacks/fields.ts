import { z } from 'zod'
import { refused } from '../core/input/shape.ts'

export const text = z.string().default('')
export const flag = z.boolean().default(false)
export const textMap = z.record(z.string(), z.string()).default({})
export const textSet = z.array(z.string()).default([]).meta({ compare: 'set' })

/** Text that is part of an object's name. */
export const objectName = z
  .string()
  .min(1, 'cannot be empty')
  .max(1024)
  .regex(/^\P{Cc}*$/u, 'cannot hold a line break or other control character')
  .meta({ naming: true })

export const noCredential = refused("a request carries no credentials; they belong in the target's config")

/** A list whose items are told apart by one field, so that their order does not matter. */
export function listBy<Item extends z.ZodType<Record<string, unknown>>>(
  field: string,
  item: Item,
): z.ZodDefault<z.ZodArray<Item>> {
  const list = z.array(item).superRefine((items, context) => {
    const seen = new Set<unknown>()
    for (const [index, { [field]: key }] of items.entries()) {
      if (seen.has(key)) context.addIssue({ code: 'custom', path: [index, field], message: 'is listed twice' })
      seen.add(key)
    }
  })
  return list.default([]).meta({ itemKey: [field] })
}
