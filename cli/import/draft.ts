import { createHash } from 'node:crypto'
import { decodeText } from '../../core/input/decode.ts'
import { escapeText } from '../../core/input/embed-files.ts'
import { NAME } from '../../core/model/identity.ts'
import { filterValues, isPlainObject, type Json, mapTexts, mapValues, type Properties } from '../../core/util/json.ts'

export const PRIVATE_FOLDER = 'secrets'

/** What to do with a value that looks secret. */
export type SecretHandling = 'skip' | 'private' | 'plain'

/** Something that runs, and the stack that it is to get. */
export interface Discovery {
  stack: string
  /** Throws, with the reason, if there cannot be a request for it. */
  draft(files: SideFiles): Promise<Draft>
}

export interface Draft {
  resources: Properties
  /** Where it comes from, and what the reader should know. */
  notes: string[]
}

/** The files that a request reads, by their path from its folder. */
export class SideFiles {
  readonly texts = new Map<string, string>()
  private readonly stack: string

  constructor(stack: string) {
    this.stack = stack
  }

  /** Gives the expression for exactly this text. */
  plain(extension: string, text: string): Json {
    return this.add(`${this.stack}.${extension}`, text)
  }

  secret(label: string, text: string): Json {
    return { 'fn::secret': this.add(`${PRIVATE_FOLDER}/${this.stack}/${validName(label)}`, text) }
  }

  private add(path: string, text: string): Json {
    this.texts.set(path, text)
    return survivesReading(text) ? { 'fn::readFile': path } : { 'fn::fromBase64': { 'fn::filebase64': path } }
  }
}

/** `fn::readFile` would mend line ends and drop a BOM. */
function survivesReading(text: string): boolean {
  return !text.includes('\0') && decodeText(Buffer.from(text)) === text
}

/** The name itself if a stack or file may have it. Otherwise a hash of `identity` keeps look-alikes apart. */
export function validName(name: string, identity = name): string {
  if (NAME.test(name) && identity === name) return name
  const readable = name
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, '-')
    .replace(/^[^a-z0-9]+/, '')
    .slice(0, 90)
  const hash = createHash('sha256').update(identity).digest('hex').slice(0, 8)
  return [readable.replace(/-+$/, ''), hash].filter(Boolean).join('-')
}

/** Protected, as `pulumi import` does it, so that no slip deletes what was there first. */
export function imported(type: string, id: string, properties: Properties): Properties {
  return { type, properties, options: { import: escapeText(id), protect: true } }
}

/** Live inputs as a document says them: as text that is not interpolated, and without what is empty. */
export function asWritten(inputs: Properties): Properties {
  const isEmpty = (value: unknown): boolean => !value || (typeof value === 'object' && Object.keys(value).length === 0)
  const written = mapValues(inputs, (value, name) =>
    name === 'meta' || !isPlainObject(value) ? mapTexts(value, escapeText) : asWritten(value),
  )
  return filterValues(written, (value) => !isEmpty(value))
}
