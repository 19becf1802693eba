import { displayUrl } from '../../core/config/allow-list.ts'
import type { Config } from '../../core/config/schema.ts'
import type { Difference } from '../../core/model/record.ts'
import type { ChangeRequest, StackDocument } from '../../core/model/request.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import { own, sameJson } from '../../core/util/json.ts'
import { isOptedIn } from '../../services/drift/watching.ts'
import { fieldOf } from '../../stacks/document/request-file.ts'
import type { OpenStack } from './open-stack.ts'

/** What a request changes in how its stack is watched. Policy and approval see these even where no object changes. */
export function watchDifferences(
  request: ChangeRequest,
  { record, revision }: OpenStack,
  document: StackDocument | undefined,
  config: Config,
): Difference[] {
  const { drift, snooze, callback } = request
  if (traitsOf(request).replays) return []
  const { drift: from, callbackUrl } = record.settings
  const redirects = (document || drift) && callbackUrl && callback && callback.url !== callbackUrl
  const ignored = revision && document ? newlyIgnored(revision.document, document) : []
  return [
    drift !== undefined && !sameJson(from, drift) && { path: 'drift', from, to: drift },
    snooze !== undefined && { path: 'snooze', to: snooze },
    redirects &&
      isOptedIn(record, config) && { path: 'callback', from: displayUrl(callbackUrl), to: displayUrl(callback.url) },
    ignored.length > 0 && { path: 'ignoreChanges', to: ignored },
  ].flatMap((difference) => difference || [])
}

/** The paths whose edits were drift and no longer are, each after its resource's name. They are given as written. */
function newlyIgnored(before: StackDocument, after: StackDocument): string[] {
  const sameVariables = sameJson([before.variables, before.config], [after.variables, after.config])
  return Object.entries(after.resources).flatMap(([name, declaration]) => {
    const earlier = own(before.resources, name)
    if (earlier === undefined && optionOf(declaration, 'aliases').length === 0) return []
    const known = optionOf(earlier, 'ignorechanges')
    const isSame = sameVariables && sameJson(fieldOf(earlier, 'foreach'), fieldOf(declaration, 'foreach'))
    const isNew = (path: string): boolean => !known.includes(path) || (path.includes('${') && !isSame)
    return optionOf(declaration, 'ignorechanges').flatMap((path) => (isNew(path) ? `${name} ${path}` : []))
  })
}

function optionOf(declaration: unknown, lowerCaseName: string): string[] {
  const written = fieldOf(fieldOf(declaration, 'options'), lowerCaseName)
  return [written ?? []].flat().map((item) => (typeof item === 'string' ? item : JSON.stringify(item)))
}
