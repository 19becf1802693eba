import type { Query } from '../api.ts'
import { objectName } from '../fields.ts'
import type { ReadContext } from '../resource.ts'

/** Where in a Consul cluster something is. */
export interface Place {
  datacenter?: string
  namespace?: string
  partition?: string
}

const part = objectName.optional().meta({ replaces: true, sticky: true })

export const placeFields = {
  datacenter: part.describe("The target's datacenter by default"),
  namespace: part.describe('Consul Enterprise only'),
  partition: part.describe('Consul Enterprise only'),
}

export async function defaultDatacenter({ datacenter }: Place, { api, once }: ReadContext): Promise<Place> {
  // The list is sorted by distance, so the agent's own comes first.
  const local = async (): Promise<string | undefined> => (await api.get<string[]>('/v1/catalog/datacenters'))[0]
  return { datacenter: datacenter ?? api.defaults.datacenter ?? (await once('consul datacenter', local)) }
}

export async function defaultPlace(place: Place, context: ReadContext): Promise<Place> {
  return { ...(await defaultDatacenter(place, context)), namespace: context.api.defaults.namespace }
}

/** The community edition refuses `ns` and `partition` even when they name the default. */
export function placeQuery({ datacenter, namespace, partition }: Place): Query {
  const unlessDefault = (name: string | undefined): string | undefined => (name === 'default' ? undefined : name)
  return { dc: datacenter, ns: unlessDefault(namespace), partition: unlessDefault(partition) }
}

export function placeKey({ datacenter = '', namespace = 'default', partition = 'default' }: Place): string[] {
  return [datacenter, partition, namespace]
}
