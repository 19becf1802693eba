import { unique } from '../../../core/json.ts'
import { type Query, route } from '../../../stacks/api.ts'
import { kvRoute, type Stored } from '../../../stacks/consul/kv.ts'
import { placeQuery } from '../../../stacks/consul/place.ts'
import { type Ear, type FeedKind, followList, listed, type Marks } from './feed.ts'

interface Indexed {
  ModifyIndex: number
}

/** After the kind come the datacenter, the partition and the namespace. */
const PLACED = 4
/** Any service's change means reading every watched node, so many nodes are read less often. */
const PAUSE_PER_NODE_MS = 20

export const CONSUL_FEEDS: Record<string, FeedKind> = {
  kv: {
    scopeLength: PLACED,
    reachOf: (names) => [commonFolder(names.map(([path = '']) => path))],
    follow: (ear) =>
      followList<Stored[]>(ear, kvRoute(ear.reach[0] ?? ''), { ...queryOf(ear), recurse: true }, (keys = []) =>
        keys.map(({ Key, ModifyIndex }) => [[Key], ModifyIndex]),
      ),
  },
  node: {
    scopeLength: PLACED,
    follow: (ear) =>
      followList<({ Node: string } & Indexed)[]>(ear, '/v1/catalog/nodes', queryOf(ear), (nodes = []) =>
        nodes.map(({ Node, ModifyIndex }) => [[Node.toLowerCase()], ModifyIndex]),
      ),
  },
  service: {
    scopeLength: PLACED,
    reachOf: (names) => unique(names.map(([node = '']) => node)).sort(),
    follow: (ear) =>
      followList(
        ear,
        '/v1/catalog/services',
        queryOf(ear),
        () => servicesOn(ear),
        100 + ear.reach.length * PAUSE_PER_NODE_MS,
      ),
  },
  'acl-policy': listed('/v1/acl/policies', ['ID']),
  'acl-role': listed('/v1/acl/roles', ['ID']),
  'acl-token': listed('/v1/acl/tokens', ['AccessorID']),
}

function queryOf({ scope: [datacenter, partition, namespace] }: Ear): Query {
  return placeQuery({ datacenter: datacenter || undefined, partition, namespace })
}

/** The list of services has only names and tags, so it tells that something has changed, but not what. */
async function servicesOn(ear: Ear): Promise<Marks> {
  const each = ear.reach.map(async (node): Promise<Marks> => {
    type Reply = { Services: Record<string, Indexed> | null } | null
    const found = await ear.reader.get<Reply>(route`/v1/catalog/node/${node}`, queryOf(ear))
    return Object.entries(found?.Services ?? {}).map(([id, { ModifyIndex }]) => [[node, id.toLowerCase()], ModifyIndex])
  })
  return (await Promise.all(each)).flat()
}

function commonFolder(paths: string[]): string {
  const [first = ''] = paths
  let length = first.length
  for (const path of paths) while (!path.startsWith(first.slice(0, length))) length--
  const shared = first.slice(0, length)
  // Without a folder in common, what the names share still spares reading the whole store.
  return shared.includes('/') ? shared.slice(0, shared.lastIndexOf('/') + 1) : shared.replace(/^\.+$|\p{Cs}$/u, '')
}
