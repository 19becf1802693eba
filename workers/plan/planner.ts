import { asStackhandError, StackhandError } from '../../core/errors.ts'
import { canonicalJson, own } from '../../core/json.ts'
import type { StackDocument } from '../../core/request.ts'
import type { Marked } from '../../core/secrets.ts'
import type { Holder } from '../../core/store/claims.ts'
import type { Revision } from '../../core/store/stacks.ts'
import { compileProgram, type Program } from '../../stacks/language/program.ts'
import { fromMarked, UNKNOWN } from '../../stacks/language/values.ts'
import type { Run } from '../changes/run.ts'
import type { Entry } from '../state/entry.ts'
import { type Desired, markOutputs, unknownOutputs } from './desire.ts'
import { Evaluation, strictly } from './evaluation.ts'
import { Matcher } from './match.ts'
import { Ownership } from './ownership.ts'
import { changeOf, planDeclared, planRemoval, type Step } from './step.ts'

export interface Plan {
  program: Program
  evaluation: Evaluation
  ownership: Ownership
  /** One for each resource in the document, in dependency order, then one for each that is to go. */
  steps: Step[]
}

/** Evaluates a document against the live objects, in this process. `replay` pins what a revision saw. */
export async function makePlan(
  run: Run,
  stack: Holder,
  entries: Entry[],
  document: StackDocument,
  replay?: Pick<Revision, 'data' | 'released'>,
): Promise<Plan> {
  const program = strictly((problems) => compileProgram(document, problems))
  const evaluation = new Evaluation(run, replay?.data)
  const ownership = new Ownership(run, stack, entries)
  const resources = program.levels.flat().filter((node) => node.kind === 'resource')
  const matcher = new Matcher(run, entries, resources)
  const steps = new Map<string, Step>()

  for (const level of program.levels) {
    run.signal.throwIfAborted()
    const work: (() => Promise<Step | undefined>)[] = []
    for (const node of level) {
      const released = node.kind === 'resource' ? own(replay?.released, node.name) : undefined
      if (node.kind === 'variable') evaluation.set(node.key, evaluation.value(node.value))
      else if (node.kind === 'invoke') {
        const wait = node.after.some((key) => steps.get(key)?.op)
        work.push(() => evaluation.invoke(node, wait).then(() => undefined))
      } else if (released) evaluation.set(node.key, fromMarked(released))
      else {
        const declared = evaluation.declare(node)
        // One after another, so that two newcomers never race for one renamed entry.
        const entry = await blaming(node.name, matcher.match(declared))
        work.push(() => blaming(node.name, planDeclared(run, ownership, declared, entry)))
      }
    }
    for (const step of await inOrder(work.map((start) => start()))) {
      if (!step?.desired) continue
      ownership.want(
        step.resource,
        step.name,
        step.op === 'replace' && !step.resource.locate ? [] : step.desired.claims,
      )
      steps.set(step.desired.node.key, step)
      setPlannedValue(run, evaluation, step, step.desired)
    }
  }
  const matched = new Set([...steps.values()].map(({ entry }) => entry))
  const removals = entries
    .filter((entry) => !matched.has(entry))
    .map((entry) => blaming(entry.name, planRemoval(run, entry)))
  return { program, evaluation, ownership, steps: [...steps.values(), ...(await inOrder(removals)).reverse()] }
}

function setPlannedValue(
  run: Run,
  evaluation: Evaluation,
  { op, resource, entry, live }: Step,
  desired: Desired,
): void {
  const stays = live !== undefined && op !== 'replace'
  const stable = Object.entries(stays ? live.outputs : {}).filter(([field]) => !op || resource.stable?.includes(field))
  const values = { ...unknownOutputs(resource), ...desired.instance?.outputs, ...Object.fromEntries(stable) }
  const outputs = outputsOf(desired, values)
  run.redactor.learnMarked(outputs)
  const id = stays ? entry?.id : resource.locate && desired.instance?.id
  evaluation.setResource(desired.node, id ?? UNKNOWN, desired.inputs, outputs)
}

export function outputsOf({ node, inputs, options }: Desired, values: Record<string, unknown>): Marked {
  return markOutputs(node.resource, values, inputs, options.additionalSecretOutputs)
}

export function refuseIfProtected({ steps }: Plan): void {
  for (const { name, op, entry, desired } of steps) {
    if (!entry?.protect || entry.condemned || !(op === 'delete' || (op === 'replace' && desired?.options.protect)))
      continue
    const message = `"${name}" is protected, so it cannot be ${op}d; apply it with protect: false first, or release it`
    throw new StackhandError('protected', message, { resource: name })
  }
}

export function isDestructive({ steps }: Plan): boolean {
  return steps.some(({ op, entry, desired, overwritesEdit }) => {
    return op === 'delete' || op === 'replace' || overwritesEdit || (entry?.protect && !desired?.options.protect)
  })
}

/** Equal for a `plan` and for the `apply` of the same document, for as long as it would do the same. */
export function digestOf({ request, store }: Run, baseRevision: number, steps: Step[]): string {
  const { stack, target, document, release, action } = request
  const resolved = steps.flatMap((step) => changeOf(step).map((change) => [change, step.desired?.inputs.values]))
  const asked = [stack, target, action === 'plan' ? 'apply' : action, document, release]
  return store.db.keyring.digest(canonicalJson([asked, baseRevision, resolved]))
}

export function blaming<Result>(resource: string, work: Promise<Result>): Promise<Result> {
  return work.catch((error) => Promise.reject(asStackhandError(error, resource)))
}

/** Like `Promise.all`, but nothing is still running when it fails, and it fails the same way every time. */
async function inOrder<Result>(work: Promise<Result>[]): Promise<Result[]> {
  return (await Promise.allSettled(work)).map((result) => {
    if (result.status === 'rejected') throw result.reason
    return result.value
  })
}
