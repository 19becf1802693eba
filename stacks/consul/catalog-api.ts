import { type ReadApi, route } from '../api.ts'
import { type Claim, claimOn } from '../claim.ts'
import type { ReadContext } from '../resource.ts'
import { type Place, placeKey, placeQuery } from './place.ts'
import { confirmReadable } from './visibility.ts'

export interface CatalogService {
  ID: string
  Service: string
  Address: string
  Port: number
  Tags: string[] | null
  Meta: Record<string, string> | null
  Weights: { Passing: number; Warning: number }
  EnableTagOverride: boolean
  CreateIndex: number
}

export interface CatalogCheck {
  CheckID: string
  ServiceID: string
  Name: string
  Notes: string
  Status: string
  Output: string
  Definition?: {
    HTTP?: string
    TCP?: string
    Method?: string
    Header?: Record<string, string[]> | null
    TLSSkipVerify?: boolean
    Interval?: string
    Timeout?: string
    DeregisterCriticalServiceAfter?: string
  }
}

export interface CatalogNode {
  Node: {
    ID: string
    Node: string
    Address: string
    TaggedAddresses: Record<string, string> | null
    Meta: Record<string, string> | null
    CreateIndex: number
  }
  Services: Record<string, CatalogService> | null
}

export async function readNode(context: ReadContext, place: Place, name: string): Promise<CatalogNode | undefined> {
  const node = await context.api.get<CatalogNode | null>(route`/v1/catalog/node/${name}`, placeQuery(place))
  if (!node) await confirmReadable(context, place, 'node', [name])
  return node ?? undefined
}

export async function readChecks(api: ReadApi, place: Place, node: string): Promise<CatalogCheck[]> {
  return api.get(route`/v1/health/node/${node}`, placeQuery(place))
}

/** The checks that people have put on a node itself. A monitor makes its own again. */
export async function nodeChecks(api: ReadApi, place: Place, node: string): Promise<string[]> {
  const own = (await readChecks(api, place, node)).filter(({ ServiceID }) => !ServiceID).map(({ CheckID }) => CheckID)
  return own.filter((id) => id !== 'serfHealth' && id !== 'externalNodeHealth')
}

/** The fields that say where a registration goes. */
export function registration(place: Place, node: string): object {
  const { dc, ns, partition } = placeQuery(place)
  return { Datacenter: dc, Namespace: ns, Partition: partition, Node: node }
}

// Consul ignores case in node names and service IDs.
export function nodeClaim({ datacenter, partition }: Place, name: string): Claim {
  return claimOn(`the Consul node "${name}"`, 'node', ...placeKey({ datacenter, partition }), name.toLowerCase())
}

export function serviceClaim(place: Place, node: string, id: string): Claim {
  const title = `the Consul service "${id}" on node "${node}"`
  return claimOn(title, 'service', ...placeKey(place), node.toLowerCase(), id.toLowerCase())
}
