import { z } from 'zod'
import type { CatalogNode } from '../catalog-api.ts'

const texts = z.record(z.string(), z.string())

/** A node, as data sources give it. */
export const node = z.object({
  id: z.string(),
  name: z.string(),
  address: z.string(),
  meta: texts,
  taggedAddresses: texts,
})

export function nodeFields({ ID, Node, Address, Meta, TaggedAddresses }: CatalogNode['Node']): z.output<typeof node> {
  return { id: ID, name: Node, address: Address, meta: Meta ?? {}, taggedAddresses: TaggedAddresses ?? {} }
}
