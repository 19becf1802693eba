import { Redactor } from '../../core/crypto/secrets.ts'
import { isAsTyped } from '../../core/input/as-typed.ts'
import { type Shape, shapeOf } from '../../core/input/shape.ts'
import { HIDDEN_VALUE, type StackDocument } from '../../core/model/request.ts'
import { isPlainObject, mapChildren, mapTexts, mapValues, type Properties } from '../../core/util/json.ts'
import type { Registry } from '../provider/registry.ts'
import type { DataSource, Resource } from '../provider/resource.ts'
import { isCall, isComputed } from './literal.ts'
import { fieldOf } from './request-file.ts'

const REFERENCE = /\$\{\s*(?:\["([^"]*)"\]|([^\s.[\]}]+))/g
const ONLY_A_REFERENCE = /^\$\{[^}]*\}$/
const DATA_SOURCE = /^fn::(invoke$|.*:)/i
const SECRET: Shape = { secret: true }
/** Hidden in its place, but not looked for in other texts, since it may be an ordinary word. */
const SUSPECT: Shape = { secret: true }

/**
 * A document without the secrets that are written in it: whatever is marked, stands in a secret property, or is named by
 * either. It goes by the text and errs towards hiding, since a value may be cut up or encoded on its way.
 */
export function withSecretsHidden(registry: Registry, document: StackDocument): StackDocument {
  const redactor = new Redactor()
  /** The variables and config that reach a secret. A loop's resource is among them if its `each` does. */
  const tainted = new Set<string>()
  let current = ''

  function hide(value: unknown, shape: Shape | undefined): unknown {
    if (isCall(value) && Object.keys(value as object).some((key) => DATA_SOURCE.test(key))) return walk(value)
    if (fieldOf(value, 'fn::namedSecret') !== undefined) return value
    if (isPlainObject(value) && fieldOf(value, 'fn::secret') !== undefined)
      return mapValues(value, (item) => hide(item, SECRET))
    mapTexts(value, (text) => {
      const references = [...text.replaceAll('$$', '').matchAll(REFERENCE)]
      for (const [, quoted, name = quoted ?? ''] of references) tainted.add(name === 'each' ? current : name)
    })
    if (shape !== SUSPECT && typeof value === 'string' && !isComputed(value)) redactor.learn(value)
    return value === null || (typeof value === 'string' && ONLY_A_REFERENCE.test(value)) ? value : HIDDEN_VALUE
  }

  function walk(value: unknown, shape?: Shape): unknown {
    const isWrittenOut = value instanceof Object && !isCall(value) && !isAsTyped(value)
    if (shape?.secret && !isWrittenOut) return hide(value, shape)
    if (shape?.secret) return mapChildren(value, (item) => walk(item, shape))
    if (!isWrittenOut && hasSecret(shape)) return hide(value, shape)
    if (fieldOf(value, 'fn::secret') !== undefined) return hide(value, shape)
    const inner = shape?.takesOne && isPlainObject(value) ? shape.items : shape
    return mapChildren(value, (item, step) => walk(item, callShape(String(step), item) ?? shapeAt(inner, step)))
  }

  /** For the argument of a call of a data source, in its long or its short form. */
  function callShape(key: string, argument: unknown): Shape | undefined {
    if (/^fn::invoke$/i.test(key))
      return { properties: { arguments: inputsOf(registry.dataSource(String(fieldOf(argument, 'function')))) } }
    return DATA_SOURCE.test(key) ? inputsOf(registry.dataSource(key.slice('fn::'.length))) : undefined
  }

  function resourceShape(name: string, written: unknown): Shape {
    const type = String(fieldOf(written, 'type'))
    const inputs = /^pulumi:/i.test(type) ? {} : inputsOf(registry.resource(type))
    const marked = [fieldOf(fieldOf(written, 'options'), 'additionalSecretOutputs') ?? []].flat()
    const more = Object.fromEntries(marked.map((one) => [String(one), SECRET]))
    const properties = inputs.secret ? inputs : { ...inputs, properties: { ...inputs.properties, ...more } }
    return { properties: { properties, ...(tainted.has(name) && { forEach: SUSPECT }) } }
  }

  const pass = (): Properties => ({
    resources: mapValues(document.resources, (written, name) => {
      current = name
      return walk(written, resourceShape(name, written))
    }),
    variables: mapValues(document.variables, (value, name) => walk(value, tainted.has(name) ? SUSPECT : undefined)),
    outputs: walk(document.outputs),
    config:
      document.config &&
      mapValues(document.config, (entry, name) => {
        if (!entry.secret && !tainted.has(name)) return entry
        if (entry.secret) redactor.learn(entry.value)
        return { ...entry, value: HIDDEN_VALUE }
      }),
  })
  for (;;) {
    const [known, hidden] = [tainted.size, pass()]
    if (tainted.size > known) continue
    return mapTexts(hidden, (text) => (redactor.clean(text) === text ? text : HIDDEN_VALUE)) as StackDocument
  }
}

/** Without a schema, any property may be secret. */
function inputsOf(kind: Resource | DataSource | undefined): Shape {
  return !kind || kind.isStandIn ? SUSPECT : shapeOf(kind.inputs)
}

/** A document may write a field's name in any case. */
function shapeAt(shape: Shape | undefined, step: string | number): Shape | undefined {
  if (typeof step === 'number') return shape?.items
  return (fieldOf(shape?.properties, step) as Shape | undefined) ?? restOf(shape)
}

function restOf(shape: Shape | undefined): Shape | undefined {
  return typeof shape?.additionalProperties === 'object' ? shape.additionalProperties : undefined
}

function hasSecret(shape: Shape | undefined): boolean {
  if (!shape) return false
  return shape.secret === true || [shape.items, restOf(shape), ...Object.values(shape.properties ?? {})].some(hasSecret)
}
