import { fitsAny } from './access/glob.ts'
import type { Config } from './config/schema.ts'
import { unique } from './json.ts'
import type { Prepared } from './store/deliveries.ts'
import type { StackRecord } from './store/stacks.ts'
import type { Store } from './store/store.ts'

/** The messages that tell of an event of a stack, for the script that stores the event. */
export function messagesAbout(
  { deliveries }: Pick<Store, 'deliveries'>,
  { notify }: Pick<Config, 'notify'>,
  { name, target, owner, settings }: StackRecord,
  type: string,
  details: object,
): Prepared[] {
  const routes = notify.filter(
    ({ events, stacks, targets }) => fitsAny(events, type) && fitsAny(stacks, name) && fitsAny(targets, target),
  )
  const urls = unique([settings.callbackUrl ?? [], routes.map(({ url }) => url)].flat())
  return urls.map((url) => deliveries.prepare(url, type, { stack: name, target, owner, changes: [], ...details }))
}
