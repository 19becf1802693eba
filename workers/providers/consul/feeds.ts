import { unique } from '../../../core/util/json.ts'
import { kvRoute, type Stored } from '../../../stacks/consul/kv.ts'
import { type Place, placeQuery } from '../../../stacks/consul/place.ts'
import { type Query, route } from '../../../stacks/provider/api.ts'
import { type FeedKind, followList, listed, type Marks, type WatchContext } from '../feed.ts'
import { untilGone, witnessAmong } from './deleted-trees.ts'
import { commonFolder, divideLarge, groupByTopFolder } from './folders.ts'

interface Indexed {
  ModifyIndex: number
}

/** After the kind come the datacenter, the partition and the namespace. */
const PLACED = 4
/** Few enough that each can have a slot for its query. */
const [MOST_FOLDER_FEEDS, MOST_KEY_FEEDS] = [32, 64]
/** Consul sends all of a feed's keys whenever one of them changes. */
const KEYS_PER_FEED = 1000
/** Any service's change means reading every watched node, so many nodes are read less often. */
const PAUSE_PER_NODE_MS = 20

export const CONSUL_FEEDS: Record<string, FeedKind> = {
  kv: {
    scopeLength: PLACED,
    split(objects, present) {
      const groupOf = groupByTopFolder(objects.map(pathOf), MOST_FOLDER_FEEDS)
      const folders = Map.groupBy(objects, (object) => groupOf(pathOf(object)))
      return divideLarge(folders, pathOf, { largest: KEYS_PER_FEED, most: MOST_KEY_FEEDS, present })
    },
    coverageOf(names, hasPrefix, part) {
      const paths = unique(names.map(([path = '']) => path))
      const start = commonFolder(paths, part)
      // A lone key outside any folder is read alone, and not with all whose names begin like its own.
      return !hasPrefix && paths.length === 1 && start === paths[0] ? [start] : [start, 'recurse']
    },
    covers: ([start = '', recurse], [path = '']) => recurse !== undefined && path.startsWith(start),
    follow: followKeys,
  },
  node: {
    scopeLength: PLACED,
    follow: (context) =>
      followList<({ Node: string } & Indexed)[]>(context, '/v1/catalog/nodes', queryOf(context), (nodes = []) =>
        nodes.map(({ Node, ModifyIndex }) => [[Node.toLowerCase()], ModifyIndex]),
      ),
  },
  service: {
    scopeLength: PLACED,
    coverageOf: (names) => unique(names.map(([node = '']) => node)).sort(),
    covers: (nodes, [node = '']) => nodes.includes(node),
    follow: (context) =>
      followList(
        context,
        '/v1/catalog/services',
        queryOf(context),
        () => servicesOn(context),
        100 + context.coverage.length * PAUSE_PER_NODE_MS,
      ),
  },
  'acl-policy': listed('/v1/acl/policies', ['ID']),
  'acl-role': listed('/v1/acl/roles', ['ID']),
  'acl-token': listed('/v1/acl/tokens', ['AccessorID']),
}

function pathOf({ name }: { name: string[] }): string {
  return name[0] ?? ''
}

function placeOf({ scope: [datacenter, partition, namespace] }: WatchContext): Place {
  return { datacenter: datacenter || undefined, partition, namespace }
}

function queryOf(context: WatchContext): Query {
  return placeQuery(placeOf(context))
}

/** Ends if the query has slept through the deletion of its keys, and so starts again with a fresh read. */
async function followKeys(context: WatchContext): Promise<void> {
  const [start = '', recurse] = context.coverage
  const stop = new AbortController()
  const signal = AbortSignal.any([context.signal, stop.signal])
  let witness: string | undefined
  const query = { ...queryOf(context), ...(recurse && { recurse: true }) }
  await Promise.race([
    followList<Stored[]>({ ...context, signal }, kvRoute(start), query, (keys = []) => {
      if (recurse) witness = witnessAmong(keys)
      return keys.map(({ Key, ModifyIndex }) => [[Key], ModifyIndex])
    }),
    untilGone(context.reader, placeOf(context), () => witness, signal),
  ]).finally(() => stop.abort())
}

/** The list of services has only names and tags, so it tells that something has changed, but not what. */
async function servicesOn(context: WatchContext): Promise<Marks> {
  const each = context.coverage.map(async (node): Promise<Marks> => {
    type Reply = { Services: ({ ID: string } & Indexed)[] | null } | null
    const found = await context.reader.get<Reply>(route`/v1/catalog/node-services/${node}`, queryOf(context))
    return (found?.Services ?? []).map(({ ID, ModifyIndex }) => [[node, ID.toLowerCase()], ModifyIndex])
  })
  return (await Promise.all(each)).flat()
}
