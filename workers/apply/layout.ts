import { unique } from '../../core/util/json.ts'
import { outputsOf, type Plan } from '../plan/planner.ts'
import type { Step } from '../plan/step.ts'
import type { Registration } from '../pulumi/protocol.ts'
import { urnOf } from '../state/checkpoint.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import { SCRATCH_STACK } from '../state/scratch-stack.ts'
import type { ApplyContext } from './context.ts'

/**
 * Splits a plan's state in two. The engine gets only the resources that change, since each that it sees costs
 * milliseconds; their order through the others is kept. Afterwards the two parts are joined again.
 */
export class Layout {
  /** The steps that the engine takes, by the address that they have in its copy of the state. */
  readonly active = new Map<string, Step>()
  private readonly context: ApplyContext
  private readonly steps: Step[]
  private readonly byKey = new Map<string, Step>()
  private readonly byOldAddress = new Map<string, Step>()
  private readonly scratchNames = new Map<Step, string>()

  constructor(context: ApplyContext, { steps }: Plan) {
    this.context = context
    this.steps = steps
    for (const [index, step] of steps.entries()) {
      if (step.desired) this.byKey.set(step.desired.node.key, step)
      if (step.entry && !step.entry.condemned) this.byOldAddress.set(addressOf(step.entry), step)
      // Numbered, because a condemned entry shares its name, and often its ID, with its successor.
      this.scratchNames.set(step, `r${index}`)
      if (step.op) this.active.set(this.scratchAddress(step), step)
    }
  }

  seed(): ResourceState[] {
    const nearest = this.nearestActive(
      (step) => this.oldNeeds(step),
      ({ live }) => live !== undefined,
    )
    return [...this.active.values()].flatMap((step) => {
      const entry = this.before(step)
      const dependencies = nearest(step).map((other) => this.scratchAddress(other))
      if (!entry) return []
      const { condemned, unfinished, veiled, importId, ...plain } = entry
      return { ...plain, protect: false, name: this.scratchName(step), dependencies }
    })
  }

  registrations(): Registration[] {
    const nearest = this.nearestActive(
      (step) => [...this.newNeeds(step), ...step.relinks],
      () => true,
    )
    const urn = (step: Step): string => urnOf(SCRATCH_STACK, this.scratchAddress(step))
    const ordered = new Set<Step>()
    const place = (step: Step): void => {
      if (ordered.has(step)) return
      for (const other of nearest(step)) place(other)
      ordered.add(step)
    }
    for (const step of this.active.values()) place(step)
    return [...ordered].flatMap((step) => {
      if (!step.desired) return []
      const { protect = false, retainOnDelete } = step.desired.options
      const [type, name] = [step.resource.type, this.scratchName(step)]
      return [{ urn: urn(step), type, name, after: nearest(step).map(urn), protect, retainOnDelete }]
    })
  }

  /** The whole state, given the engine's part of it, the steps whose new inputs it has stored, and those that are held back. */
  join(fromEngine: ResourceState[], finished: Set<Step>, held: Set<Step>): ResourceState[] {
    const stored = Map.groupBy(fromEngine, addressOf)
    return this.steps.flatMap((step) => {
      const before = this.before(step)
      if (!step.op) return before ? [before] : []
      if (held.has(step) && !finished.has(step)) return before ?? []
      const results = stored.get(this.scratchAddress(step)) ?? []
      // The engine takes the old half of such a replacement for deleted.
      const undeleted = held.has(step) && before && !results.some(({ condemned }) => condemned)
      return [...results, ...(undeleted ? [{ ...before, condemned: true }] : [])].flatMap(
        ({ id, inputs, outputs, condemned }) => {
          if (condemned) return before ? [{ ...before, condemned }] : []
          return finished.has(step) ? [{ ...this.draft(step), id, inputs, outputs }] : (before ?? [])
        },
      )
    })
  }

  /** A step's entry as the document wants it, still without what only a write can tell. */
  draft(step: Step): ResourceState {
    const { resource, name, desired, entry } = step
    const empty = { values: {}, secrets: [] }
    const hadSecrets = resource.fields.source && (entry?.hadSecrets || entry?.veiled || entry?.inputs.secrets.length)
    return {
      type: resource.type,
      name,
      id: entry?.id ?? '',
      inputs: desired?.inputs ?? empty,
      outputs: empty,
      dependencies: this.newNeeds(step).map(finalAddress),
      protect: desired?.options.protect ?? false,
      retainOnDelete: desired?.options.retainOnDelete ?? false,
      importId: desired?.options.import,
      hadSecrets: hadSecrets ? true : undefined,
    }
  }

  /** A step's entry before the engine runs: renamed and with its new options, and up to date if nothing else differs. */
  private before(step: Step): ResourceState | undefined {
    const { entry, live, desired, op } = step
    if (!entry || !live) return undefined
    const dependencies = this.oldNeeds(step).map(finalAddress)
    if (!desired) return { ...entry, dependencies }
    const draft = this.draft(step)
    // A write that is still waited for may look finished, but only its wait can say so.
    if (!op && !this.context.waits.some(({ name }) => name === step.name))
      return { ...draft, outputs: outputsOf(this.context, desired, live.outputs) }
    // What was seen must outlast a write that fails, or a request that was denied could be filed again.
    const outputs = step.resource.lifecycle.garbageCollected
      ? outputsOf(this.context, desired, live.outputs)
      : entry.outputs
    return {
      ...entry,
      outputs,
      name: draft.name,
      protect: draft.protect,
      retainOnDelete: draft.retainOnDelete,
      dependencies,
    }
  }

  private newNeeds({ desired }: Step): Step[] {
    return desired?.node.after.flatMap((key) => this.byKey.get(key) ?? []) ?? []
  }

  private oldNeeds({ entry }: Step): Step[] {
    return entry?.dependencies.flatMap((address) => this.byOldAddress.get(address) ?? []) ?? []
  }

  /** Looks through the steps that the engine does not get to the first ones that it does. */
  private nearestActive(needs: (step: Step) => Step[], usable: (step: Step) => boolean): (step: Step) => Step[] {
    const known = new Map<Step, Step[]>()
    const nearest = (step: Step): Step[] => {
      const found =
        known.get(step) ?? unique(needs(step).flatMap((other) => (other.op && usable(other) ? other : nearest(other))))
      known.set(step, found)
      return found
    }
    return nearest
  }

  private scratchName(step: Step): string {
    return this.scratchNames.get(step) ?? step.name
  }

  private scratchAddress(step: Step): string {
    return addressOf({ type: step.resource.type, name: this.scratchName(step) })
  }
}

function finalAddress({ resource, name }: Step): string {
  return addressOf({ type: resource.type, name })
}
