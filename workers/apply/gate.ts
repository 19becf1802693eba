import type { Difference } from '../../core/model/record.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import { NotReady } from '../../stacks/provider/not-ready.ts'
import { candidatesOf, type Instance, readToRemove, type Written } from '../../stacks/provider/resource.ts'
import { type Desired, unknownOutputs } from '../plan/desired.ts'
import { diffResource } from '../plan/diff.ts'
import type { Note } from '../plan/journal.ts'
import { claimed, type Ownership } from '../plan/ownership.ts'
import { outputsOf } from '../plan/planner.ts'
import { confirmErased, confirmRemoved, readBack } from '../plan/read-back.ts'
import { isDoneAlready, type Step } from '../plan/step.ts'
import { addressOf, instanceOf, type ResourceState, withParts } from '../state/entry.ts'
import type { ApplyContext } from './context.ts'
import { asLostAnswer, hasChanged, isAsDesired, isDisproved, isIdentical } from './unclear-write.ts'
import { goOnWaiting, look, type Wait } from './wait.ts'
import { type StepContext, writeContext } from './write-context.ts'

/** How long a delete waits in place, since most jobs stop within a moment. */
const IN_PLACE_MS = 1500

/**
 * Every write passes here: it must be in the plan, on an object that is the stack's, noted before and read back after.
 * No step starts without the lease, which writing its note proves too, and an object that is wanted is not deleted.
 */
export class Gate {
  /** The steps that have changed something, or may have, with what they changed where the plan could not know. */
  readonly taken = new Map<Step, Difference[] | undefined>()
  /** The steps whose write was read back after the last delete. */
  readonly seenSinceDelete = new Set<Step>()
  private readonly context: ApplyContext
  private readonly ownership: Ownership
  private readonly failure: () => StackhandError | undefined
  private readonly made = new Set<Step>()
  private readonly queues = new Map<Step | string, Promise<unknown>>()

  /** `failure` gives what has gone wrong in the run so far. */
  constructor(context: ApplyContext, ownership: Ownership, failure: () => StackhandError | undefined) {
    this.failure = failure
    this.context = context
    this.ownership = ownership
  }

  /** Creates or updates, and gives the entry that the state should have, or nothing if it has to be waited for. */
  async write(
    step: Step,
    desired: Desired,
    kind: 'create' | 'update',
    draft: ResourceState,
  ): Promise<ResourceState | undefined> {
    const allowed = kind === 'update' ? ['update', 'replace'] : ['create', 'import', 'replace']
    if (!allowed.includes(step.op ?? '')) throw notPlanned(kind)
    const write = (): Promise<ResourceState | undefined> =>
      this.inQueue(step, () => this.writeNow(step, desired, kind, draft))
    if (step.resource.identity.kind === 'named' || kind === 'update') return write()
    // Of two creates at once that look alike, nobody could tell afterwards which one had happened.
    return this.inQueue(step.resource.type, write)
  }

  /**
   * The engine can ask for both halves of a replacement at once, and the delete must not hit the new object.
   * Says false if it has to be waited for, and so has its replacement.
   */
  remove(step: Step, successor: Instance | undefined): Promise<boolean> {
    return this.inQueue(step, () => this.removeNow(step, successor))
  }

  private inQueue<Result>(key: Step | string, task: () => Promise<Result>): Promise<Result> {
    const queued = (this.queues.get(key) ?? Promise.resolve()).then(task, task)
    this.queues.set(key, queued)
    return queued
  }

  private async removeNow(step: Step, successor: Instance | undefined): Promise<boolean> {
    const { entry, resource, name, op } = step
    if (!entry || (op !== 'delete' && op !== 'replace')) throw notPlanned('delete')
    // A replacement that has yet to be made is no reason to keep the object; that is what deleting first means.
    const counts = (other: string): boolean => other !== name || op === 'delete' || this.made.has(step)
    const keeps = (claim: Claim): boolean => this.ownership.wantedBy(resource, claim).some(counts)
    const stepContext = writeContext(this.context, this.ownership, step, { kind: 'delete', hasSecrets: false, keeps })
    const instance = instanceOf(entry)
    const live = await readToRemove(resource, instance, stepContext)
    try {
      if (live) {
        const contents = resource.lifecycle.contents?.(instance) ?? []
        await this.ownership.refuseIfShared(resource, [...this.context.claimsOf(entry), ...contents])
        // An engine that takes a failed program for a finished one asks to delete all that it did not hear of.
        const failure = this.failure()
        if (failure) throw failure
        const removal = { instance, live, successor }
        const [object] = this.context.claimsOf(entry)
        const { removesInPart, removalWaits, hasMoved } = resource.lifecycle
        const isWanted = (): boolean => !removesInPart && object !== undefined && keeps(object) && !hasMoved?.(removal)
        if (!isWanted()) {
          await this.context.store.leases.confirm(this.context.lease)
          await resource.remove(removal, removalWaits ? suspending(stepContext) : stepContext)
          this.seenSinceDelete.clear()
        }
        if (stepContext.mayHaveWritten()) await confirmRemoved(resource, removal, stepContext, isWanted)
      }
      this.take(step)
      return true
    } catch (error) {
      if (error instanceof NotReady) {
        // A later pass may find it in use again, which does not start the clock anew.
        this.context.memo[`delete ${name}`] ??= Date.now()
        const since = Number(this.context.memo[`delete ${name}`])
        goOnWaiting(this.context, this.addWait(step, stepContext, { op: 'delete', since, removal: entry }), error.found)
        return false
      }
      const hasHappened = async (): Promise<boolean> => hasChanged(live, await resource.read(instance, stepContext))
      const lost = stepContext.leavesOpen(error) ? await asLostAnswer(error, hasHappened) : undefined
      const isUntouched = async (): Promise<boolean> => isIdentical(live, await resource.read(instance, stepContext))
      const mayBeGone = stepContext.mayHaveWritten() && !hasCode(error, 'verification_failed')
      if (lost || (mayBeGone && !(await isDisproved(error, isUntouched)))) this.take(step)
      throw lost ?? error
    }
  }

  private async writeNow(
    step: Step,
    desired: Desired,
    kind: 'create' | 'update',
    draft: ResourceState,
  ): Promise<ResourceState | undefined> {
    const { context, ownership } = this
    const { resource, name, entry } = step
    if (entry && context.waits.some(({ removal }) => removal === entry)) return undefined
    const keeps = (claim: Claim): boolean => ownership.wantedBy(resource, claim).length > 0
    const stepContext = writeContext(context, ownership, step, {
      kind,
      hasSecrets: desired.inputs.secrets.length > 0,
      keeps,
    })
    const isPlaced = resource.identity.kind === 'named' || kind === 'update' || step.op === 'import'
    const placed = isPlaced ? desired.instance : undefined
    const claims = placed ? desired.claims : []

    ownership.want(resource, name, claims)
    await ownership.refuseIfClaimed(resource, claims)
    const found = placed && (await resource.read(placed, stepContext))
    const imports = await ownership.admit(desired, found)
    if (imports && step.op === 'create') throw notPlanned('import')
    if (!found && placed && resource.identity.kind === 'assigned') throw notPlanned('create')
    if (!placed) await ownership.admitName(desired)
    // The plan could not tell this if an input was unknown.
    if (!found && entry && resource.lifecycle.asksTheSame && (await isDoneAlready(context, desired, entry))) {
      return { ...draft, inputs: desired.inputs, outputs: outputsOf(context, desired, entry.outputs.values) }
    }
    const earlier = entry && step.live && (kind === 'update' || !step.deleteFirst) ? instanceOf(entry) : undefined
    const previous = kind === 'update' && entry ? { inputs: entry.inputs.values, live: found } : undefined
    if (previous && entry && !sameJson(context.claimsOf(entry), claims))
      previous.live = await resource.read(instanceOf(entry), stepContext)

    const instance = placed ?? { id: '', inputs: desired.inputs.values, outputs: {} }
    const erased = previous?.live
      ? (resource.lifecycle.erases?.(instance.inputs, previous.live) ?? []).filter((claim) => !keeps(claim))
      : []
    // A replacement may rename the object, which takes along whatever other stacks have in it.
    const moved = (earlier && !previous && resource.lifecycle.contents?.(earlier)) || []
    await ownership.refuseIfShared(resource, [...erased, ...moved])
    const secrets = outputsOf(context, desired, unknownOutputs(resource)).secrets
    const note: Note = {
      entry: { ...draft, id: instance.id, inputs: desired.inputs, outputs: { values: instance.outputs, secrets } },
      formerly: entry?.name,
      update: kind === 'update',
      handedOver: previous && entry && this.handedOver(entry, claims),
      lookalikes: placed ? undefined : await candidatesOf(resource, instance.inputs, stepContext),
    }
    await this.claim(note, claims)
    // In a replacement, the delete may have come first.
    const wasTaken = this.taken.has(step)
    let pickedId: string | undefined
    try {
      const diff =
        imports && found && kind === 'create' ? (await diffResource(context, desired, found)).diff : undefined
      const asItIs = diff?.length === 0
      const result: Written = asItIs
        ? { outputs: found?.outputs }
        : ((await resource.write({ desired: instance, found, previous, earlier }, stepContext)) ?? {})
      pickedId = result.id
      const withOutputs = (more?: object): ResourceState => {
        const outputs = outputsOf(context, desired, { ...instance.outputs, ...result.outputs, ...more })
        return { ...note.entry, id: pickedId ?? instance.id, outputs }
      }
      let written = withOutputs()
      if (result.pending) {
        const write = { note: { ...note, entry: written }, pending: result.pending }
        const wait = this.addWait(step, stepContext, { op: step.op === 'import' ? 'import' : kind, write })
        const ready = await look(context, wait, async () =>
          resource.lifecycle.awaitReady?.(instanceOf(written), write.pending, stepContext),
        )
        // Its note stays that of a write which is cut off, so that the state is right whenever the wait ends.
        if (!ready) {
          const live = await readBack(context, desired, written, { found, isPending: true })
          write.note.entry = withOutputs(live?.outputs)
          this.take(step, diff)
          return undefined
        }
        context.waits.splice(context.waits.indexOf(wait), 1)
        written = withOutputs(ready.result)
      }
      const { outputs } = written
      context.redactor.learnSecretsIn(outputs)
      if (result.failure) {
        // Noted as cut off, so that the state gets what there is of it.
        await this.claim({ ...note, entry: written }, context.claimsOf(written))
        throw result.failure
      }
      this.made.add(step)
      this.take(step, diff)
      ownership.want(resource, name, context.claimsOf(written))
      await this.claim({ ...note, entry: written, done: true }, placed ? [] : context.claimsOf(written))
      if (asItIs) return written
      if (step.op === 'replace' || step.erases.length > 0) this.seenSinceDelete.clear()
      this.seenSinceDelete.add(step)
      const doubt = (error: unknown): Promise<never> => this.doubt({ ...note, entry: written }, error)
      const live = await readBack(context, desired, written, { found }).catch(doubt)
      if (entry && previous?.live && erased.length > 0)
        await confirmErased(erased, previous.live, () => resource.read(instanceOf(entry), stepContext)).catch(doubt)
      const complete = { ...written, outputs: outputsOf(context, desired, { ...outputs.values, ...live?.outputs }) }
      context.redactor.learnSecretsIn(complete.outputs)
      if (!sameJson(complete, written)) await this.claim({ ...note, entry: complete, done: true }, [])
      return complete
    } catch (error) {
      // After an earlier call of this write, a change no longer shows that the last one was made.
      const hasHappened = async (): Promise<boolean> =>
        placed && !stepContext.mayHaveWritten()
          ? hasChanged(found, await resource.read(placed, stepContext))
          : isAsDesired(context, desired, note)
      const lost = stepContext.leavesOpen(error) ? await asLostAnswer(error, hasHappened) : undefined
      if (lost || stepContext.mayHaveWritten()) this.take(step)
      // Whatever is there is then not our doing, and must not be adopted.
      else await context.store.claims.dropNote(context.lease, ownership.stack, addressOf(draft))
      const isUntouched = async (): Promise<boolean> => {
        if (!placed && pickedId) return !(await resource.read({ ...instance, id: pickedId }, stepContext))
        if (!placed) return !(await isAsDesired(context, desired, note))
        if (!isIdentical(found, await resource.read(placed, stepContext))) return false
        const hasMoved = entry && previous && previous.live !== found
        return !hasMoved || isIdentical(previous.live, await resource.read(instanceOf(entry), stepContext))
      }
      if (!wasTaken && this.taken.has(step) && (await isDisproved(error, isUntouched))) this.taken.delete(step)
      throw lost ?? error
    }
  }

  private addWait({ name }: Step, { timeout }: StepContext, details: Partial<Wait>): Wait {
    const wait = { name, since: Date.now(), limit: timeout, last: { what: '' }, ...details }
    this.context.waits.push(wait)
    return wait
  }

  /** A write that reading back has disproved is noted as cut off, so that the state gets only what is really there. */
  private async doubt(note: Note, error: unknown): Promise<never> {
    if (hasCode(error, 'verification_failed')) await this.claim(note, [])
    throw error
  }

  private handedOver(entry: ResourceState, staying: Claim[]): ResourceState | undefined {
    const stays = new Set(staying.map(({ key }) => key))
    const moves = (claim: Claim): boolean => !stays.has(claim.key) && this.ownership.wantedBy(entry, claim).length > 0
    return this.context.claimsOf(entry).some(moves)
      ? withParts(this.context.registry.resourceOf(entry), entry, moves)
      : undefined
  }

  private async claim(note: Note, claims: Claim[]): Promise<void> {
    const { context, ownership } = this
    const keys = context.keysOf(note.entry, claims)
    const clash = await context.store.claims.take(context.lease, ownership.stack, keys, addressOf(note.entry), note)
    if (clash) throw claimed(claims, clash)
  }

  private take(step: Step, diff?: Difference[]): void {
    this.taken.set(step, diff ?? this.taken.get(step))
  }
}

/** The same context, in which a wait that is not over in a moment suspends the request. */
function suspending(context: StepContext): StepContext {
  const until = Date.now() + IN_PLACE_MS
  const waitFor: StepContext['waitFor'] = (what, probe) =>
    context.waitFor(
      what,
      async () => (await probe()) ?? (Date.now() < until ? undefined : Promise.reject(new NotReady({ what }))),
    )
  return { ...context, waitFor }
}

export function notPlanned(what: string): StackhandError {
  const message = `it now needs a step (${what}) that the plan did not show; send the request again for a new plan`
  return new StackhandError('plan_changed', message)
}
