import type { TargetConfig } from '../../core/config/target.ts'
import { QuerySlots } from '../providers/query-slots.ts'

/** The rest of what a server allows one address by default, 200 for Consul and 100 for Nomad, is for changes and checks. */
const MOST_QUERIES = { consul: 80, nomad: 30 }

/** By server. They outlast a reload, as the queries that it abandons do. */
export type SlotsByServer = Map<string, QuerySlots>

export interface SlotShare {
  slots: QuerySlots
  size: number
}

/** By product. The targets that watch one server have equal shares, whichever workers take them. */
export function slotSharesOf(
  target: TargetConfig,
  all: Record<string, TargetConfig>,
  byServer: SlotsByServer,
): Record<string, SlotShare> {
  const products = Object.keys(MOST_QUERIES) as (keyof typeof MOST_QUERIES)[]
  const shares = products.flatMap((product) => {
    const server = serverOf(target[product])
    if (server === undefined) return []
    const slots = byServer.get(server) ?? new QuerySlots()
    byServer.set(server, slots)
    const watching = Object.values(all).filter((one) => one.watch && serverOf(one[product]) === server)
    return [[product, { slots, size: MOST_QUERIES[product] / watching.length }]]
  })
  return Object.fromEntries(shares)
}

/** A worker reads no variable or file for a target that it does not take, and so may not know its address. */
function serverOf({ address }: { address?: unknown } = {}): string | undefined {
  return typeof address === 'string' ? address.replace(/^\w+:\/\/|\/+$/g, '') : undefined
}
