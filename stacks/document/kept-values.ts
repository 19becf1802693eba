import { HIDDEN } from '../../core/crypto/secrets.ts'
import { scalarText } from '../../core/input/as-typed.ts'
import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { StackDocument } from '../../core/model/request.ts'
import { mapTexts, own, type Properties, sameJson } from '../../core/util/json.ts'
import type { Registry } from '../provider/registry.ts'
import { isComputed } from './literal.ts'
import { secretIn } from './request-file.ts'
import { withVariables } from './set-variables.ts'
import { shownValues } from './shown-values.ts'

/** What a document gives a variable or an entry of its config, if that is a value which `set` could change. */
export function settableValue(
  { config, variables }: StackDocument,
  name: string,
): { value: unknown; isSecret: boolean } | undefined {
  const entry = own(config, name)
  if (entry) return { value: entry.value, isSecret: entry.secret === true }
  const written = own(variables, name)
  const literal = secretIn(written) ?? written
  if (scalarText(literal) === undefined || isComputed(literal)) return undefined
  return { value: mapTexts(literal, (text) => text.replaceAll('$$', '$')), isSecret: literal !== written }
}

export function checkKept(document: StackDocument, keep: string[], problems: Problems): void {
  const declared = Object.keys({ ...document.config, ...document.variables })
  for (const [index, name] of keep.entries()) {
    if (!declared.includes(name))
      problems.add(['keep', index], `there is no variable "${name}"${suggest(name, declared)}`)
    else if (!settableValue(document, name))
      problems.add(['keep', index], `"${name}" is not a plain value, so it cannot be kept`)
  }
}

/** The new document may use a value in other places than the old one did, so it is held to the rules of `set` again. */
export function withKeptValues(
  registry: Registry,
  document: StackDocument,
  { keep, before }: { keep: string[] | undefined; before: StackDocument | undefined },
  problems: Problems,
): StackDocument {
  if (!keep || !before) return document
  const values: Properties = {}
  const shown = shownValues(registry, before)
  for (const name of keep) {
    const [kept, written] = [settableValue(before, name), settableValue(document, name)]
    if (!kept || sameJson(kept.value, written?.value)) continue
    // A value that is only used as a secret counts too, or a plan could show it in an output.
    if ((kept.isSecret || own(shown, name) === HIDDEN) && !written?.isSecret)
      problems.add(
        ['keep', name],
        'is secret in the stack, or is used as a secret there, so it must be marked secret here',
      )
    else values[name] = kept.value
  }
  return Object.keys(values).length > 0 ? withVariables(registry, document, values, problems, 'keep') : document
}
