import { HIDDEN, Redactor } from '../../core/crypto/secrets.ts'
import type { DocumentLimits } from '../../core/input/limits.ts'
import { Problems } from '../../core/input/problems.ts'
import { shapeOf } from '../../core/input/shape.ts'
import type { Change, Comparison, Difference } from '../../core/model/record.ts'
import type { StackDocument } from '../../core/model/request.ts'
import { mapTexts, mapValues, type Properties, sameJson, unique } from '../../core/util/json.ts'
import { child, formatPath } from '../../core/util/paths.ts'
import { compare, type Mismatch } from '../provider/compare.ts'
import type { Registry } from '../provider/registry.ts'
import { fromMarked, hasUnknown, NOT_KNOWN, reveal, Secret, settleScalars, UNKNOWN } from '../provider/values.ts'
import { Expansion } from './language/expansion.ts'
import type { Expression } from './language/expression.ts'
import { compileProgram, type Node, type ResourceNode } from './language/program.ts'
import { resolveInputs, resolveOptions, tryEvaluate, unknownValueOf } from './language/resolve.ts'
import { Scope } from './language/scope.ts'

interface Declared {
  node: ResourceNode
  inputs: Properties
  options: Properties
}

/**
 * How the resources and outputs of two documents differ, with secrets hidden as in a plan. No target is asked, so a value that only
 * a server knows reads as the reference to it.
 */
export function compareDocuments(
  registry: Registry,
  stack: string,
  from: StackDocument,
  to: StackDocument,
  limits: DocumentLimits,
): Comparison {
  const redactor = new Redactor()
  const [before, outputsBefore] = declaredIn(registry, from, stack, limits, redactor)
  const [after, outputsAfter] = declaredIn(registry, to, stack, limits, redactor)
  const clean = (value: unknown): unknown => mapTexts(value, (text) => (text === HIDDEN ? text : redactor.clean(text)))
  const shown = ({ path, object, from, to }: Mismatch): Difference => ({
    path: formatPath(path),
    object: object ? redactor.clean(object) : undefined,
    from: clean(from),
    to: clean(to),
  })
  const changes = unique([...after.keys(), ...before.keys()]).flatMap((key): Change[] => {
    const [old, now] = [before.get(key), after.get(key)]
    const { name, resource } = ((now ?? old) as Declared).node
    const isChange = ({ path: [field], from, to }: Mismatch): boolean =>
      from !== NOT_KNOWN || to !== NOT_KNOWN || !sameJson(writtenFor(old, field), writtenFor(now, field))
    const found = [
      ...compare(shapeOf(resource.inputs), old?.inputs, now?.inputs).filter(isChange),
      ...(old && now ? compare(undefined, old.options, now.options, ['options']) : []),
    ]
    if (old && now && found.length === 0) return []
    const op = !old ? 'create' : !now ? 'delete' : found.some(({ replaces }) => replaces) ? 'replace' : 'update'
    const spared = old ? sparedBy(old) : false
    if (!now && (spared === true || old?.options.retainOnDelete === true))
      return [{ op, type: resource.type, name, kept: true, diff: found.map(shown) }]
    const leaving = resource.identity.parts
      ? found.filter(({ object, from, to }) => from === object && to === undefined)
      : []
    const isKept = ({ object }: Mismatch): boolean =>
      leaving.some((one) => one.object === object) && (Array.isArray(spared) ? spared.includes(object ?? '') : spared)
    const diff = found.map((one): Difference => (isKept(one) ? { ...shown(one), kept: true } : shown(one)))
    return [{ op, type: resource.type, name, diff }]
  })
  const outputs = unique([to, from].flatMap((document) => Object.keys(document.outputs))).flatMap((name) => {
    const [old, now] = [child(outputsBefore, name), child(outputsAfter, name)]
    const isRewritten = !sameJson(child(from.outputs, name), child(to.outputs, name))
    return compare(undefined, old, now, [name]).filter(
      (one) => isRewritten || one.from !== NOT_KNOWN || one.to !== NOT_KNOWN,
    )
  })
  return { changes, outputs: outputs.map(shown) }
}

function sparedBy({ node: { resource }, inputs }: Declared): boolean | string[] {
  return (!hasUnknown(inputs) && resource.lifecycle.spares?.(reveal(inputs) as Properties)) ?? false
}

function declaredIn(
  registry: Registry,
  document: StackDocument,
  stack: string,
  limits: DocumentLimits,
  redactor: Redactor,
): [resources: Map<string, Declared>, outputs: unknown] {
  // The document has been applied, so whatever is found wrong here comes of the stand-ins.
  const ignored = new Problems()
  const onSecret = (secret: unknown): void => redactor.learn(secret)
  const scope = new Scope(stack, { limits, onSecret, namedSecret: (name) => `(the secret ${name})` })
  const declared = new Map<string, Declared>()
  const program = compileProgram(registry, document, ignored)
  const expansion = new Expansion(program, scope, () => {})
  for (const level of expansion.unfold()) level.forEach(declare)
  return [declared, settleScalars(tryEvaluate(scope, program.outputs, ignored))]

  function declare(node: Node): void {
    if (node.kind === 'variable') {
      scope.set(node.key, tryEvaluate(scope, node.value, ignored))
    } else if (node.kind === 'invoke') {
      scope.set(node.key, node.source.isStandIn ? UNKNOWN : references(node.key, unknownValueOf(node.source)))
    } else {
      const { values, secrets } = resolveInputs(node.resource, node.properties, scope, ignored)
      const options = resolveOptions(node, values, scope, ignored)
      const { protect = false, retainOnDelete, additionalSecretOutputs = [] } = options ?? {}
      const marked = { values, secrets: [...secrets, ...additionalSecretOutputs] }
      redactor.learnSecretsIn(marked)
      const inputs = fromMarked(marked)
      const value = { ...references(node.key, unknownValueOf(node.resource)), ...inputs }
      scope.set(node.key, node.resource.isStandIn ? UNKNOWN : value)
      declared.set(`${node.resource.type} ${node.name}`, { node, inputs, options: { protect, retainOnDelete } })
    }
  }
}

function references(key: string, unknown: Properties): Properties {
  return mapValues(unknown, (value, field) => {
    const text = `\${${key.trim()}.${field}}`
    return value === UNKNOWN ? text : new Secret(text)
  })
}

function writtenFor(declared: Declared | undefined, field: unknown): Expression | undefined {
  const written = declared?.node.properties
  if (written?.kind !== 'map') return written
  return written.entries.find(([key]) => key.kind === 'literal' && key.value === field)?.[1]
}
