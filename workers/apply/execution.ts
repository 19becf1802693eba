import type { Change, Op } from '../../core/model/record.ts'
import { currentScope, inSpan } from '../../core/telemetry/trace.ts'
import { asStackhandError, type StackhandError } from '../../core/util/errors.ts'
import type { Node } from '../../stacks/document/language/program.ts'
import { type Desired, resolveDesired, resolveNew } from '../plan/desired.ts'
import { diffResource, isResolved, type Verdict, wholeDiff } from '../plan/diff.ts'
import { keptBy } from '../plan/kept.ts'
import { attributedTo, inOrder, outputsOf, type Plan } from '../plan/planner.ts'
import { readBack } from '../plan/read-back.ts'
import { changeOf, type Step } from '../plan/step.ts'
import type { Host, ResourceCall } from '../pulumi/protocol.ts'
import { toWire } from '../pulumi/wire.ts'
import { addressIn, pulumiOutputs } from '../state/checkpoint.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import type { ApplyContext } from './context.ts'
import { Deferral } from './deferral.ts'
import { Gate, notPlanned } from './gate.ts'
import type { Layout } from './layout.ts'
import { mayBeDisturbed } from './verify.ts'

/** Throws if a resource may not be written with the values that it has turned out to have. */
export type Recheck = (step: Step, desired: Desired) => Promise<unknown>

const NOTHING = { values: {}, secrets: [] }

/** Answers a runner's calls while its engine carries out a plan, filling in what the plan could not know. */
export class Execution {
  /** The first thing that went wrong. The engine only hears that something did. */
  failure: StackhandError | undefined
  /** The steps whose new inputs the engine has accepted. */
  readonly finished = new Set<Step>()
  readonly deferral: Deferral
  private readonly context: ApplyContext
  private readonly plan: Plan
  private readonly layout: Layout
  private readonly gate: Gate
  private readonly recheck: Recheck
  private readonly nodes: Map<string, Node>
  /** The steps of the resources in the document, by address. */
  private readonly declared = new Map<string, Step>()
  /** The steps that write nothing but whose outputs follow others', by key. */
  private readonly stale = new Map<string, Step>()
  private readonly refreshed = new Map<string, Promise<void>>()
  private readonly resolved = new Map<Step, Desired>()
  private readonly verdicts = new Map<Step, Verdict>()

  constructor(context: ApplyContext, plan: Plan, layout: Layout, recheck: Recheck) {
    this.recheck = recheck
    this.context = context
    this.plan = plan
    this.layout = layout
    this.deferral = new Deferral(plan.steps, context.waits)
    this.gate = new Gate(context, plan.ownership, () => this.failure)
    this.nodes = new Map(plan.program.levels.flat().map((node) => [node.key, node]))
    for (const step of plan.steps) {
      if (!step.desired) continue
      this.declared.set(addressOf({ type: step.resource.type, name: step.name }), step)
      if (!step.op && step.stale.length > 0) this.stale.set(step.desired.node.key, step)
    }
  }

  host(): Host {
    return {
      inputs: this.handle(async (step) =>
        toWire(this.deferral.defersWrite(step) ? NOTHING : (await this.resolve(step)).inputs),
      ),
      diff: this.handle((step) => this.diff(step)),
      create: this.handle(async (step) => {
        const entry = await this.write(step, 'create')
        return { id: entry?.id ?? 'deferred', outputs: wireOutputs(entry) }
      }),
      update: this.handle(async (step) => wireOutputs(await this.write(step, 'update'))),
      delete: this.handle((step) => this.remove(step)),
    }
  }

  /** Brings every variable and data source up to date, for the outputs. */
  async refreshAll(): Promise<void> {
    for (const level of this.plan.program.levels) await Promise.all(level.map(({ key }) => this.refresh(key)))
  }

  /** Reads again what a later step may have changed, and throws if any of it differs. `entries` are the new state. */
  async verify(entries: ResourceState[]): Promise<void> {
    const current = new Map(entries.filter(({ condemned }) => !condemned).map((entry) => [entry.name, entry]))
    const { taken, seenSinceDelete } = this.gate
    // A program may give another result each time that it is read, so only the pass that wrote it can compare it.
    const earlier = this.plan.steps.filter(
      ({ name, resource, op }) => !op && !resource.fields.source && this.context.writtenEarlier.has(name),
    )
    const disturbed = mayBeDisturbed(this.plan.steps, new Set([...taken.keys(), ...earlier]), seenSinceDelete)
    const reads = disturbed.flatMap((step) => {
      if (this.deferral.defersWrite(step)) return []
      const [desired, entry] = [this.resolved.get(step) ?? step.desired, current.get(step.name)]
      return desired && entry ? attributedTo(step.name, readBack(this.context, desired, entry)) : []
    })
    await inOrder(reads)
  }

  /** What was done. The engine drops a retained resource without asking, so `remaining` has to tell. */
  changes(remaining: ResourceState[]): Change[] {
    const byName = Map.groupBy(remaining, ({ name }) => name)
    return this.plan.steps.flatMap((step) => {
      const { op, resource, entry } = step
      const dropped = op === 'delete' && !byName.get(step.name)?.some(({ id }) => id === entry?.id)
      if (!this.gate.taken.has(step) && !dropped)
        return changeOf({ ...step, op: undefined, diff: [], relabel: step.live ? step.relabel : [] })
      const [verdict, desired] = [this.verdicts.get(step), this.resolved.get(step)]
      const created =
        op === 'create' && desired ? wholeDiff(this.context, resource, undefined, desired.inputs) : undefined
      const diff = this.gate.taken.get(step) ?? verdict?.diff ?? created ?? step.diff
      const done = { ...step, op: verdict && !verdict.replace ? ('update' as const) : op, diff }
      // Only now is it known what all the other resources want.
      return changeOf({ ...done, kept: keptBy({ ...done, desired: desired ?? step.desired }, this.plan.ownership) })
    })
  }

  private handle<Result>(task: (step: Step) => Promise<Result>): (call: ResourceCall) => Promise<Result> {
    const inScope = currentScope()
    return async ({ urn }) => {
      const step = this.layout.active.get(addressIn(urn))
      try {
        if (!step) throw notPlanned('on an unknown resource')
        this.context.signal.throwIfAborted()
        return await inScope(() => task(step))
      } catch (error) {
        this.failure ??= asStackhandError(error, step?.name)
        throw error
      }
    }
  }

  private async resolve(step: Step): Promise<Desired> {
    let desired = this.resolved.get(step) ?? step.desired
    if (!desired) throw notPlanned('create')
    if (!isResolved(desired)) {
      await Promise.all([...desired.node.needs].map((key) => this.refresh(key)))
      const [declared, { entry, live }] = [this.plan.evaluation.declare(desired.node), step]
      // What the plan has chosen to adopt is not in the document.
      declared.options.import ??= desired.options.import
      desired = live
        ? await resolveDesired(this.context, declared, entry, live)
        : (await resolveNew(this.context, declared, entry)).desired
      if (!isResolved(desired)) throw notPlanned('on a value that is still unknown')
      await this.recheck(step, desired)
    }
    this.resolved.set(step, desired)
    return desired
  }

  /** Evaluates a name again, now that the resources before it are done. */
  private refresh(key: string): Promise<void> {
    const node = this.nodes.get(key)
    if (!node || node.after.length === 0) return Promise.resolve()
    const task = this.refreshed.get(key) ?? this.evaluateAgain(node)
    this.refreshed.set(key, task)
    return task
  }

  private async evaluateAgain(node: Node): Promise<void> {
    const { evaluation } = this.plan
    if (node.kind !== 'resource') await Promise.all([...node.needs].map((other) => this.refresh(other)))
    if (node.kind === 'invoke') await evaluation.invoke(node, false)
    else if (node.kind === 'variable') evaluation.set(node.key, evaluation.value(node.value))
    else {
      const step = this.stale.get(node.key)
      if (step?.desired) await this.settleUnchanged(step, step.desired)
    }
  }

  private async settleUnchanged(step: Step, desired: Desired): Promise<void> {
    const { resource, entry, stale } = step
    const readAgain = stale.length > 0 && desired.instance
    const live = (readAgain && (await resource.read(readAgain, this.context.readContext(resource)))) || step.live
    this.settle(step, desired, { id: entry?.id ?? '', outputs: outputsOf(this.context, desired, live?.outputs ?? {}) })
  }

  private async diff(step: Step): ReturnType<Host['diff']> {
    const { op, live, entry, deleteFirst } = step
    const desired = this.resolved.get(step)
    if (this.deferral.held.has(step)) return { changes: false, replace: false, deleteFirst: false }
    if (op === 'delete') this.deferral.goesFirst(step)
    // Before a step starts, the engine is asking whether it must go ahead of something that is deleted first.
    if (!desired || desired === step.desired || !live) {
      return { changes: true, replace: op === 'replace' || op === 'delete', deleteFirst }
    }
    const verdict = await diffResource(this.context, desired, live, entry)
    verdict.replace ||= step.isCascaded === true || step.isRequested === true
    if (verdict.replace && op !== 'replace') throw notPlanned('replace')
    this.verdicts.set(step, verdict)
    const changes = verdict.replace || verdict.diff.length > 0 || step.relinks.length > 0
    if (!changes) {
      this.plan.ownership.want(step.resource, step.name, desired.claims)
      await this.settleUnchanged(step, desired)
    }
    return { changes, replace: verdict.replace, deleteFirst }
  }

  /** Gives nothing for a write that is left for later, or has to be waited for. */
  private async write(step: Step, kind: 'create' | 'update'): Promise<ResourceState | undefined> {
    if (this.deferral.held.has(step)) return undefined
    const desired = await this.resolve(step)
    const op = step.op === 'import' ? 'import' : kind
    const entry = await this.reporting(step, op, () => this.gate.write(step, desired, kind, this.layout.draft(step)))
    if (entry) this.settle(step, desired, entry)
    return entry
  }

  private async remove(step: Step): Promise<void> {
    const isLast = this.deferral.isLast(step, this.finished.has(step))
    if (isLast ? this.deferral.defersDelete(step) : this.deferral.defersEarlyDelete(step)) return
    const heir = this.declared.get(addressOf({ type: step.resource.type, name: step.name }))
    // What a failed run left behind was never replaced by anything.
    const abandoned = step.entry?.condemned && step.entry.unfinished
    const successor = abandoned ? undefined : heir && (this.resolved.get(heir) ?? heir.desired)?.instance
    await this.reporting(step, 'delete', () => this.gate.remove(step, successor))
  }

  private settle(step: Step, desired: Desired, { id, outputs }: Pick<ResourceState, 'id' | 'outputs'>): void {
    this.finished.add(step)
    this.plan.evaluation.setResource(desired.node, id, desired.inputs, outputs)
  }

  /** A task that gives nothing has yet to be waited for. */
  private async reporting<Result>(step: Step, op: Op, task: () => Promise<Result>): Promise<Result> {
    const { name, resource } = step
    this.context.report({ type: 'step', name, op, state: 'started' })
    try {
      const result = await inSpan(`${op} ${resource.type}`, { attributes: { 'stackhand.resource': name } }, task)
      if (result) this.context.report({ type: 'step', name, op, state: 'done' })
      else this.deferral.held.add(step)
      return result
    } catch (error) {
      this.context.report({ type: 'step', name, op, state: 'failed' })
      throw error
    }
  }
}

function wireOutputs(entry: ResourceState | undefined): Record<string, unknown> {
  return entry ? pulumiOutputs(entry.type, toWire(entry.inputs), toWire(entry.outputs)) : {}
}
