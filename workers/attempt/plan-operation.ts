import { describeNeed } from '../../core/access/approvals.ts'
import { isOperation, type OperationName } from '../../core/model/operation.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Need } from '../../core/model/record.ts'
import { intendedAction } from '../../core/model/request.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { canonicalJson, sameJson } from '../../core/util/json.ts'
import { operandOf } from '../../services/requests/operation.ts'
import { enforcePolicy } from '../../services/requests/policy.ts'
import { factsOf } from '../../stacks/provider/facts.ts'
import type { OperationPlan } from '../../stacks/provider/operation.ts'
import { strictly } from '../plan/evaluation.ts'
import { claimed } from '../plan/ownership.ts'
import { attributedTo } from '../plan/planner.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { ActionContext, Begun, Ending } from './action-context.ts'
import { needsOf } from './approval.ts'
import type { PlannedOperation } from './operation.ts'
import { overrideDifferences, overridesOn, refuseIfOverriddenAgain } from './overrides.ts'
import { refuseOtherPlan } from './plan-digest.ts'
import type { Suspension } from './suspend.ts'

/** Reads the job, and gives what is to be done to it, if anything, with the approvals that this needs. */
export async function planOperation(context: ActionContext): Promise<Pick<Begun, 'operation' | 'needs'>> {
  const { attempt, stack, outcome } = context
  const { request, registry, store } = attempt
  const { operation: asked = {} } = request
  const op = intendedAction(request)
  if (!stack.exists || !isOperation(op)) throw new StackhandError('not_found', `there is no stack "${request.stack}"`)
  const name = refuseIfOverriddenAgain(context) ?? asked.resource
  const current = stack.entries.filter(({ condemned }) => !condemned)
  const entry = strictly((problems) => operandOf(registry, current, { resource: name }, problems)) as ResourceState
  const plan = await attempt.stopwatch.time('plan', () => attributedTo(entry.name, planOn(context, entry, op)))
  const { task, scaling, isDestructive, notes = [] } = plan
  const diff = [...plan.diff, ...overrideDifferences(context, entry, scaling)]
  const change = { op, type: entry.type, name: entry.name, diff }
  const changes = task === undefined && !scaling ? [] : [change]
  const { id, revision } = stack.record
  const digest = store.db.keyring.digest(canonicalJson([id, revision, { ...asked, resource: entry.name }, changes]))
  outcome.plan = digest
  attempt.report({ type: 'plan', changes })
  attempt.notes.push(...notes.map((note) => `${entry.name}: ${note}`))
  refuseOtherPlan(context)
  if (changes.length === 0) return {}
  const evaluate = (): Promise<Need[]> => askPolicy(context, entry, change, plan)
  const needs = await needsOf(context, { destructive: isDestructive ?? false, evaluate })
  return { operation: { change, entry, digest, task, scaling, isDestructive }, needs }
}

/** A `plan` whose `planOf` is an operation. */
export async function tryOperation(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome } = context
  const { operation, needs = [] } = await planOperation(context)
  outcome.changes = operation ? [operation.change] : []
  outcome.revision = stack.record.revision || null
  attempt.notes.push(...needs.map((need) => `a ${operation?.change.op} would need ${describeNeed(need)}`))
  return 'succeeded'
}

async function planOn(context: ActionContext, entry: ResourceState, op: OperationName): Promise<OperationPlan> {
  const { attempt, stack } = context
  const resource = attempt.registry.resourceOf(entry)
  const operator = resource.lifecycle.operations?.[op]
  if (!operator) throw new StackhandError('unsupported', `a ${entry.type} takes no ${op}`)
  // The state alone is no right to the object: after a restore, another stack may hold it.
  const claims = attempt.claimsOf(entry)
  const clash = await attempt.store.claims.findClash(stack.record, attempt.keysOf(entry, claims))
  if (clash) throw claimed(claims, clash)
  const [instance, reader] = [instanceOf(entry), attempt.readContext(resource)]
  const [live, pending] = await Promise.all([resource.read(instance, reader), pendingWriteTo(context, entry)])
  const pendingInputs = pending && instanceOf(pending).inputs
  const operand = { instance, live, overrides: overridesOn(context, entry), pendingInputs }
  return operator.plan(operand, attempt.request.operation ?? {}, reader)
}

/** What a request that this one has got past has written to the same object, and still waits for. */
async function pendingWriteTo({ attempt }: ActionContext, entry: ResourceState): Promise<ResourceState | undefined> {
  const { id, lease, store, claimsOf, redactor } = attempt
  for (const earlier of await store.suspensions.ahead(id, lease.stack)) {
    const suspension = await store.requests.suspension<Suspension>(earlier.id)
    const written = suspension?.waits.flatMap(({ write }) => write?.note.entry ?? [])
    const found = written?.find((one) => sameJson(claimsOf(one), claimsOf(entry)))
    if (!found) continue
    redactor.learnSecretsIn(found.inputs)
    return found
  }
  return undefined
}

async function askPolicy(
  { attempt, asker, stack }: ActionContext,
  entry: ResourceState,
  { op, type, name, diff }: PlannedOperation['change'],
  { facts, scaling, isDestructive = false }: OperationPlan,
): Promise<Need[]> {
  if (asker.config.policy.length === 0 || !traitsOf(attempt.request).isReviewed) return []
  const { group = '', for: lasts = '0', meta = {} } = attempt.request.operation ?? {}
  const resource = attempt.registry.resourceOf(entry)
  const declared = await factsOf(resource, { name, op, inputs: entry.inputs.values }, attempt.readContext(resource))
  const change = { op, type: shortType(type), name, kept: false, paths: diff.map(({ path }) => path) }
  const seconds = Math.ceil(milliseconds(lasts) / 1000)
  return enforcePolicy(asker, {
    action: op,
    channel: attempt.channel,
    template: stack.record.template?.name,
    resources: [{ ...declared, ...facts }],
    plan: { destructive: isDestructive, changes: [change] },
    operation: { resource: name, group: scaling?.group ?? group, count: scaling?.to ?? 0, seconds, meta },
  })
}
