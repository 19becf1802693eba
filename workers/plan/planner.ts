import type { WithSecrets } from '../../core/crypto/secrets.ts'
import type { Change, Op } from '../../core/model/record.ts'
import type { StackDocument } from '../../core/model/request.ts'
import type { Revision } from '../../core/model/stack.ts'
import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { own, type Properties } from '../../core/util/json.ts'
import { formatPath } from '../../core/util/paths.ts'
import type { Expansion } from '../../stacks/document/language/expansion.ts'
import { compileProgram, type Node } from '../../stacks/document/language/program.ts'
import { fromMarked, UNKNOWN } from '../../stacks/provider/values.ts'
import type { ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { type Desired, unknownOutputs } from './desired.ts'
import { Evaluation, strictly } from './evaluation.ts'
import { keptBy } from './kept.ts'
import { relink } from './links.ts'
import { markOutputs } from './marking.ts'
import { Matcher } from './match.ts'
import { Ownership } from './ownership.ts'
import type { StackView } from './stack-view.ts'
import {
  changeOf,
  contentsLostBy,
  deleteWarningsOf,
  planDeclared,
  planRemoval,
  refuseIfLocksOut,
  type Step,
  unmanagedPartsOf,
} from './step.ts'

export interface Plan {
  program: Expansion
  evaluation: Evaluation
  ownership: Ownership
  /** One for each resource in the document, in dependency order, then one for each that is to go. */
  steps: Step[]
  changes: Change[]
}

/**
 * Evaluates a document against the live objects, in this process. `replay` pins what a revision saw, and `applied` is
 * what the data sources gave at the last apply. `foreseen` has the ops that a first pass found too late, by key.
 */
export async function makePlan(
  context: PlanContext,
  stack: Pick<StackView, 'record' | 'entries'>,
  document: StackDocument,
  replay?: Pick<Revision, 'data' | 'released'>,
  applied = replay?.data,
  foreseen?: Map<string, Op | undefined>,
): Promise<Plan> {
  const { record, entries } = stack
  const notesBefore = context.notes.length
  const compiled = strictly((problems) => compileProgram(context.registry, document, problems))
  const evaluation = new Evaluation(context, entries, replay?.data, applied)
  const ownership = new Ownership(context, record, entries)
  const program = evaluation.expand(compiled)
  const planning = { ...context, ownership }
  const matcher = new Matcher(context, entries, program)
  const steps = new Map<string, Step>()
  const waits = ({ after }: Node): boolean => after.some((key) => mayChange(steps.get(key)))

  for (const level of program.unfold()) {
    context.signal.throwIfAborted()
    matcher.update()
    const tasks: (() => Promise<Step | undefined>)[] = []
    for (const node of level) {
      const released = node.kind === 'resource' ? own(replay?.released, node.name) : undefined
      if (node.kind === 'variable') evaluation.set(node.key, evaluation.value(node.value))
      else if (node.kind === 'invoke') {
        tasks.push(() => evaluation.invoke(node, waits(node)).then(() => undefined))
      } else if (released) evaluation.set(node.key, fromMarked(released))
      else {
        const declared = evaluation.declare(node)
        // One after another, so that two new resources never race for one renamed entry.
        const entry = await attributedTo(node.name, matcher.match(declared))
        tasks.push(() => attributedTo(node.name, planDeclared(planning, declared, entry)))
      }
    }
    const planned = (await inOrder(tasks.map((start) => start()))).flatMap((step) => step ?? [])
    for (const step of planned) if (step.desired) steps.set(step.desired.node.key, step)
    for (const step of planned) {
      const op = foreseen?.get(step.desired?.node.key ?? '')
      if (op && step.live && step.op !== 'replace') step.op = op
    }
    relink(planned, steps)
    for (const step of planned) {
      if (!step.desired) continue
      const { resource, name, op, desired } = step
      // The replacement of an object whose ID the server picks is another object.
      ownership.want(resource, name, op === 'replace' && resource.identity.kind === 'assigned' ? [] : desired.claims)
      if (waits(desired.node)) step.stale = resource.fields.derived?.(desired.instance?.inputs) ?? []
      if (!op && step.live?.remark) context.notes.push(`${name}: ${step.live.remark}`)
      setPlannedValue(context, evaluation, step, desired)
    }
  }
  // A document may spell a name out, and so list an object before one that it names.
  const opsBefore = new Map([...steps].map(([key, { op }]) => [key, op]))
  relink([...steps.values()], steps)
  const late = [...steps].filter(([key, { op }]) => op !== opsBefore.get(key))
  if (late.length > 0 && !foreseen) {
    // What follows those steps was evaluated as if they stayed.
    context.notes.length = notesBefore
    return makePlan(context, stack, document, replay, applied, new Map(late.map(([key, { op }]) => [key, op])))
  }
  const matched = new Set([...steps.values()].map(({ entry }) => entry))
  const going = entries.filter((entry) => !matched.has(entry))
  refuseToDeleteWhatIsRead(context, program, evaluation, going)
  const removals = going.map((entry) => attributedTo(entry.name, planRemoval(context, entry)))
  const all = [...steps.values(), ...(await inOrder(removals)).reverse()]
  for (const step of all) {
    step.kept = keptBy(step, ownership)
    const meaning = step.op === 'delete' ? unmanagedPartsOf(planning, step) : (step.meaning ?? [])
    step.meaning = [...meaning, ...deleteWarningsOf(step)]
    if (!context.isCheck) refuseIfLocksOut(step)
    // The gate would refuse too, but only after the stack's own objects in there are gone.
    if (!context.isCheck) await attributedTo(step.name, ownership.refuseIfShared(step.resource, contentsLostBy(step)))
  }
  noteLikelyRenames(context, all)
  return { program, evaluation, ownership, steps: all, changes: all.flatMap(changeOf) }
}

/** An import that finds its object as it should be writes nothing. */
function writes({ op, diff }: Step): boolean {
  return op !== undefined && !(op === 'import' && diff.length === 0)
}

function mayChange(step: Step | undefined): boolean {
  return step !== undefined && (writes(step) || step.stale.length > 0)
}

function setPlannedValue(context: PlanContext, evaluation: Evaluation, step: Step, desired: Desired): void {
  const { op, resource, entry, live, found, stale } = step
  const stays = live !== undefined && op !== 'replace'
  const stable = Object.entries((stays ? live : found)?.outputs ?? {}).filter(([field]) =>
    writes(step) ? resource.fields.stable?.includes(field) : !stale.includes(field),
  )
  const planned = op === 'update' && step.outputs
  const values = {
    ...unknownOutputs(resource),
    ...desired.instance?.outputs,
    ...Object.fromEntries(stable),
    ...planned,
  }
  const outputs = outputsOf(context, desired, values)
  context.redactor.learnSecretsIn(outputs)
  const id = stays ? entry?.id : (resource.identity.kind === 'named' || found) && desired.instance?.id
  evaluation.setResource(desired.node, id ?? UNKNOWN, desired.inputs, outputs)
}

export function outputsOf(context: PlanContext, { node, inputs, options }: Desired, values: Properties): WithSecrets {
  return markOutputs(context.redactor, node.resource, values, inputs, options.additionalSecretOutputs)
}

/** Whoever turns a resource into a `get` means to keep its object. */
function refuseToDeleteWhatIsRead(
  context: PlanContext,
  { levels }: Expansion,
  { data }: Evaluation,
  going: ResourceState[],
): void {
  for (const node of levels.flat()) {
    if (node.kind !== 'invoke' || node.gets === undefined) continue
    const got = data[formatPath(node.path)]?.values
    const isRead = (entry: ResourceState): boolean => {
      const claims = got
        ? context.registry.resourceOf(entry).claims({ id: String(got.id), inputs: got, outputs: got })
        : []
      return got
        ? context.claimsOf(entry).some(({ key }) => claims.some((one) => one.key === key))
        : entry.name === node.gets
    }
    const doomed = going.find((entry) => entry.type === node.source.type && !entry.retainOnDelete && isRead(entry))
    if (!doomed) continue
    const message = `it reads the object of "${doomed.name}", which this change would delete; release it first`
    throw new StackhandError('invalid_document', message, { resource: node.gets })
  }
}

/** Such a resource has nothing by which we could tell a rename with an edit from one that goes and one that comes. */
function noteLikelyRenames(context: PlanContext, steps: Step[]): void {
  const going = steps.filter(({ op, entry }) => op === 'delete' && !entry?.condemned)
  for (const { name, resource, op, entry, desired } of steps) {
    const unnamed = resource.identity.kind === 'assigned' || desired?.instance?.id === desired?.madeUpName
    const gone = op === 'create' && !entry && unnamed ? going.find((step) => step.resource === resource) : undefined
    if (gone)
      context.notes.push(
        `${name}: it is a new object; to keep that of "${gone.name}" instead, list that name in aliases`,
      )
  }
}

export function attributedTo<Result>(resource: string, pending: Promise<Result>): Promise<Result> {
  return pending.catch((error) => Promise.reject(asStackhandError(error, resource)))
}

/** Like `Promise.all`, but nothing is still running when it fails, and it fails the same way every time. */
export async function inOrder<Pending extends unknown[] | []>(
  pending: Pending,
): Promise<{ [At in keyof Pending]: Awaited<Pending[At]> }> {
  for (const result of await Promise.allSettled<unknown>(pending)) if (result.status === 'rejected') throw result.reason
  return Promise.all(pending)
}
