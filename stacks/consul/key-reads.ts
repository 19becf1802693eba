import { StackhandError } from '../../core/util/errors.ts'
import { memoize } from '../../core/util/memoize.ts'
import { type ReadApi, Unanswered } from '../provider/api.ts'
import type { Stored } from './kv.ts'
import { type Place, placeQuery } from './place.ts'

/** The limit of a transaction on the oldest Consul that we support. */
export const MAX_OPERATIONS = 64

/** Fewer keys are soon read one by one, and those reads have retries of their own. */
const FEWEST_TO_RETRY = MAX_OPERATIONS / 2

/** The keys of one place that are asked for at the same moment, as when a stack is planned. */
interface Batch {
  paths: string[]
  found: Promise<Map<string, Stored>>
}

const openBatchesOf = memoize((_api: ReadApi) => new Map<string, Batch>())

/**
 * Gives a key if a transaction has read it along with others that were asked for at the same moment. Giving nothing says
 * nothing of the key: a transaction leaves out what the token may not read, and fails whole if one key is missing.
 */
export async function readWithOthers(api: ReadApi, place: Place, path: string): Promise<Stored | undefined> {
  const [open, where] = [openBatchesOf(api), JSON.stringify(placeQuery(place))]
  let batch = open.get(where)
  if (!batch || batch.paths.length === MAX_OPERATIONS) {
    const paths: string[] = []
    // It is closed before it is sent, so every answer is later than its question.
    const found = Promise.resolve().then(() => {
      open.delete(where)
      return paths.length === 1 ? new Map() : readAtOnce(api, place, paths)
    })
    batch = { paths, found }
    open.set(where, batch)
  }
  batch.paths.push(path)
  return (await batch.found).get(path)
}

async function readAtOnce(api: ReadApi, place: Place, paths: string[]): Promise<Map<string, Stored>> {
  const { dc, ns: Namespace, partition: Partition } = placeQuery(place)
  const operations = paths.map((Key) => ({ KV: { Verb: 'get', Key, Namespace, Partition } }))
  try {
    const how = paths.length < FEWEST_TO_RETRY ? 'askOnce' : 'ask'
    const reply = await api[how]<{ Results: { KV: Stored }[] | null }>('/v1/txn', operations, { dc })
    return new Map(reply?.Results?.map(({ KV }) => [KV.Key, KV]))
  } catch (error) {
    // A gateway may refuse the route too, even with a 200. If the trouble is Consul's, the single reads report it.
    if (error instanceof StackhandError && !(error instanceof Unanswered)) return new Map()
    throw error
  }
}
