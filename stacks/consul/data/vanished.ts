import { StackhandError } from '../../../core/util/errors.ts'
import type { ReadContext } from '../../provider/resource.ts'
import { readKeys } from '../kv.ts'
import { type Place, placeOf } from '../place.ts'
import { confirmReadable } from '../visibility.ts'

/** Consul refuses a key that is asked for by its name, where a list leaves it out. */
export async function confirmKeysGone(names: string[], inputs: Place & { pathPrefix: string }, context: ReadContext) {
  const paths = names.filter((path) => path.startsWith(inputs.pathPrefix))
  const [present] = (await readKeys(context.api, await placeOf(inputs, context), paths)).keys()
  if (present === undefined) return
  throw new StackhandError('target_unreachable', `Consul has the key "${present}", but its list of keys lacks that`)
}

export function confirmInCatalog(kind: 'node' | 'service') {
  return async (names: string[], inputs: Place & { queryOptions?: Place[] }, context: ReadContext): Promise<void> => {
    const given = { ...inputs.queryOptions?.[0], ...(inputs.datacenter && { datacenter: inputs.datacenter }) }
    await confirmReadable(context, await placeOf(given, context), kind, names)
  }
}
