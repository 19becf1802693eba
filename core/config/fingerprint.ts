import { createHash } from 'node:crypto'
import { canonicalJson, mapChildren, mapValues } from '../util/json.ts'
import { child, type Path } from '../util/paths.ts'
import { isNeeded } from './resolve.ts'
import type { Config } from './schema.ts'

/** A hash of each section of a config, and of each template, under a name such as `roles` or `templates.web`. */
export type Fingerprint = Record<string, string>

/** No process reads every credential, so those count as they are `written`: by the variable or file that they name. */
export function fingerprintOf(written: unknown, { templates, ...sections }: Config): Fingerprint {
  const shared = (value: unknown, path: Path): unknown =>
    isNeeded(path, []) ? mapChildren(value, (item, step) => shared(item, [...path, step])) : undefined
  const parts = {
    ...mapValues<unknown, unknown>(sections, (value, name) => [child(written, name), shared(value, [name])]),
    ...Object.fromEntries(Object.entries(templates).map(([name, template]) => [`templates.${name}`, template])),
  }
  return mapValues(parts, (part) => createHash('sha256').update(canonicalJson(part)).digest('hex'))
}
