import { escapeText } from '../../../core/input/embed-files.ts'
import { childShape, type Shape, shapeOf } from '../../../core/input/shape.ts'
import { isPlainObject, type Properties } from '../../../core/util/json.ts'
import { child, formatPath, type Path } from '../../../core/util/paths.ts'
import { jsonJob } from '../../../stacks/nomad/job/source.ts'
import { IMPORTED_STATE } from '../../../stacks/terraform/imported-state.ts'
import { type SecretHandling, type SideFiles, validName } from '../draft.ts'
import { looksSecret, secretRefusal } from '../secrets.ts'
import type { Conversion } from './conversion.ts'
import { withEmbeddedReferences } from './embedded.ts'

export interface Writing {
  name: string
  /** The texts that Terraform hides in this resource. */
  sensitive: string[]
  /** What to write for a text that another resource has generated. */
  references?: Map<string, string>
  /** Those of them that are looked for inside longer texts too. */
  embedded?: Map<string, string>
  files: SideFiles
  secrets: SecretHandling
}

/** Properties as a document says them, with secrets and job files apart. Throws if it may not write a secret. */
export function writtenProperties(conversion: Conversion, writing: Writing): Properties {
  const { name, sensitive, references, embedded, files, secrets } = writing
  const refused: string[] = []

  function writeText(text: string, shape: Shape | undefined, path: Path, label: string, inSecret: boolean): unknown {
    const isState = path[0] === IMPORTED_STATE
    const isMarked = isState ? conversion.hasSecretState : inSecret || (sensitive.includes(text) && !shape?.naming)
    const reference = !shape?.naming && references?.get(text)
    if (reference) return isMarked ? { 'fn::secret': reference } : reference
    const mayBeSecret = secrets !== 'plain' && !isState && !shape?.naming && looksSecret(label, text)
    const isHidden = text !== '' && (isMarked === true || mayBeSecret)
    if (isHidden && secrets === 'skip') refused.push(formatPath(path))
    const mayRefer = !isState && !shape?.naming && path[0] !== 'jobspec'
    const composed = mayRefer ? compose(text, path, isHidden && secrets === 'private') : undefined
    if (composed) return isHidden ? { 'fn::secret': composed } : composed
    if (!isHidden) {
      if (path[0] !== 'jobspec') return escapeText(text)
      return files.plain(`${validName(name)}.nomad.${jsonJob(text) ? 'json' : 'hcl'}`, text)
    }
    return secrets === 'private' ? files.secret([name, ...path].join('.'), text) : { 'fn::secret': escapeText(text) }
  }

  function compose(text: string, path: Path, hidesLiterals: boolean): unknown {
    // A piece is not marked by itself, or a word such as a user's name would be hidden wherever it turns up.
    const literal = (piece: string, place: Path): unknown =>
      hidesLiterals
        ? child(files.secret(formatPath([name, ...path, ...place]), piece), 'fn::secret')
        : escapeText(piece)
    return embedded && withEmbeddedReferences(text, { references: embedded, literal, hidesLiterals })
  }

  function write(value: unknown, shape: Shape | undefined, path: Path, label: string, inSecret: boolean): unknown {
    const isSecret = inSecret || shape?.secret === true
    if (typeof value === 'string') return writeText(value, shape, path, label, isSecret)
    const inner = (item: unknown, step: string | number): unknown => {
      // A Consul key's value goes by the name of its key.
      const called = typeof step === 'number' ? label : String((step === 'value' && child(value, 'path')) || step)
      return write(item, childShape(shape, step), [...path, step], called, isSecret)
    }
    if (Array.isArray(value)) return value.map(inner)
    if (!isPlainObject(value)) return value
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [escapeText(key), inner(item, key)]))
  }

  const written = write(conversion.properties, shapeOf(conversion.resource.inputs), [], '', false)
  if (refused.length > 0) throw secretRefusal(refused)
  return written as Properties
}
