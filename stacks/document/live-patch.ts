import { HIDDEN } from '../../core/crypto/secrets.ts'
import { isAsTyped } from '../../core/input/as-typed.ts'
import { escapeText } from '../../core/input/embed-files.ts'
import { childShape, type Shape, shapeOf } from '../../core/input/shape.ts'
import type { Change, Difference, DriftPatch } from '../../core/model/record.ts'
import type { Revision } from '../../core/model/stack.ts'
import { isPlainObject, mapTexts, own, type Properties } from '../../core/util/json.ts'
import { child, formatPath, type Path, parsePattern } from '../../core/util/paths.ts'
import type { Registry } from '../provider/registry.ts'
import type { Resource } from '../provider/resource.ts'
import { parseInstance } from './language/instances.ts'
import { isCall, isComputed } from './literal.ts'

type Operation = DriftPatch['patch'][number]
/** Where a live value goes in the request, or why it cannot be put there. */
type Edit = { path: Path; op: Operation['op']; value?: unknown } | string

/** Turns what a repair would do around: the edits that make the document say what is live. */
export function patchFor(
  registry: Registry,
  revision: Revision,
  changes: Change[],
): Pick<DriftPatch, 'patch' | 'manual'> {
  const [edits, removals]: [Map<string, Operation>, Map<string, Operation>] = [new Map(), new Map()]
  const manual: DriftPatch['manual'] = []
  for (const change of changes) {
    if (change.op !== 'update' && change.op !== 'replace') {
      const reason = change.op === 'create' ? 'its object is gone' : 'it is not in the document'
      manual.push({ resource: change.name, path: '', reason })
      continue
    }
    for (const difference of change.diff) {
      const edit = editFor(revision, registry.resource(change.type), change, difference)
      if (typeof edit === 'string') manual.push({ resource: change.name, ...difference, reason: edit })
      else (edit.op === 'remove' ? removals : edits).set(pointer(edit.path), { ...edit, path: pointer(edit.path) })
    }
  }
  // Last and backwards, since taking an item out of a list moves those after it.
  return { patch: [...edits.values(), ...[...removals.values()].reverse()], manual }
}

function editFor(revision: Revision, resource: Resource | undefined, change: Change, { path, from }: Difference): Edit {
  const { document, template } = revision
  const steps = (parsePattern(path) ?? []) as Path
  const obstacle = obstacleTo(resource, steps, from)
  if (obstacle) return obstacle

  const declared = own(document.resources, change.name)
  if (declared === undefined)
    return parseInstance(change.name) ? 'it comes from a loop' : 'the document has it under another key'
  const section = Object.keys(declared ?? {}).find((key) => key.toLowerCase() === 'properties') ?? 'properties'
  const whole = [section, ...steps]
  let [written, depth]: [unknown, number] = [declared, 0]
  while (depth < whole.length && isWrittenOut(written)) written = child(written, whole[depth++] ?? '')
  const variable = depth === whole.length && typeof written === 'string' && /^\$\{([\w.-]+)\}$/.exec(written)?.[1]
  if (variable && from !== undefined) return editVariable(revision, variable, from)
  if (template) return 'the template decides it'
  const at = ['resources', change.name, ...whole]
  if (written === undefined || written === null) {
    if (from === undefined) return 'it is a default'
    // An item that is new brings all of its fields at once.
    const missing = at.length - (whole.length - depth)
    return { op: 'add', path: at.slice(0, missing), value: literal(liveUnder(resource, change, whole.slice(1, depth))) }
  }
  if (depth < whole.length || isComputed(written)) return 'it comes from an expression'
  if (from !== undefined) return { op: 'replace', path: at, value: literal(from) }
  // Where a field that every item has is missing, the whole item is.
  const item = steps.slice(0, steps.findLastIndex((step) => typeof step === 'number') + 1)
  const isGone =
    item.length > 0 && shapeAt(resource, item)?.required?.some((field) => isMissing(change, [...item, field]))
  return { op: 'remove', path: isGone ? ['resources', change.name, section, ...item] : at }
}

function obstacleTo(resource: Resource | undefined, steps: Path, live: unknown): string | undefined {
  if (JSON.stringify(live ?? null).includes(HIDDEN)) return 'it is secret'
  if (resource?.fields.source?.includes(String(steps[0]))) return 'it is in the job file'
  if (!shapeAt(resource, steps)) return 'it is not a property'
  return steps.some((step) => /^fn::|\$[${]/i.test(String(step)))
    ? 'its name would be read as an expression'
    : undefined
}

function shapeAt(resource: Resource | undefined, steps: Path): Shape | undefined {
  return steps.reduce<Shape | undefined>(childShape, resource && shapeOf(resource.inputs))
}

function editVariable({ document, template }: Revision, name: string, value: unknown): Edit {
  const [first = '', parameter, member] = name.split('.')
  if (JSON.stringify(document).split(new RegExp(`\\$\\{\\s*${name.replaceAll('.', '\\.')}(?![\\w-])`)).length > 2) {
    return `it comes from "${name}", which is used elsewhere too`
  }
  if (template && member !== undefined) return `it comes from a member of "${first}.${parameter}"`
  if (template) {
    const isOpen = first === 'parameters' && parameter !== undefined && !Object.hasOwn(template.fixed, parameter)
    return isOpen ? { op: 'add', path: ['parameters', parameter], value } : 'the template decides it'
  }
  const isPlain = Object.hasOwn(document.variables, name) && !isComputed(document.variables[name])
  return isPlain ? { op: 'replace', path: ['variables', name], value: literal(value) } : 'it comes from an expression'
}

/** All that the diff says is live at a place and under it. */
function liveUnder(resource: Resource | undefined, change: Change, at: Path): unknown {
  const put = (into: unknown, [step, ...rest]: Path, value: unknown): unknown => {
    if (step === undefined) return value
    const below = put(child(into, step), rest, value)
    if (typeof step === 'string') return { ...(into as Properties), [step]: below }
    return Object.assign([...((into as unknown[]) ?? [])], { [step]: below })
  }
  return change.diff.reduce<unknown>((found, { path, from }) => {
    const steps = (parsePattern(path) ?? []) as Path
    const isUnder = from !== undefined && at.every((step, index) => steps[index] === step)
    return isUnder && !obstacleTo(resource, steps, from) ? put(found, steps.slice(at.length), from) : found
  }, undefined)
}

function isMissing({ diff }: Change, at: Path): boolean {
  return diff.some(({ path, from }) => path === formatPath(at) && from === undefined)
}

function isWrittenOut(value: unknown): boolean {
  return Array.isArray(value) || (isPlainObject(value) && !isAsTyped(value) && !isCall(value))
}

/** A live value is text, whatever it looks like. */
function literal(value: unknown): unknown {
  return mapTexts(value, (text) => (/\$[${]/.test(text) ? escapeText(text) : text))
}

function pointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
}
