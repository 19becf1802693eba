import { isAsTyped } from '../../../core/input/as-typed.ts'
import { type DocumentLimits, USUAL_DOCUMENT } from '../../../core/input/limits.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { kindOf } from '../../../core/input/validate.ts'
import { PROJECT, SIGNATURE_KEY } from '../../../core/model/pulumi.ts'
import { isPlainObject, type Properties } from '../../../core/util/json.ts'
import { memoize } from '../../../core/util/memoize.ts'
import { ANY, child, formatPath, type Path } from '../../../core/util/paths.ts'
import { ExpressionError, hasSecret, hasUnknown, reveal, Secret, UNKNOWN, Unknown } from '../../provider/values.ts'
import { asList, asText, BUILTINS, COST_OF_A_VALUE } from './builtins.ts'
import { CHOICES, derive } from './choices.ts'
import { type Expression, partsOf, type ReferenceExpression } from './expression.ts'
import { type Item, instanceName, itemsOf, NOT_KNOWN_YET } from './instances.ts'

const COST_OF_A_TURN = 64

type ItemExpression = Extract<Expression, { kind: 'item' }>

interface ScopeOptions {
  onSecret?: (secret: unknown) => void
  limits?: DocumentLimits
  /** Gives the value of a secret in the config. */
  namedSecret?: (name: string) => unknown
  /** A plan is being made, so what a loop runs over can no longer be left unknown. */
  isPlanning?: boolean
}

/** The values of a document's names so far, and the one evaluator of its expressions. */
export class Scope {
  private readonly values = new Map<string, unknown>()
  private copied = 0
  /** What each expression copied when it was last evaluated. */
  private readonly charges = new WeakMap<Expression, number>()
  /** The item that each running loop is at, by its name. */
  private items = new Map<string, unknown>()
  /** The outermost running `fn::forEach`, which pays for all its turns. */
  private payer: Expression | undefined
  readonly limits: DocumentLimits
  readonly options: ScopeOptions

  constructor(stack: string, options: ScopeOptions = {}) {
    this.limits = options.limits ?? USUAL_DOCUMENT
    this.options = options
    this.values.set('pulumi', { stack, project: PROJECT, organization: 'organization' })
  }

  set(key: string, value: unknown): void {
    this.values.set(key, value)
  }

  /** Runs `work` at one item of a loop. */
  at<Result>(name: string, { key, value }: Omit<Item, 'step'>, work: () => Result): Result {
    const outer = this.items
    this.items = new Map(outer).set(name, { key, value })
    try {
      return work()
    } finally {
      this.items = outer
    }
  }

  /** What is computed from a secret is a `Secret`; what is computed from an unknown is `UNKNOWN`. */
  evaluate(expression: Expression): unknown {
    if (expression.kind === 'literal') return expression.value
    // A run evaluates some expressions again once more is known, and the new value takes the place of the old.
    this.copied -= this.charges.get(expression) ?? 0
    this.charges.delete(expression)
    try {
      return this.compute(expression)
    } catch (error) {
      if (!(error instanceof TypeError)) throw error
      const subject = expression.kind === 'call' ? expression.name : expression.kind === 'loop' ? 'fn::forEach' : 'this'
      throw new ExpressionError(expression.path, `${subject} ${error.message}`)
    }
  }

  private compute(expression: Exclude<Expression, { kind: 'literal' }>): unknown {
    switch (expression.kind) {
      case 'list':
        return expression.items.map((item) => this.evaluate(item))
      case 'map': {
        const keys = expression.entries.map(([key]) => this.evaluate(key))
        const values = expression.entries.map(([, value]) => this.evaluate(value))
        if (keys.every((key) => typeof key === 'string')) return buildMap(keys, values)
        return derive(keys, (names) => buildMap(asList(names).map(asText), values))
      }
      case 'text':
        return derive(
          expression.parts.map((part) => this.evaluate(part)),
          (parts) => asList(parts).map(asText).join(''),
        )
      case 'loop':
        return this.loop(expression)
      case 'item':
      case 'reference': {
        const value = this.lookUp(expression)
        this.chargeFor(value, 0, expression)
        return value
      }
      case 'call': {
        const argument = this.evaluate(expression.argument)
        if (expression.name === 'fn::secret') {
          this.options.onSecret?.(reveal(argument))
          return new Secret(argument)
        }
        if (expression.name === 'fn::namedSecret') {
          const value = this.options.namedSecret?.(asText(argument)) ?? UNKNOWN
          this.options.onSecret?.(value)
          return new Secret(value)
        }
        const choose = CHOICES[expression.name]
        if (choose) return choose(argument)
        const charge = (characters: number): void => this.charge(characters, expression)
        const result = derive(argument, (plain) => BUILTINS[expression.name]?.(plain, charge))
        this.chargeFor(result, 0, expression)
        if (result instanceof Secret) this.options.onSecret?.(result.value)
        return result
      }
    }
  }

  private loop(loop: Extract<Expression, { kind: 'loop' }>): unknown {
    const items = itemsOf(this.evaluate(loop.collection))
    if (!items && this.options.isPlanning) throw new TypeError(NOT_KNOWN_YET)
    const body = partsOf(loop).slice(1)
    const outer = this.payer
    this.payer ??= loop
    try {
      this.charge((items?.length ?? 0) * body.reduce((sum, part) => sum + sizeOf(part), COST_OF_A_TURN), loop)
      // One turn with an unknown item still finds the mistakes in the body.
      const turns = (items ?? [{ key: UNKNOWN, value: UNKNOWN }]).map((item) =>
        this.at(loop.as, item, () => body.map((part) => this.evaluate(part))),
      )
      if (!items) return hasSecret(turns) ? new Secret(UNKNOWN) : UNKNOWN
      const [keys, values] = [turns.map(([key]) => key), turns.map((turn) => turn.at(-1))]
      return loop.key ? derive(keys, (names) => buildMap(asList(names).map(asText), values)) : values
    } finally {
      this.payer = outer
    }
  }

  /** The value that a reference starts from, and how many of its steps that has used. */
  private startOf(reference: ReferenceExpression | ItemExpression, access: unknown[]): [unknown, number] {
    if (reference.kind === 'item') {
      const { name, instance } = reference
      if (!instance) return [this.items.get(name) ?? { key: UNKNOWN, value: UNKNOWN }, 0]
      return [{ key: instance.key, value: child(this.values.get(instance.collection), instance.step) }, 0]
    }
    const { name, isLoop } = reference
    const instance = isLoop && typeof access[0] === 'string' && instanceName(name, access[0])
    if (instance && this.values.has(instance)) return [this.values.get(instance), 1]
    return [this.values.has(name) ? this.values.get(name) : UNKNOWN, 0]
  }

  private lookUp(reference: ReferenceExpression | ItemExpression): unknown {
    const { name, path: at } = reference
    const steps = reference.access.map((step) =>
      step === ANY ? (child(this.items.get('each'), 'key') ?? UNKNOWN) : step,
    )
    if (hasUnknown(steps)) return UNKNOWN
    const access = steps as Path
    let [value, used] = this.startOf(reference, access)
    let secret = false
    for (const [position, step] of [...access.entries()].slice(used)) {
      if (value instanceof Secret) [secret, value] = [true, value.value]
      if (value instanceof Unknown) break
      const next = isAsTyped(value) ? undefined : child(value, step)
      if (next === undefined) {
        const parent = name.startsWith('\n') ? 'the result' : formatPath([name, ...access.slice(0, position)])
        throw new ExpressionError(at, `${parent} ${lacks(value, step, secret)}`)
      }
      value = next
    }
    return secret ? new Secret(value) : value
  }

  private chargeFor(value: unknown, depth: number, expression: Expression): void {
    const { path } = expression
    const { nesting } = this.limits
    if (depth > nesting)
      throw new ExpressionError(path, `the value is nested more than ${nesting} levels deep (limits.nesting)`)
    this.charge(COST_OF_A_VALUE + (typeof value === 'string' ? value.length : 0), expression)
    if (typeof value !== 'object' || value === null) return
    for (const [key, item] of Object.entries(value)) {
      this.charge(key.length, expression)
      this.chargeFor(item, depth + 1, expression)
    }
  }

  /** Counts characters against `limits.interpolation`, and throws once that is passed. */
  charge(characters: number, expression: Expression): void {
    // A data source's result is read, not copied, where it is called.
    if (expression.kind === 'reference' && expression.name.startsWith('\n')) return
    const payer = this.payer ?? expression
    this.charges.set(payer, (this.charges.get(payer) ?? 0) + characters)
    this.copied += characters
    if (this.copied <= this.limits.interpolation) return
    throw new ExpressionError(payer.path, 'loops and references make the document too large (limits.interpolation)')
  }
}

/** About how many characters one copy of an expression takes, apart from what its references give. */
export const sizeOf: (expression: Expression) => number = memoize((expression) => {
  const own = expression.kind === 'literal' && typeof expression.value === 'string' ? expression.value.length : 0
  return partsOf(expression).reduce((sum, part) => sum + sizeOf(part), COST_OF_A_VALUE + own)
})

function buildMap(keys: string[], values: unknown[]): unknown {
  if (new Set(keys).size < keys.length) throw new TypeError('map has a duplicate key once references are filled in')
  if (keys.some((key) => key === SIGNATURE_KEY || /^(fn::|__proto__$)/i.test(key)))
    throw new TypeError('map has a key that is reserved')
  const map: Properties = {}
  for (const [index, key] of keys.entries()) map[key] = values[index]
  return map
}

function lacks(value: unknown, step: string | number, secret: boolean): string {
  if (Array.isArray(value) && typeof step === 'number') return `has no item ${step}`
  if (!isPlainObject(value) || isAsTyped(value)) return `is ${kindOf(value)}, which has no "${step}"`
  return `has no property "${step}"${secret ? '' : suggest(String(step), Object.keys(value))}`
}
