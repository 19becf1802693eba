import { escapeText } from '../../../core/input/embed-files.ts'
import { canonicalJson, isPlainObject, unicodeEscape } from '../../../core/util/json.ts'
import type { Path } from '../../../core/util/paths.ts'

/** Terraform's `jsonencode` spells these out, which `fn::toJSON` does not. */
const SPELLED_OUT = ['&', '<', '>']

export interface Embedding {
  /** What to write for a text that another resource has generated. */
  references: Map<string, string>
  /** Writes a part of the text that is no reference. `path` tells it from the others. */
  literal(text: string, path: Path): unknown
  /** Only texts can be kept out of the document, so JSON with a number in it must not be taken apart. */
  hidesLiterals: boolean
}

/** A text as `jsonencode` writes it, if it is JSON already. */
export function asTerraformEncodes(json: string): string {
  return SPELLED_OUT.reduce((text, one) => text.replaceAll(one, unicodeEscape(one)), json)
}

/** An expression for exactly this text that refers to the generated values inside it, or nothing if it has none. */
export function withEmbeddedReferences(text: string, embedding: Embedding): unknown {
  const decoded = SPELLED_OUT.reduce((rest, one) => rest.replaceAll(unicodeEscape(one), one), text)
  const plain = asTerraformEncodes(decoded) === text ? decoded : text
  const holds = (generated: string): boolean => plain.includes(generated)
  const isQuoted = (generated: string): boolean => holds(JSON.stringify(generated).slice(1, -1))
  const generated = [...embedding.references.keys()].filter((one) => holds(one) || isQuoted(one))
  const references = new Map([...embedding.references].filter(([one]) => generated.includes(one)))
  const present = { ...embedding, references }
  const json = generated.some(isQuoted) ? structureOf(plain, present) : undefined
  if (!json && !generated.some(holds)) return undefined
  const expression = json ? { 'fn::toJSON': inJson(json, [], present) } : inText(plain, [], present)
  return SPELLED_OUT.filter((one) => plain !== text && holds(one)).reduce<unknown>(
    (inner, one) => ({ 'fn::join': [unicodeEscape(one), { 'fn::split': [one, inner] }] }),
    expression,
  )
}

/** The map or list of which `fn::toJSON` makes this very text, if there is one. */
function structureOf(text: string, { references, hidesLiterals }: Embedding): object | undefined {
  let isFit = /^[[{]/.test(text)
  try {
    const value = JSON.parse(text, (key, item) => {
      const isPlainKey = !/^fn::/i.test(key) && ![...references.keys()].some((one) => key.includes(one))
      isFit &&= isPlainKey && !(hidesLiterals && typeof item === 'number')
      return item
    })
    return isFit && canonicalJson(value) === text ? value : undefined
  } catch {
    return undefined
  }
}

function inJson(value: unknown, path: Path, embedding: Embedding): unknown {
  if (typeof value === 'string') return inText(value, path, embedding)
  if (Array.isArray(value)) return value.map((item, index) => inJson(item, [...path, index], embedding))
  if (!isPlainObject(value)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [escapeText(key), inJson(item, [...path, key], embedding)]),
  )
}

function inText(text: string, path: Path, { references, literal }: Embedding): unknown {
  const longestFirst = [...references.keys()].sort((a, b) => b.length - a.length)
  const pieces = splitAround(text, longestFirst).filter((piece) => piece !== '')
  const written = pieces.map((piece, at) => references.get(piece) ?? literal(piece, pieces[1] ? [...path, at] : path))
  if (written.every((piece) => typeof piece === 'string')) return written.join('')
  return written.length === 1 ? written[0] : { 'fn::join': ['', written] }
}

/** Each of `separators` becomes a piece of its own. */
function splitAround(text: string, [separator, ...others]: string[]): string[] {
  if (separator === undefined) return [text]
  return text.split(separator).flatMap((piece, at) => [...(at > 0 ? [separator] : []), ...splitAround(piece, others)])
}
