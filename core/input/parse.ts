import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Node, parseDocument } from 'yaml'
import { type ErrorCode, StackhandError } from '../util/errors.ts'
import { isPlainObject, type Json } from '../util/json.ts'
import type { Path } from '../util/paths.ts'
import { AS_TYPED } from './as-typed.ts'
import { type DocumentLimits, USUAL_DOCUMENT } from './limits.ts'
import { type LineFinder, Problems } from './problems.ts'

export interface Parsed {
  value: Json
  lineOf?: LineFinder
}

const SYNTAX_ADVICE: Record<string, string> = {
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  MULTIPLE_DOCS: 'there is more than one YAML document; send one at a time',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is off, or a value that holds ": " needs quotes',
  BAD_INDENT: 'the indentation is off, or a bracket is not closed',
  MISSING_CHAR: 'a quote, colon, comma or bracket is missing; inside { } and [ ], "${…}" needs quotes',
  UNEXPECTED_TOKEN: 'unexpected character; check the indentation, and quote "${…}" inside { } and [ ]',
  BAD_DQ_ESCAPE: 'unknown escape in double quotes; write \\\\ for a backslash, or use single quotes',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  MULTILINE_IMPLICIT_KEY: 'a colon is missing after a key, or the indentation is off',
  TAG_RESOLVE_FAILED: 'YAML tags are not supported; a value that starts with "!" needs quotes',
}

/** What comes along when text is copied from a page or chat, and that the parser would blame on something else. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, 'remove the Markdown fence (```)'],
  [/^\s*\/[/*]/, 'a comment starts with "#"'],
  [/\u00a0/, 'this line has a no-break space; type a plain one'],
  [/[“”‘’]/, 'this line has curly quotes; type plain ones'],
]

/** Reads JSON or YAML. No error repeats a value, because it could be a secret. */
export function parseText(text: string, code: ErrorCode = 'invalid_document', limits = USUAL_DOCUMENT): Parsed {
  const compact = parseCompactJson(text, limits.nesting)
  if (compact !== undefined) return { value: compact }

  const lines = new LineCounter()
  const document = parseYaml(text, lines, code, limits)
  const lineAt = (node: unknown): number | undefined =>
    isNode(node) && node.range ? lines.linePos(node.range[0]).line : undefined
  const problems = new Problems()
  const [fault] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')]
  if (fault) {
    const { line } = lines.linePos(fault.pos[0])
    const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line])
    const pasted = PASTED.find(([pattern]) => pattern.test(written))?.[1]
    const advice = pasted ?? SYNTAX_ADVICE[fault.code] ?? fault.code.toLowerCase().replaceAll('_', ' ')
    problems.add([], `not valid YAML or JSON: ${advice}`, line)
    throw problems.toError(code)
  }
  const value = toJson(document, problems, lineAt, limits)
  problems.throwIfAny(code)
  return { value, lineOf: (path) => lineAt(findNode(document, path)) }
}

/** What programs send skips the far slower YAML parser. The round trip proves that no key or spelling was lost. */
function parseCompactJson(text: string, nesting: number): Json | undefined {
  try {
    const value: Json = JSON.parse(text)
    return JSON.stringify(value) === text && isOrdinary(value, nesting) ? value : undefined
  } catch {
    return undefined
  }
}

function isOrdinary(value: unknown, levelsLeft: number): boolean {
  if (typeof value !== 'object' || value === null) return true
  if (levelsLeft <= 0 || Object.hasOwn(value, '__proto__')) return false
  return Object.values(value).every((item) => isOrdinary(item, levelsLeft - 1))
}

function parseYaml(text: string, lineCounter: LineCounter, code: ErrorCode, limits: DocumentLimits): Document {
  try {
    return parseDocument(text, { lineCounter, prettyErrors: false, uniqueKeys: false, schema: 'core', merge: false })
  } catch {
    throw new StackhandError(code, tooDeep(limits))
  }
}

function tooDeep({ nesting }: DocumentLimits): string {
  return `the document is nested more than ${nesting} levels deep (limits.nesting)`
}

function toJson(
  document: Document,
  problems: Problems,
  lineAt: (node: unknown) => number | undefined,
  limits: DocumentLimits,
): Json {
  const anchors = new Map<string, { value: Json; size: number }>()
  let size = 0
  let expansion = 0

  function convert(node: unknown, path: Path): Json {
    if (isAlias(node)) return expand(node.source, node, path)
    if (!isNode(node)) return null
    if (path.length > limits.nesting) return refuse(node, [], tooDeep(limits))
    const before = size++
    const value = build(node, path)
    if (node.anchor) anchors.set(node.anchor, { value, size: size - before })
    return value
  }

  function expand(name: string, node: Node, path: Path): Json {
    const anchor = anchors.get(name)
    if (!anchor) return refuse(node, path, 'no anchor of this name comes before; quote a value that starts with "*"')
    size += anchor.size
    expansion += anchor.size
    if (expansion <= limits.aliasExpansion) return anchor.value
    return refuse(node, path, 'aliases make the document too large (limits.aliasExpansion)')
  }

  function build(node: Node, path: Path): Json {
    if (isSeq(node)) return node.items.map((item, index) => convert(item, [...path, index]))
    if (isMap(node)) return buildMap(node.items, path)
    const { value, source = '' } = isScalar(node) ? node : { value: null }
    size += source.length
    if (value === null || typeof value === 'string') return value
    if (typeof value !== 'number' && typeof value !== 'boolean') return source
    return JSON.stringify(value) === source ? value : { [AS_TYPED]: source }
  }

  function buildMap(pairs: { key: unknown; value: unknown }[], path: Path): Json {
    const merged: Record<string, Json> = {}
    const entries = new Map<string, Json>()
    for (const { key, value } of pairs) {
      const name = isScalar(key) ? (key.source ?? '') : undefined
      size += name?.length ?? 0
      if (name === undefined) refuse(key, path, 'a key must be text; quote a value that starts with "{" or "["')
      else if (name === '__proto__') refuse(key, path, '"__proto__" cannot be a key')
      else if (entries.has(name)) refuse(key, [...path, name], `duplicate key "${name}"; remove or rename one`)
      else if (name === '<<' && isScalar(key) && key.type === 'PLAIN') {
        const sources = [convert(value, path)].flat().reverse()
        if (sources.every(isPlainObject)) Object.assign(merged, ...sources)
        else refuse(key, path, '"<<" takes a map or a list of maps')
      } else entries.set(name, convert(value, [...path, name]))
    }
    return { ...merged, ...Object.fromEntries(entries) }
  }

  function refuse(node: unknown, path: Path, message: string): null {
    problems.add(path, message, lineAt(node))
    return null
  }

  return convert(document.contents, [])
}

/** The key or item at `path`, or the nearest one above it. */
function findNode(document: Document, path: Path): unknown {
  let node: unknown = document.contents
  let found = node
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document)
    if (isSeq(node) && typeof step === 'number') {
      node = node.items[step]
      found = node ?? found
    } else if (isMap(node)) {
      // One map may stand for a list of them.
      if (step === 0) continue
      const named = (key: unknown): string => (isScalar(key) ? (key.source ?? '') : '')
      const pair =
        node.items.find(({ key }) => named(key) === step) ??
        node.items.find(({ key }) => named(key).toLowerCase() === String(step).toLowerCase())
      node = pair?.value
      found = pair?.key ?? found
    } else break
  }
  return found
}
