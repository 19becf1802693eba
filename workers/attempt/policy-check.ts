import type { ResourceFacts } from '../../core/model/policy.ts'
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

/** Holds one plan to the policy: as a whole, and again for each resource whose values it could not know. */
export class PolicyCheck {
  readonly destructive: boolean
  private readonly context: ActionContext
  private readonly steps: Step[]
  private readonly resources = new Map<Step, ResourceFacts>()

  constructor(context: ActionContext, steps: Step[], destructive: boolean) {
    this.context = context
    this.steps = steps
    this.destructive = destructive || context.lifetime.change?.isEarlier === true
  }

  /** Throws if a rule denies. */
  async evaluate(): Promise<Need[]> {
    if (!this.applies()) return []
    await Promise.all(this.steps.map((step) => step.desired && this.collectFacts(step, step.desired)))
    return this.verdict()
  }

  async recheck(step: Step, desired: Desired): Promise<Need[]> {
    if (!this.applies() || this.resources.get(step)?.known) return []
    await this.collectFacts(step, desired)
    return this.verdict()
  }

  private applies(): boolean {
    return this.context.asker.config.policy.length > 0 && traitsOf(this.context.attempt.request).isReviewed
  }

  private async collectFacts(step: Step, { inputs }: Desired): Promise<void> {
    const { resource, name, op = 'same' } = step
    this.resources.set(
      step,
      await factsOf(resource, { name, op, inputs: inputs.values }, this.context.attempt.readContext(resource)),
    )
  }

  private verdict(): Need[] {
    const { attempt, asker, intent, stack } = this.context
    const changes = this.steps.flatMap(changeOf).map(({ op, type, name, diff, kept = false }) => {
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
      resources: this.steps.flatMap((step) => this.resources.get(step) ?? []),
      plan: { destructive: this.destructive, ...watching, silences, changes },
    })
  }
}
