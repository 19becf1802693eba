import type { Revision, StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { newId } from '../../store/redis/database.ts'
import type { WorkerContext } from '../context.ts'
import type { Copies } from '../maintenance/restore-stack.ts'
import { type BackendStatus, isAhead, readBackendStatus } from '../state/backend-status.ts'
import type { ResourceState } from '../state/entry.ts'
import { type Published, serialsAhead } from '../state/published.ts'
import type { PlanContext } from './context.ts'
import { applyJournal, type Note } from './journal.ts'

/** One stack as it is stored: its record, its current revision and its state. It only reads. */
export class StackView<Context extends PlanContext = PlanContext> {
  record: StackRecord
  revision: Revision | undefined
  entries: ResourceState[] = []
  /** Whether Redis has the record. */
  isStored: boolean
  /** Whether it was there before this request, in Redis or in the state. */
  exists: boolean
  /** The journal as it was when the stack was read, which holds until the run writes. */
  notesAtStart: Note[] | undefined
  protected readonly context: Context
  protected readonly worker: WorkerContext

  protected constructor(context: Context, worker: WorkerContext, stored: StackRecord | undefined) {
    this.context = context
    this.worker = worker
    this.record = stored ?? newRecord(context)
    this.isStored = this.exists = stored !== undefined
  }

  static async read(context: PlanContext, worker: WorkerContext): Promise<StackView> {
    const stack = new StackView(context, worker, await context.store.stacks.get(context.stackName))
    await stack.load(readBackendStatus(context.stackName, worker, worker.store))
    stack.refuseOtherTarget()
    return stack
  }

  /** Adds to `entries` what the journal says was made, and tells whether it said anything. */
  async recover(known?: Note[]): Promise<boolean> {
    const notes = known ?? (await this.context.store.claims.journal<Note>(this.record))
    for (const { entry } of notes) this.learnSecrets(entry)
    this.entries = await applyJournal(this.context, this.entries, notes)
    return notes.length > 0
  }

  /** `restore` brings Redis up to a state that is ahead of it. `tolerates` picks the errors that count as no state. */
  protected async load(
    reading: Promise<BackendStatus>,
    restore?: (copies: Copies) => Promise<void>,
    tolerates?: (error: unknown) => boolean,
  ): Promise<BackendStatus> {
    const { context, worker } = this
    const stored = this.isStored ? this.record : undefined
    const [inBackend, revision, notes] = await Promise.all([
      reading.catch((error): BackendStatus | Promise<never> => (tolerates?.(error) ? {} : Promise.reject(error))),
      stored && worker.store.stacks.revision(stored),
      // Only a run that needs the journal fails for it, when it reads it again.
      stored && worker.store.claims.journal<Note>(stored).catch(() => undefined),
    ])
    this.revision = revision
    let { state } = inBackend
    // The state is published before the record is stored, so it knows better after a crash or a loss of Redis.
    if (await isAhead(inBackend, stored, worker.store)) {
      await restore?.({ inBackend, record: stored })
      ;[this.record, this.revision] = [state?.sidecar?.stack ?? newRecord(context), state?.sidecar?.revision]
      this.isStored = this.exists = state?.sidecar !== undefined
      // To an older Redis, some of its objects may still be those of another stack.
      await context.caughtUp('records')
    } else {
      const refusal = whyNotCurrent(state, stored)
      if (refusal && !tolerates?.(refusal)) throw refusal
      if (refusal) state = undefined
      this.notesAtStart = notes
    }
    this.revision ??= state?.sidecar?.stack.id === this.record.id ? state.sidecar.revision : undefined
    this.entries = state?.entries ?? []
    context.overrides.splice(0, Infinity, ...(this.record.overrides ?? []))
    for (const entry of this.entries) this.learnSecrets(entry)
    return inBackend
  }

  protected refuseOtherTarget(): void {
    const [bound, asked] = [this.record.target, this.context.target.name]
    if (bound === asked) return
    const message = `the stack is bound to the target "${bound}", so it cannot run on "${asked}"`
    throw new StackhandError('invalid_document', message)
  }

  private learnSecrets({ inputs, outputs }: ResourceState): void {
    for (const marked of [inputs, outputs]) this.context.redactor.learnSecretsIn(marked)
  }
}

/** A worker that cannot see a stack's latest state must not start from an empty or an old one. */
function whyNotCurrent(state: Published | undefined, record: StackRecord | undefined): StackhandError | undefined {
  const { entries = [], sidecar } = state ?? {}
  const refusal = (found: string, otherwise: string): StackhandError =>
    new StackhandError('state_unreadable', `${found}. All workers need the same state.backend. ${otherwise}`)
  const recorded = record?.resources.length ?? 0
  if (!state && recorded > 0) {
    return refusal(
      'the stack has resources, but this worker finds no state for it',
      'If it is lost, release the stack and import its objects',
    )
  }
  const isOld = sidecar && (sidecar.stack.id !== record?.id || serialsAhead(sidecar, record) < 0)
  if (!isOld || entries.length + recorded === 0) return undefined
  return refusal(
    "the state that this worker finds is not the stack's latest",
    'If an older state was put back on purpose, run "stackhand rebuild"',
  )
}

function newRecord({ stackName, target, principal }: PlanContext): StackRecord {
  const now = new Date().toISOString()
  return {
    id: newId('stk'),
    name: stackName,
    target: target.name,
    owner: principal.name,
    revision: 0,
    resources: [],
    outputs: { values: {}, secrets: [] },
    settings: {},
    createdAt: now,
    updatedAt: now,
  }
}
