import type { RequestRecord } from '../../core/model/record.ts'
import { hasCode } from '../../core/util/errors.ts'
import type { Caller } from '../access/caller.ts'

/** Cancels a request that the caller has sent and no longer wants. It may have ended in the meantime. */
export async function withdraw({ store, access, channel }: Caller, record: RequestRecord): Promise<void> {
  await store.lifecycle
    .cancel(record, access.name, channel)
    .catch((error) => hasCode(error, 'wrong_status') || Promise.reject(error))
}
