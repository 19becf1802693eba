import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { type ReadApi, route } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import type { ReadContext } from '../provider/resource.ts'
import { type Place, placeKey, placeQuery } from './place.ts'
import { confirmReadable, mayReadAllServices } from './visibility.ts'

export interface CatalogService {
  ID: string
  Service: string
  Namespace?: string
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
  Definition?: { Header?: Record<string, string[]> | null }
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
  Services: CatalogService[]
}

type NodeReply = { [Field in keyof CatalogNode]: CatalogNode[Field] | null } | null

/** Unlike `/v1/catalog/node/`, this route asks whether the token may read a service's name, not its ID. */
const nodeRoute = (name: string): string => route`/v1/catalog/node-services/${name}`

export async function readNode(context: ReadContext, place: Place, name: string): Promise<CatalogNode | undefined> {
  const reply = await context.api.get<NodeReply>(nodeRoute(name), placeQuery(place))
  if (reply?.Node && isNamed(reply.Node, name)) return { Node: reply.Node, Services: reply.Services ?? [] }
  await confirmReadable(context, place, 'node', [name])
  return undefined
}

/** For a name that no node has, Consul answers with a node whose ID begins like it: `db1` finds the ID `db47…`. */
function isNamed({ Node }: CatalogNode['Node'], name: string): boolean {
  return Node.toLowerCase() === name.toLowerCase()
}

async function readChecks(api: ReadApi, place: Place, node: string): Promise<CatalogCheck[]> {
  return api.get(route`/v1/health/node/${node}`, placeQuery(place))
}

export function readNodeAndChecks(context: ReadContext, place: Place & { node: string }) {
  return Promise.all([readNode(context, place, place.node), readChecks(context.api, place, place.node)])
}

/** All that deregistering a node would delete with it, which takes a token from which no service is hidden. */
export async function contentsOf(
  api: ReadApi,
  place: Place,
  node: string,
): Promise<Record<'services' | 'checks', string[]>> {
  if (!(await mayReadAllServices(api, place))) {
    const message = `deleting ${nodeClaim(place, node).title} deletes every service on it, and the target's token may not see them all`
    const advice = 'give the token service_prefix "" { policy = "read" }, or release the node'
    throw new StackhandError('target_refused', `${message}; ${advice}`)
  }
  const servicesIn = (namespace?: string): Promise<NodeReply | undefined> =>
    api.findWhole<NodeReply>(nodeRoute(node), placeQuery({ ...place, namespace }))
  const [reply, checks] = await Promise.all([
    // A node is shared by all namespaces, which the community edition refuses to be asked about.
    servicesIn('*').catch((error) => (hasCode(error, 'unsupported') ? servicesIn() : Promise.reject(error))),
    readChecks(api, place, node),
  ])
  const own = checks.filter(({ ServiceID }) => !ServiceID).map(({ CheckID }) => CheckID)
  return {
    services: (reply?.Services ?? []).map(qualifiedId).sort(),
    // A monitor makes its own checks again.
    checks: own.filter((id) => id !== 'serfHealth' && id !== 'externalNodeHealth'),
  }
}

function qualifiedId({ Namespace, ID }: CatalogService): string {
  return Namespace && Namespace !== 'default' ? `${Namespace}/${ID}` : ID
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
