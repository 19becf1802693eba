import { placeOf } from '../../core/access/access.ts'
import type { WithSecrets } from '../../core/crypto/secrets.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { child, formatPath, type Path } from '../../core/util/paths.ts'
import { Unknown } from '../../stacks/provider/values.ts'
import { expandPaths, upstreamsOf } from '../drift/upstreams.ts'
import type { ActionContext } from './action-context.ts'
import type { AttemptContext } from './context.ts'

// What a stack owes to those that read its outputs.

export async function refuseIfRead(context: ActionContext): Promise<void> {
  const readers = await context.attempt.store.stacks.readersOf(context.attempt.request.stack)
  if (readers.length === 0) return
  const message = `other stacks read its outputs: ${namesOf(context, readers)}; change or destroy them first`
  throw new StackhandError('in_use', message)
}

/** Names the readers in the plan, and throws if `planned` lacks an output that one of them uses. */
export async function refuseIfReadersBreak(
  context: ActionContext,
  planned: WithSecrets,
  beforePlan?: StackBrief[],
): Promise<void> {
  const { attempt, stack } = context
  const { name, outputs } = stack.record
  // A stack may have begun to read this one during the plan, which matters only if an output could go.
  const readers =
    beforePlan && sameJson(outputs.values, planned.values) ? beforePlan : await attempt.store.stacks.readersOf(name)
  if (readers.length === 0) return
  attempt.notes.push(`its outputs are read by ${namesOf(context, readers)}`)
  // Those that go back with it will no longer use what it drops.
  const following = (attempt.request.restores && attempt.request.rollout?.readers) || []
  const losses = await Promise.all(
    readers
      .filter((reader) => !following.includes(reader.name))
      .map(async (reader) => {
        const revision = await attempt.store.stacks.revision(reader)
        const used = (revision ? upstreamsOf(attempt.registry, revision) : []).flatMap((one) =>
          one.stack === name ? one.used : [],
        )
        const lost = expandPaths(used, outputs.values).filter(
          (at) => has(outputs.values, at) && !has(planned.values, at),
        )
        return lost.length > 0 ? { reader, lost } : []
      }),
  )
  const harmed = losses.flat()
  if (harmed.length === 0) return
  const dropped = unique(harmed.flatMap(({ lost }) => lost.map(formatPath))).join(', ')
  const users = harmed.map(({ reader }) => reader)
  const message = `it drops outputs (${dropped}) that other stacks use: ${namesOf(context, users)}; change or destroy them first`
  throw new StackhandError('in_use', message)
}

/** Throws if one of these stacks reads this one, however indirectly. Each would then keep changing the other. */
export async function refuseCycle({ store, request }: AttemptContext, upstreams: string[]): Promise<void> {
  const seen = new Set<string>()
  async function leadsBack(name: string): Promise<boolean> {
    if (name === request.stack) return true
    if (seen.has(name)) return false
    seen.add(name)
    const reads = (await store.stacks.brief(name))?.reads ?? []
    return (await Promise.all(reads.map(leadsBack))).includes(true)
  }
  for (const upstream of upstreams) {
    if (!(await leadsBack(upstream))) continue
    const message = `reading "${upstream}" makes a cycle: it reads "${request.stack}", directly or through other stacks`
    throw new StackhandError('invalid_document', `${message}; move what both need into a stack of its own`)
  }
}

/** Has the stacks checked that read this one, except those that its rollout is about to change. */
export async function checkReaders({ store, request }: AttemptContext): Promise<void> {
  const readers = (await store.stacks.readersOf(request.stack)).filter(
    ({ name }) => !request.rollout?.readers?.includes(name),
  )
  for (const [target, stacks] of Map.groupBy(readers, (reader) => reader.target)) {
    const watched = stacks.flatMap(({ name, settings }) => (settings.drift === false ? [] : name))
    await store.checks.add(target, watched, 'event')
  }
}

function namesOf({ attempt, asker }: ActionContext, readers: StackBrief[]): string {
  const named = readers
    .filter((reader) => attempt.request.expiry || asker.access.can('read', placeOf(reader)))
    .map(({ name }) => name)
  const hidden = readers.length - named.length
  return [...named, ...(hidden > 0 ? [`${hidden} that you may not see`] : [])].join(', ')
}

/** A value that is not known yet may have anything. */
function has(value: unknown, [step, ...rest]: Path): boolean {
  if (value instanceof Unknown) return true
  return step === undefined ? value !== undefined : has(child(value, step), rest)
}
