import { childShape, shapeOf } from '../../core/input/shape.ts'
import type { Difference } from '../../core/model/record.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { type Path, parsePattern } from '../../core/util/paths.ts'
import { withRetries } from '../../core/util/retry.ts'
import { someNames } from '../../core/util/shorten.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import type { Found, Live, Removal, Resource, WriteContext } from '../../stacks/provider/resource.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { type Desired, resolveDesired } from './desired.ts'
import { diffResource } from './diff.ts'

/** A follower, or a second datacenter, shows a write a moment after the leader has taken it. */
const LAG_PAUSES_MS = [100, 400, 1000]
const MAX_NAMED = 10

/**
 * Reads an object that has to match `desired` by now, and compares the two as the planner does. Gives nothing for one
 * that has done its work and been forgotten. For a write of this step, `over` has what was at its place before.
 */
export function readBack(
  context: PlanContext,
  desired: Desired,
  entry: ResourceState,
  over?: { found?: Live; isPending?: boolean },
): Promise<Live | undefined> {
  const { resource } = desired.node
  const [instance, reader] = [instanceOf(entry), context.readContext(resource)]
  const when = over ? 'the server accepted the write' : 'the change was made'
  return retryingForLag(async () => {
    const live = await resource.read(instance, reader)
    if (!live) {
      if (!over && (await resource.lifecycle.isTransient?.(instance, reader))) return undefined
      throw unverified(`${when}, but ${context.claimsOf(entry)[0]?.title ?? 'its object'} is not there`)
    }
    const wanted =
      desired.options.ignoreChanges.length > 0 ? await resolveDesired(context, desired, entry, live) : desired
    const placed = { ...wanted, instance: { ...instance, inputs: wanted.inputs.values } }
    const verdict = await diffResource(context, placed, live, entry, true)
    const diff = verdict.diff.filter(({ path }) => !(over?.isPending && comesAfterwards(resource, path)))
    if (diff.length === 0) return live
    const hasArrived = over !== undefined && !sameJson([over.found?.raw], [live.raw])
    if (hasArrived && diff.every(({ from }) => from === undefined || from === '')) {
      const message = `${when}, but did not store ${named(diff)}; its version or edition may lack that`
      throw new StackhandError('unsupported', message)
    }
    throw unverified(`${when}, but what the server has now differs in ${named(diff)}`)
  })
}

function comesAfterwards({ inputs }: Resource, path: string): boolean {
  return ((parsePattern(path) ?? []) as Path).reduce(childShape, shapeOf(inputs))?.afterwards === true
}

/** Throws if an object that an update should have deleted is still there. */
export function confirmErased(
  erased: Claim[],
  before: Live,
  readAgain: () => Promise<Live | undefined>,
): Promise<void> {
  const keys = new Set(erased.map(({ key }) => key))
  return retryingForLag(async () => {
    const left = survivors(before, await readAgain()).find(({ claim }) => keys.has(claim.key))
    if (left) throw stillThere(left)
  })
}

/** What may stay after a removal differs by type. It is done when doing it again would have nothing to write. */
export function confirmRemoved(
  resource: Resource,
  removal: Removal<Live['inputs'], Live['outputs'], unknown>,
  context: WriteContext,
  isWanted: () => boolean,
): Promise<void> {
  return retryingForLag(async () => {
    const live = await resource.read(removal.instance, context)
    const [left] = survivors(removal.live, live)
    // Another resource may have come to want the object, and written it again.
    if (!live || !left || isWanted()) return
    if (resource.lifecycle.mayOutlast)
      return context.note(`its provider has deleted ${left.claim.title}, but still reads it`)
    const refuse = (): Promise<never> => Promise.reject(stillThere(left))
    const api = { ...context.api, send: refuse, put: refuse, upsert: refuse, delete: refuse }
    await resource.remove({ ...removal, live }, { ...context, api, log() {}, note() {} })
  })
}

/** An object with another mark is a new one, which someone else has made since. */
function survivors(before: Live, after: Live | undefined): Found[] {
  const marks = new Map(before.objects.map(({ claim, mark }) => [claim.key, mark]))
  return after?.objects.filter(({ claim, mark }) => marks.get(claim.key) === mark) ?? []
}

export function retryingForLag<Result>(look: () => Promise<Result>): Promise<Result> {
  return withRetries(LAG_PAUSES_MS, look, (error, pause) => hasCode(error, 'verification_failed') && pause)
}

function named(diff: Difference[]): string {
  const places = unique(diff.map(({ path }) => path))
  return someNames(places, MAX_NAMED)
}

function stillThere({ claim }: Found): StackhandError {
  return unverified(`the server accepted the delete, but ${claim.title} is still there`)
}

export function unverified(finding: string): StackhandError {
  const causes = 'a gateway may have lost the call, or someone else has changed the object just now'
  return new StackhandError('verification_failed', `${finding}; ${causes}`)
}
