import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Facts, ResourceFacts } from '../../core/model/policy.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Need } from '../../core/model/record.ts'
import { intendedAction } from '../../core/model/request.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import { watchFacts } from '../../services/drift/silence.ts'
import { enforcePolicy } from '../../services/requests/policy.ts'
import { factsOf } from '../../stacks/provider/facts.ts'
import type { Desired } from '../plan/desired.ts'
import { changeOf, type Step } from '../plan/step.ts'
import type { ActionContext } from './action-context.ts'

/** Throws if the request lacks any of these approvals. */
type Require = (needs: Need[]) => void

/** Holds one plan to the policy: as a whole, and again for each resource whose values it could not know. */
export class PolicyCheck {
  readonly destructive: boolean
  private readonly context: ActionContext
  private readonly steps: Step[]
  private readonly resources = new Map<Step, ResourceFacts>()
  private changes: Facts['plan']['changes'] | undefined
  private arrived = new Map<Step, ResourceFacts>()
  private haveAllPassed: Promise<boolean> | undefined

  constructor(context: ActionContext, steps: Step[], destructive: boolean) {
    this.context = context
    this.steps = steps
    this.destructive = destructive || context.lifetime.change?.isEarlier === true
  }

  /** Throws if a rule denies. */
  async evaluate(): Promise<Need[]> {
    if (!this.applies()) return []
    const collect = async (step: Step): Promise<unknown> =>
      step.desired && this.resources.set(step, await this.factsOf(step, step.desired))
    await Promise.all(this.steps.map(collect))
    return this.verdict()
  }

  /**
   * Throws if a rule denies, or if `require` does. A rule sees all resources, so those whose values become known at the
   * same moment are tried together. If that fails, each is tried alone, so that the error is that of the right one.
   */
  async recheck(step: Step, desired: Desired, require: Require): Promise<void> {
    if (!this.applies() || this.resources.get(step)?.known) return
    const facts = await this.factsOf(step, desired)
    this.arrived.set(step, facts)
    this.haveAllPassed ??= nextTurn().then(() => this.tryArrived(require))
    if (await this.haveAllPassed) return
    this.resources.set(step, facts)
    require(this.verdict())
  }

  private tryArrived(require: Require): boolean {
    const { arrived } = this
    ;[this.arrived, this.haveAllPassed] = [new Map(), undefined]
    try {
      require(this.verdict(arrived))
    } catch {
      return false
    }
    for (const [step, facts] of arrived) this.resources.set(step, facts)
    return true
  }

  private applies(): boolean {
    return this.context.asker.config.policy.length > 0 && traitsOf(this.context.attempt.request).isReviewed
  }

  private factsOf({ resource, name, op }: Step, { inputs }: Desired): Promise<ResourceFacts> {
    return factsOf(
      resource,
      { name, op: op ?? 'same', inputs: inputs.values },
      this.context.attempt.readContext(resource),
    )
  }

  private verdict(newer?: Map<Step, ResourceFacts>): Need[] {
    const { attempt, asker, intent, stack } = this.context
    this.changes ??= this.steps.flatMap(changeOf).map(({ op, type, name, diff, kept = false }) => {
      return { op, type: shortType(type), name, kept, paths: diff.map(({ path }) => path) }
    })
    const action = intendedAction(attempt.request)
    const watching = watchFacts(this.context.settings, asker.config, attempt.request.target)
    // What is released goes on running, and nobody watches it.
    const silences = watching.silences || action === 'release'
    return enforcePolicy(asker, {
      action,
      channel: attempt.channel,
      template: (intent ?? stack.record).template?.name,
      resources: this.steps.flatMap((step) => newer?.get(step) ?? this.resources.get(step) ?? []),
      plan: { destructive: this.destructive, ...watching, silences, changes: this.changes },
    })
  }
}
