import { isRefusal, type ReadApi, route, type WriteApi } from '../../provider/api.ts'
import { type Claim, claimOn } from '../../provider/claim.ts'
import { uuid } from '../../provider/fields.ts'
import type { ReadContext } from '../../provider/resource.ts'
import { type Place, placeQuery } from '../place.ts'

export type AclKind = 'policy' | 'role' | 'token'

export interface Link {
  ID: string
  Name: string
}

const LISTS = { policy: '/v1/acl/policies', role: '/v1/acl/roles', token: '/v1/acl/tokens' }

export function aclClaim(kind: AclKind, id: string): Claim {
  return claimOn(`the Consul ACL ${kind} ${id}`, `acl-${kind}`, id.toLowerCase())
}

export function listAcl<Item>(api: ReadApi, kind: AclKind, place: Place): Promise<Item[]> {
  return api.list(LISTS[kind], queryFor(api, place))
}

/** Consul has the same words for a missing object and for a caller whose token is unknown; its list tells them apart. */
export async function findAcl<Found>(
  api: ReadApi,
  kind: AclKind,
  place: Place,
  id: string,
): Promise<Found | undefined> {
  if (!uuid.safeParse(id).success) return undefined
  try {
    return await api.get<Found>(route`/v1/acl/${kind}/${id}`, queryFor(api, place))
  } catch (error) {
    if (!isRefusal(error, 404) && !isRefusal(error, /ACL not found/)) throw error
    const all = await listAcl<{ ID?: string; AccessorID?: string }>(api, kind, place)
    if (all.some(({ ID, AccessorID }) => (AccessorID ?? ID) === id)) throw error
    return undefined
  }
}

export async function findAclByName(
  api: ReadApi,
  kind: 'policy' | 'role',
  { name = '', ...place }: Place & { name?: string },
): Promise<{ id: string; claim: Claim } | undefined> {
  const found = (await listAcl<Link>(api, kind, place)).find(({ Name }) => Name.toLowerCase() === name.toLowerCase())
  return found && { id: found.ID, claim: aclClaim(kind, found.ID) }
}

/** The identity of a policy or a role, whose name Consul allows only once. */
export function byUniqueName(kind: 'policy' | 'role') {
  const findByName = (inputs: Place & { name?: string }, { api }: ReadContext) => findAclByName(api, kind, inputs)
  return { kind: 'assigned', autoname: 'name', nameField: 'name', findByName } as const
}

/** Updates the object with this ID, or without one creates it. */
export function writeAcl<Written>(
  api: WriteApi,
  kind: AclKind,
  place: Place,
  id: string | undefined,
  body: object,
): Promise<Written> {
  const [path, query] = [id ? route`/v1/acl/${kind}/${id}` : `/v1/acl/${kind}`, queryFor(api, place)]
  const placed = { ...body, Namespace: query.ns, Partition: query.partition }
  return api.send({ method: 'PUT', path, body: placed, query, repeatable: id !== undefined })
}

export async function deleteAcl(api: WriteApi, kind: AclKind, place: Place, id: string): Promise<void> {
  await api.delete(route`/v1/acl/${kind}/${id}`, queryFor(api, place))
}

/** Each reference is an ID if there is such an object, and otherwise a name. */
export function toLinks(api: ReadApi, kind: AclKind, place: Place, references: string[]): Promise<Partial<Link>[]> {
  return Promise.all(
    references.map(async (one) => ((await findAcl(api, kind, place, one)) ? { ID: one } : { Name: one })),
  )
}

/** Each link the way that `wanted` refers to it, and by its name otherwise. */
export function fromLinks(links: Link[] | null | undefined, wanted: string[] = []): string[] {
  return (links ?? []).flatMap(({ ID, Name }) => {
    const written = wanted.filter((one) => [ID, Name.toLowerCase()].includes(one.toLowerCase()))
    return written.length > 0 ? written : Name
  })
}

function queryFor(api: ReadApi, { namespace, partition }: Place): ReturnType<typeof placeQuery> {
  return placeQuery({ datacenter: api.settings.datacenter, namespace, partition })
}
