import { HIDDEN, hideSecrets } from '../../core/crypto/secrets.ts'
import type { RevisionView, StackView } from '../../core/model/record.ts'
import type { TemplateUse } from '../../core/model/request.ts'
import type { Revision, StackRecord } from '../../core/model/stack.ts'
import { mapValues } from '../../core/util/json.ts'
import { isNamedSecret } from '../../stacks/templates/parameters.ts'
import { driftOf } from '../drift/queries.ts'
import type { Coverage } from '../drift/watching.ts'

export function viewOf(record: StackRecord, coverage: Coverage): StackView {
  const { settings: _settings, aliases: _aliases, serial: _, recovery: __, outputs, ...stack } = record
  const overrides = record.overrides?.map(({ object: _, before: __, ...shown }) => shown) ?? []
  const drift = driftOf(record, coverage)
  return { template: null, expiresAt: null, reads: [], ...stack, overrides, drift, outputs: hideSecrets(outputs) }
}

export function templateView(use: TemplateUse | undefined): StackView['template'] {
  if (!use) return null
  const parameters = mapValues(use.parameters, (value, name) =>
    use.secrets.includes(name) && !isNamedSecret(value) ? HIDDEN : value,
  )
  return { name: use.name, version: use.version, parameters }
}

/** Without the document, which may hold secrets. */
export function revisionView({ number, request, author, template, document, createdAt }: Revision): RevisionView {
  return {
    number,
    request,
    author: author.name,
    template: templateView(template),
    resources: Object.keys(document.resources),
    createdAt,
  }
}
