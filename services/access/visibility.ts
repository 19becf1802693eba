import { type Access, type Place, placeOf } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import { didYouMean } from '../../core/input/suggest.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import type { Grant } from '../../core/model/roles.ts'
import type { StackBrief, StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { fitsAny } from '../../core/util/glob.ts'
import { unique } from '../../core/util/json.ts'
import type { Extent } from '../../store/requests/outcomes.ts'
import type { RequestHead } from '../../store/requests/requests.ts'
import type { RequestPrefilter } from '../../store/search.ts'
import type { StackPrefilter } from '../../store/stacks/stack-scan.ts'
import type { Store } from '../../store/store.ts'

// What someone may not read is not found, so that they cannot tell whether it exists.

export async function visibleStack(store: Store, access: Access, name: string): Promise<StackRecord> {
  return ifVisible(store, access, name, await store.stacks.get(name))
}

export async function visibleBrief(store: Store, access: Access, name: string): Promise<StackBrief> {
  return ifVisible(store, access, name, await store.stacks.brief(name))
}

/** Takes whatever was read of the stack with this name. */
export async function ifVisible<Stack extends Pick<StackRecord, 'name' | 'target' | 'owner'>>(
  store: Store,
  access: Access,
  name: string,
  stack: Stack | undefined,
): Promise<Stack> {
  if (!stack || !access.can('read', placeOf(stack))) throw await unknownStack(store, access, name)
  return stack
}

export async function unknownStack(store: Store, access: Access, name: string): Promise<StackhandError> {
  const near = (await store.stacks.firstNames(200, readable(access))).filter((other) => didYouMean(name, [other]))
  const { items } = await store.stacks.list(200, undefined, (one) => access.can('read', placeOf(one)), { among: near })
  const names = items.map(({ brief }) => brief.name)
  return new StackhandError('not_found', `there is no stack "${name}"${didYouMean(name, names)}`)
}

/** With the owner that its stack had when it was sent, so that a recycled name inherits nothing. */
export function placeOfRequest({ stack, target, owner, principal }: RequestHead): Place {
  return { stack, target, owner: owner ?? principal.name }
}

export function seesRequest(access: Access, head: RequestHead): boolean {
  return head.principal.name === access.name || access.can('read', placeOfRequest(head))
}

export async function visibleRequest(
  store: Store,
  access: Access,
  id: string,
  extent?: Extent,
): Promise<{ record: RequestRecord; head: RequestHead; place: Place }> {
  const { record, head } = await store.requests.read(id, true, extent)
  if (!seesRequest(access, head)) throw new StackhandError('not_found', `there is no request "${id}"`)
  return { record, head, place: placeOfRequest(head) }
}

/** The targets that any of these grants covers. */
export function targetsIn(grants: Grant[], { targets }: Pick<Config, 'targets'>): string[] {
  return Object.keys(targets).filter((name) => grants.some((grant) => fitsAny(grant.targets, name)))
}

/** Whether the caller could read a stack of this name and owner, on some target. */
function mayRead(access: Access): (name: string, owner: string) => boolean {
  const grants = access.grants('read')
  return (name, owner) => grants.some(({ stacks, own }) => fitsAny(stacks, name) && (!own || owner === access.name))
}

/** Rules out the stacks that the caller could not read. */
export function readable(access: Access): Required<Pick<StackPrefilter, 'mayMatch' | 'target' | 'hints'>> {
  const grants = access.grants('read')
  const [pattern, ...others] = unique(grants.flatMap(({ stacks }) => stacks))
  return {
    mayMatch: mayRead(access),
    target: (name) => grants.some(({ targets }) => fitsAny(targets, name)),
    hints: {
      name: others.length === 0 ? { part: pattern } : undefined,
      owner: grants.every(({ own }) => own) ? { exact: access.name } : undefined,
    },
  }
}

/** Rules out the requests that the caller could not see. */
export function seeable(access: Access): Pick<RequestPrefilter, 'mayMatch' | 'person'> {
  const couldRead = mayRead(access)
  return {
    mayMatch: (stack, owner, requester) => requester === access.name || couldRead(stack, owner),
    person: readable(access).hints.owner?.exact,
  }
}
