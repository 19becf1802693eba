import { StackhandError } from '../../core/util/errors.ts'
import { isRefusal, type Query, type ReadApi } from '../provider/api.ts'
import { objectName } from '../provider/fields.ts'
import type { ReadContext } from '../provider/resource.ts'

/** Where in a Consul cluster something is. */
export interface Place {
  datacenter?: string
  namespace?: string
  partition?: string
}

const part = objectName.optional().meta({ replaces: true, sticky: true })

export const tenancyFields = {
  namespace: part.describe('Consul Enterprise only'),
  partition: part.describe('Consul Enterprise only'),
}

export const placeFields = { datacenter: part.describe("The target's datacenter by default"), ...tenancyFields }

export async function defaultDatacenter(place: Place, context: ReadContext): Promise<Place> {
  const { api, once } = context
  await requireSupport('partition', place.partition, context)
  // The list is sorted by distance, so the agent's own comes first.
  const local = async (): Promise<string | undefined> => (await api.get<string[]>('/v1/catalog/datacenters'))[0]
  return { datacenter: place.datacenter ?? api.settings.datacenter ?? (await once('consul datacenter', local)) }
}

export async function defaultTenancy(place: Place, context: ReadContext): Promise<Place> {
  const { namespace } = context.api.settings
  await requireSupport('partition', place.partition, context)
  await requireSupport('namespace', place.namespace ?? namespace, context)
  return { namespace }
}

export async function defaultPlace(place: Place, context: ReadContext): Promise<Place> {
  return { ...(await defaultDatacenter(place, context)), ...(await defaultTenancy(place, context)) }
}

export async function placeOf(given: Place, context: ReadContext): Promise<Place> {
  return { ...(await defaultPlace(given, context)), ...given }
}

/** An older Consul ignores these, and would work on the object of the same name in the default one. */
async function requireSupport(
  what: 'namespace' | 'partition',
  name: unknown,
  { api, once }: ReadContext,
): Promise<void> {
  if (name === undefined || name === 'default') return
  await once(`consul ${what}s`, () => api.get(`/v1/${what}s`)).catch(async (error) => {
    if (isRefusal(error, 403)) return
    await confirmNoRoute(api, error)
    throw new StackhandError(
      'unsupported',
      `this Consul has no ${what}s, so ${what} cannot be set; that takes Consul Enterprise`,
    )
  })
}

/** Throws unless an error means that Consul lacks a route. Its 404 for that looks like a gateway's for all of Consul. */
export async function confirmNoRoute(api: ReadApi, error: unknown): Promise<void> {
  if (!isRefusal(error, 404)) throw error
  await api.get('/v1/status/leader')
}

/** The community edition refuses `ns` and `partition` even when they name the default. */
export function placeQuery({ datacenter, namespace, partition }: Place): Query {
  const unlessDefault = (name: string | undefined): string | undefined => (name === 'default' ? undefined : name)
  return { dc: datacenter, ns: unlessDefault(namespace), partition: unlessDefault(partition) }
}

export function placeKey({ datacenter = '', namespace = 'default', partition = 'default' }: Place): string[] {
  return [datacenter, partition, namespace]
}
