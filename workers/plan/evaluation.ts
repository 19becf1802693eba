import { replaceSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { Problems } from '../../core/input/problems.ts'
import { shapeOf } from '../../core/input/shape.ts'
import { shortType } from '../../core/model/pulumi.ts'
import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { mapValues, type Properties } from '../../core/util/json.ts'
import { child, formatPath } from '../../core/util/paths.ts'
import { Expansion } from '../../stacks/document/language/expansion.ts'
import type { Expression } from '../../stacks/document/language/expression.ts'
import type { InvokeNode, Program, ResourceNode } from '../../stacks/document/language/program.ts'
import {
  checkText,
  type Options,
  propertiesOf,
  resolveInputs,
  resolveOptions,
  tryEvaluate,
  unknownValueOf,
  withFixedSecrets,
} from '../../stacks/document/language/resolve.ts'
import { Scope } from '../../stacks/document/language/scope.ts'
import { stackReference } from '../../stacks/document/stack-reference.ts'
import { confirmVanished } from '../../stacks/provider/listing.ts'
import { refusalToRead } from '../../stacks/provider/own-credential.ts'
import { type Resource, readableIn } from '../../stacks/provider/resource.ts'
import {
  fromMarked,
  hasUnknown,
  Secret,
  settleScalars,
  toMarked,
  UNKNOWN,
  withOutputs,
} from '../../stacks/provider/values.ts'
import { urnOf } from '../state/checkpoint.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { markLeaks } from './marking.ts'
import { answers, basisOf, type Readings } from './readings.ts'

/** A resource as its document declares it. */
export interface Declared {
  node: ResourceNode
  inputs: WithSecrets
  options: Options
  /** For a resource that needs a name and is given none. */
  madeUpName: string
}

/** Evaluates one document against a live target, first for the plan and then, where that left gaps, for the change. */
export class Evaluation {
  /** The results of data sources so far. */
  readonly data: Readings = {}
  /** Results that stand for as long as their data source is asked the same. */
  private readonly pinned: Readings
  /** The results at the last apply, by which a list that has become shorter is noticed. */
  private readonly applied: Readings
  private readonly resourceIds = new Map<string, unknown>()
  /** The resources that are about to become other objects, and those that follow them. */
  private readonly renewed = new Set<string>()
  private hasRead = false
  private readonly context: PlanContext
  private readonly scope: Scope
  private readonly ids: Set<string>

  constructor(context: PlanContext, entries: ResourceState[], pinned: Readings = {}, applied: Readings = {}) {
    this.context = context
    this.ids = new Set(entries.filter(({ condemned }) => !condemned).map(({ id }) => id))
    this.pinned = { ...pinned }
    this.applied = applied
    this.scope = new Scope(context.stackName, {
      onSecret: (secret) => context.redactor.learn(secret),
      limits: context.limits,
      isPlanning: true,
      namedSecret: (name) => context.authorizer.secret(name),
    })
  }

  expand(program: Program): Expansion {
    return new Expansion(program, this.scope, ({ path, message }) =>
      strictly((problems) => problems.add(path, message)),
    )
  }

  set(key: string, value: unknown): void {
    this.scope.set(key, value)
    this.resourceIds.set(key, child(value, 'id'))
  }

  value(expression: Expression): unknown {
    return strictly((problems) => tryEvaluate(this.scope, expression, problems))
  }

  outputs(expression: Expression): WithSecrets {
    const value = settleScalars(this.value(expression))
    if (value instanceof Secret) {
      throw new StackhandError('invalid_document', 'outputs: the name of an output cannot be secret')
    }
    const marked = toMarked(value as Properties)
    strictly((problems) => checkText(marked.values, expression.path, problems))
    return markLeaks(this.context.redactor, marked)
  }

  declare(node: ResourceNode): Declared {
    const [inputs, options] = strictly((problems) => {
      const given = resolveInputs(node.resource, node.properties, this.scope, problems)
      return [given, resolveOptions(node, given.values, this.scope, problems)] as const
    }, node.name)
    if (!options) {
      const message = `${formatPath(node.options.path)}: options cannot depend on what this change has yet to make`
      throw new StackhandError('invalid_document', message, { resource: node.name })
    }
    const marked = toMarked(fromMarked({ ...inputs, secrets: [...inputs.secrets, ...options.additionalSecretOutputs] }))
    this.context.redactor.learnSecretsIn(marked)
    const { autoname, withNames } = node.resource.identity
    return { node, inputs: marked, options, madeUpName: autoname || withNames ? this.makeUpName(node.name) : '' }
  }

  /** With `wait`, what it reads is about to change, so its result stays unknown for now. */
  async invoke(node: InvokeNode, wait: boolean): Promise<void> {
    const place = formatPath(node.path)
    const inputs = strictly((problems) => resolveInputs(node.source, node.arguments, this.scope, problems))
    const ids = node.after.map((key) => this.resourceIds.get(key))
    const question = { given: inputs.values, ids, mayDiffer: ids.length > 0 || this.hasRead }
    // An object can come back under its old ID with a new secret, and what names it can keep its ID and yet change.
    if (wait && node.source !== stackReference && this.followsRenewed(node)) delete this.pinned[place]
    const isKnown = !hasUnknown([inputs.values, ids])
    let result = [this.data[place], this.pinned[place]].find((one) => isKnown && one && answers(one, question))
    if (!result && !wait && !hasUnknown(inputs.values)) {
      const reading = node.source === stackReference ? this.readStack(inputs.values) : this.readSource(node, inputs)
      const read = await reading.catch((error) => Promise.reject(asStackhandError(error, String(node.path[1]))))
      ;[result, this.hasRead] = [{ ...read, basis: basisOf(question) }, true]
    }
    if (result) {
      this.data[place] = result
      if (node.source === stackReference) this.context.authorizer.reads.add(String(result.values.id))
      this.context.redactor.learnSecretsIn(withFixedSecrets(shapeOf(node.source.outputs), { ...result, secrets: [] }))
    }
    this.scope.set(node.key, result ? fromMarked(result) : unknownValueOf(node.source))
  }

  /** Gives `${name}` its value. `outputs` may hold `UNKNOWN`. */
  setResource(node: ResourceNode, id: unknown, inputs: WithSecrets, outputs: WithSecrets): void {
    const { key, name, resource } = node
    if (id === UNKNOWN || this.followsRenewed(node)) this.renewed.add(key)
    const urn = urnOf(this.context.stackName, addressOf({ type: resource.type, name }))
    this.set(key, { id, ...resourceValue(resource, inputs, outputs), urn })
  }

  private followsRenewed({ after }: InvokeNode | ResourceNode): boolean {
    return after.some((key) => this.renewed.has(key))
  }

  private async readSource({ source, gets, path }: InvokeNode, inputs: WithSecrets): Promise<WithSecrets> {
    const { authorizer, redactor, target } = this.context
    authorizer.requireUse(source, inputs.values)
    const outputs = await source.read(inputs.values, this.context.readContext(source))
    replaceSecrets(withFixedSecrets(shapeOf(source.outputs), { values: outputs, secrets: [] }), (secret) => {
      if (target.isCredential(secret)) throw refusalToRead()
    })
    // An ID does not say where its object is.
    if (gets !== undefined) authorizer.requireUse(source, outputs)
    const all = { ...blanks(propertiesOf(source)), id: shortType(source.type), ...inputs.values, ...outputs }
    const earlier = this.applied[formatPath(path)]
    if (earlier?.values.id === shortType(source.type)) {
      await confirmVanished(source, inputs.values, [earlier.values, all], this.context.readContext(source))
    }
    const marked = {
      values: mapValues(all, (value) => value ?? null),
      secrets: inputs.secrets.length > 0 ? ['[*]'] : [],
    }
    return markLeaks(redactor, withFixedSecrets(shapeOf(source.outputs), marked))
  }

  private async readStack({ name }: Properties): Promise<WithSecrets> {
    const { authorizer, redactor, notes } = this.context
    const { outputs, withheld } = await authorizer.outputsOf(String(name))
    if (withheld.length > 0)
      notes.push(
        `the secret outputs of "${name}" (${withheld.join(', ')}) are left out: reading them takes the permission "reveal"`,
      )
    redactor.learnSecretsIn(outputs)
    return toMarked({ id: String(name).split('/').at(-1), name, outputs: fromMarked(outputs) })
  }

  /** The same in a plan and in its apply, unlike Pulumi's random suffix. A renamed resource may still have the first. */
  private makeUpName(name: string, tries = 0): string {
    const { stackName, store } = this.context
    const suffix = store.db.keyring.digest(JSON.stringify(['autoname', stackName, name, tries])).slice(0, 7)
    const made = `${name.replace(/[^a-zA-Z0-9-]+/g, '-').slice(0, 100)}-${suffix}`
    return this.ids.has(made) ? this.makeUpName(name, tries + 1) : made
  }
}

export function resourceValue(resource: Resource, inputs: WithSecrets, outputs: WithSecrets): Properties {
  const merged = mapValues(
    withOutputs(fromMarked(inputs), readableIn(resource, fromMarked(outputs))) as Properties,
    (value) => value ?? null,
  )
  return { ...blanks(propertiesOf(resource)), ...merged }
}

function blanks(fields: string[]): Properties {
  return Object.fromEntries(fields.map((field) => [field, null]))
}

export function strictly<Result>(read: (problems: Problems) => Result, resource?: string): Result {
  const problems = new Problems()
  const result = read(problems)
  if (problems.count > 0) throw asStackhandError(problems.toError(), resource)
  return result
}
