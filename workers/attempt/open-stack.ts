import type { Override } from '../../core/model/operation.ts'
import { intendedAction } from '../../core/model/request.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import type { Revision, StackRecord } from '../../core/model/stack.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { hasCode } from '../../core/util/errors.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { versioned } from '../../store/redis/database.ts'
import type { LeftObjects } from '../../store/stacks/claims.ts'
import type { Publisher } from '../../store/stacks/publications.ts'
import type { WorkerContext } from '../context.ts'
import { restoreAndReport } from '../maintenance/restore-stack.ts'
import { aliasesOf } from '../plan/object-names.ts'
import { inOrder } from '../plan/planner.ts'
import { StackView } from '../plan/stack-view.ts'
import { backendUnavailable, type StateBackend, type StateWriter } from '../state/backend.ts'
import { leftObjectsOf, type Removal, readBackendStatus, supersededError } from '../state/backend-status.ts'
import { addressOf, inDependencyOrder, type ResourceState } from '../state/entry.ts'
import { encodePublished, isStillPublished } from '../state/published.ts'
import type { AttemptContext } from './context.ts'
import { findLeftBehind } from './left-behind.ts'

/** One stack, held under its lease for the length of one attempt. */
export class OpenStack extends StackView<AttemptContext> {
  /** Resolves when `restate` has had its answers. The request must not end before that. */
  restated: Promise<unknown> | undefined
  private writer: StateWriter | undefined
  private published: ResourceState[] = []
  /** Of the state as it was when the stack was opened. */
  private digestRead: string | undefined
  /** Only a stack that was opened to be changed has one, and may take the state over. */
  private publisher: Publisher | undefined
  /** The keys of the objects that it has let go of, at any time. */
  private leftKeys: string[] = []

  /** `stored` must have been asked for under the lease. */
  static async open(
    context: AttemptContext,
    worker: WorkerContext,
    toChange: boolean,
    stored = context.store.stacks.get(context.request.stack),
  ): Promise<OpenStack> {
    const { id, request, lease, store } = context
    const shuttingOut = toChange ? shutOutEarlierHolders(context, worker.backend) : Promise.resolve(undefined)
    const reading = shuttingOut.then(() => readBackendStatus(request.stack, worker, store))
    // It is reported where it is needed, after any refusal.
    reading.catch(() => {})
    try {
      const [record, writer, publisher] = await inOrder([
        stored,
        shuttingOut,
        toChange ? store.publications.publisherFor(id) : undefined,
      ])
      const stack = new OpenStack(context, worker, record)
      stack.writer = writer
      if (publisher && traitsOf(request).passes === 'always') publisher.passes = true
      // Releasing the whole stack is the way out when its state is lost or damaged.
      const releasesAll = intendedAction(request) === 'release' && !request.release
      const inBackend = await stack.load(
        reading,
        (copies) => restoreAndReport(worker, lease, copies),
        (error) => releasesAll && hasCode(error, 'state_unreadable', 'wrong_key'),
      )
      ;[stack.publisher, stack.published, stack.digestRead] = [publisher, stack.entries, inBackend.digest]
      stack.leftKeys = Object.keys(leftObjectsOf(inBackend))
      // A Redis that is older than a whole stack has no record by which to notice that.
      const { removal } = inBackend
      if (removal?.left && !(await store.publications.wasRemoved(removal.stackId)))
        await store.claims.leave(lease, removal.left)
      // A move is not in the queue of the stack that it goes to, so later requests may have changed that one.
      const isOrdered = publisher && request.move?.to !== request.stack
      const superseded = isOrdered && (await supersededError(inBackend, { id, place: publisher.place }, store))
      if (superseded) throw superseded
      stack.refuseOtherTarget()
      // A stack that Redis lacks may read this one's outputs, and Redis may have old outputs of one that this one reads.
      if (traitsOf(request).removes || (toChange && stack.record.reads?.length)) await context.caughtUp('records')
      return stack
    } catch (error) {
      await (await shuttingOut.catch(() => undefined))?.close()
      throw error
    }
  }

  /** Has to come before a change begins, since it fails if the state could not be published afterwards. */
  async takeOver(): Promise<void> {
    if (this.writer || !this.publisher) return
    const [{ store, lease }, { backend }] = [this.context, this.worker]
    const writer = await backend.takeOver(lease, () => store.leases.confirm(lease))
    try {
      // A copy of the backend has the same ID, and may have taken its place since the state was read.
      if (!(await isStillPublished(lease.stack, backend, this.digestRead)))
        throw backendUnavailable("the stack's state was replaced while the request was being planned")
    } catch (error) {
      await writer.close()
      throw error
    }
    this.writer = writer
  }

  /** Stores the record alone. It must be stored before the first write, or the journal could not be found again. */
  async save(change: Partial<StackRecord> = {}, revision?: Revision, mostStacks?: number): Promise<void> {
    this.record = { ...this.record, ...change }
    const { store, lease } = this.context
    await store.stacks.save(lease, this.record, revision, mostStacks)
    this.isStored = true
    if (revision) await store.stacks.keepLatestRevisions(lease, this.record, this.worker.config.retention.revisions)
  }

  /** Stores the record and the claims of a state that stays as it is. Nothing rests on them, so the run goes on meanwhile. */
  restate(change: Partial<StackRecord>): void {
    const isNew = Object.entries(change).some(
      ([field, value]) => !sameJson(value, this.record[field as keyof StackRecord]),
    )
    this.restated = Promise.all([isNew && this.save(change), this.reconcile()])
    this.restated.catch(() => {})
  }

  isPublished(): boolean {
    const sorted = (entries: ResourceState[]): ResourceState[] =>
      inDependencyOrder(entries).sort((a, b) => addressOf(a).localeCompare(addressOf(b)))
    const comparable = (entry: ResourceState): unknown => [
      {
        ...entry,
        dependencies: entry.dependencies.toSorted(),
        inputs: entry.inputs.values,
        outputs: entry.outputs.values,
      },
      [entry.inputs, entry.outputs].map(({ secrets }) => secrets.toSorted()),
    ]
    return sameJson(sorted(this.entries).map(comparable), sorted(this.published).map(comparable))
  }

  /** Publishes `entries` as the state, and then stores the record to match. */
  async publish(change: Partial<StackRecord> = {}, revision?: Revision): Promise<void> {
    const { store, lease } = this.context
    const resources = this.entries.filter((entry) => !entry.condemned).map(summaryOf)
    const stack = {
      ...this.record,
      ...change,
      drift: undefined,
      resources,
      aliases: aliasesOf(this.context, this.entries),
      overrides: this.following(change.overrides ?? this.record.overrides),
      serial: (this.record.serial ?? 0) + 1,
      updatedAt: new Date().toISOString(),
    }
    stack.revision = revision?.number ?? stack.revision
    this.revision = revision ?? this.revision
    const [claims, left] = [this.claimKeys(), await this.stillLeft()]
    const sidecar = { stack, revision: this.revision, claims, left, by: this.publisher }
    const checkpoint = encodePublished(this.entries, sidecar, this.worker.cipher, store.db)
    await this.takeOver()
    await store.leases.confirm(lease)
    await this.context.stopwatch.time('publish', async () => this.writer?.publish(checkpoint))
    this.published = this.entries
    await this.save(stack, revision)
  }

  /** Makes the claims match `entries` and empties the journal. Only for a state that is published. */
  async reconcile(): Promise<void> {
    await this.context.store.claims.reconcile(this.context.lease, this.record, this.claimKeys())
  }

  /** Notes what still exists of the objects that `entries` will no longer have, so that it can be retaken. */
  async markLeftBehind(entries: ResourceState[], mayRetry: boolean): Promise<void> {
    const left = await findLeftBehind(this.context, this.record, { before: this.entries, after: entries }, mayRetry)
    await this.context.store.claims.leave(this.context.lease, left)
    this.leftKeys = unique([...this.leftKeys, ...Object.keys(left)])
  }

  /** Forgets the stack. Its state is emptied first, so that a crash in between brings nothing back. */
  async remove(): Promise<void> {
    this.entries = []
    await this.takeOver()
    if (this.published.length > 0) await this.publish()
    await this.reconcile()
    const { store, lease } = this.context
    const left = await this.stillLeft()
    const removal: Removal = { stackId: this.record.id, at: new Date().toISOString(), by: this.publisher, left }
    await this.writer?.noteRemoval(versioned(removal))
    await store.publications.noteRemoved(this.record.id, milliseconds(this.worker.config.retention.requests))
    await store.stacks.remove(lease, this.record)
    await this.writer?.remove()
  }

  async close(): Promise<void> {
    await this.writer?.close()
  }

  /** An override follows its job through a rename, and ends when the job leaves the stack. */
  private following(overrides: Override[] | undefined): Override[] | undefined {
    return overrides?.flatMap((override) => {
      const isItsJob = (entry: ResourceState): boolean =>
        !entry.condemned && this.context.claimsOf(entry).some(({ key }) => key === override.object)
      return this.entries.filter(isItsJob).map(({ name }) => ({ ...override, resource: name }))
    })
  }

  /** Redis drops a note when a stack takes its object, or when it is old, and the backend's copy follows that. */
  private stillLeft(): Promise<LeftObjects | undefined> {
    const held = new Set(this.claimKeys())
    const keys = this.leftKeys.filter((key) => !held.has(key))
    return this.context.store.claims.leftBy(this.record.name, keys)
  }

  private claimKeys(): string[] {
    return this.entries.flatMap((entry) => this.context.keysOf(entry, this.context.claimsOf(entry)))
  }
}

/** Many an apply has nothing to write, so it gets no writer yet where doing without is cheaper. */
async function shutOutEarlierHolders(
  { request, lease, confirm }: AttemptContext,
  backend: StateBackend,
): Promise<StateWriter | undefined> {
  if (request.action !== 'apply' || !backend.shutOut) return backend.takeOver(lease, confirm)
  await Promise.all([backend.shutOut(lease), backend.confirm()])
  return undefined
}

function summaryOf({ name, type, id, dependencies }: ResourceState): StackRecord['resources'][number] {
  const dependsOn = dependencies.map((address) => address.slice(address.indexOf('::') + 2))
  return { name, type, id, ...(dependsOn.length > 0 && { dependsOn }) }
}
