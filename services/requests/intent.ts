import type { Access, Place } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { Principal } from '../../core/model/identity.ts'
import {
  type ChangeRequest,
  type StackDocument,
  sourceOf,
  type TemplateSource,
  type TemplateUse,
} from '../../core/model/request.ts'
import { decodeRequest, traitsOf } from '../../core/model/request-kinds.ts'
import type { Grant, Permission } from '../../core/model/roles.ts'
import type { Revision } from '../../core/model/stack.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { own } from '../../core/util/json.ts'
import { withKeptValues } from '../../stacks/document/kept-values.ts'
import { withVariables } from '../../stacks/document/set-variables.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import { type Binding, bindParameters, namedSecretsIn } from '../../stacks/templates/bind.ts'
import { expand, parseTemplate } from '../../stacks/templates/template.ts'

/** The state that a request wants, however it said so. */
export interface Intent {
  document: StackDocument
  template?: TemplateUse
  released: Revision['released']
  setBy?: Revision['setBy']
  /** Whose permissions the document runs with: the requester's, unless they only set values in someone's document. */
  authority: Principal
}

export interface Asker {
  access: Access
  place: Place
  config: Config
}

/** Throws unless the requester may ask for this, as far as the request alone tells. Gives the grants that allow it. */
export function requireAction(request: ChangeRequest, asker: Asker): Grant[] {
  return underPermission(request, (permission) => requireAs(permission, request, asker))
}

/** Whoever may make a change may plan it. The permission `plan` is enough too, unless `planOf` names an action. */
export function underPermission<Result>(
  request: Omit<ChangeRequest, 'target'>,
  check: (permission: Permission) => Result,
): Result {
  try {
    return check(traitsOf(request).permission)
  } catch (error) {
    if (request.action !== 'plan' || request.planOf || !hasCode(error, 'forbidden')) throw error
    return check('plan')
  }
}

/** How many stacks the holder of these grants may own, if there is a limit. */
export function mostStacksOf(grants: Grant[]): number | undefined {
  const most = Math.max(...grants.map(({ maxStacks }) => maxStacks ?? Number.POSITIVE_INFINITY))
  return Number.isFinite(most) ? most : undefined
}

function requireAs(permission: Permission, request: ChangeRequest, { access, place }: Asker): Grant[] {
  const { set, replace, template, upgrade, breakGlass, ttl, drift } = request
  if (breakGlass) access.require('break-glass', place)
  if (request.adopt) access.require('import', place)
  if (set && replace && Object.keys(set).length === 0) return access.require(permission, place)
  if (set) {
    const grants = access.require('set', place, { set: Object.keys(set) })
    return upgrade || replace || ttl !== undefined || drift !== undefined || permission === 'plan'
      ? access.require(permission, place)
      : grants
  }
  if (request.document) access.require('resources', place)
  return access.require(permission, place, template && { templates: [template.name] })
}

/**
 * Intake asks this for a quick answer, and the worker again with the stack as it is by then. `base` is the revision to
 * start from: the current one, or the one to roll back to. The result is sound if no problem was added.
 */
export function intentOf(
  registry: Registry,
  request: ChangeRequest,
  base: Revision | undefined,
  asker: Asker,
  problems: Problems,
): Intent | undefined {
  const { access, place } = asker
  const decoded = decodeRequest(request)
  const { upgrade, keep } = request
  const authority = access.principal
  if (decoded.kind === 'document') {
    const document = withKeptValues(registry, decoded.document, { keep, before: base?.document }, problems)
    return { document, released: {}, authority }
  }
  if (decoded.kind === 'template') {
    const { template } = decoded
    const kept = base?.template?.name === template.name ? base.template : undefined
    const source = template.pinned ?? (upgrade ? undefined : kept) ?? latest(template.name, asker, problems)
    const binding = { asked: template.parameters, before: kept, keep, keepsValues: template.pinned !== undefined }
    return source && fromTemplate(template.name, source, binding, ['parameters'], asker, problems)
  }
  const { replays } = traitsOf(request)
  if (decoded.kind !== 'set' && decoded.kind !== 'rollback' && !replays) return undefined
  if (!base) throw new StackhandError('not_found', `stack "${place.stack}" has no successful apply to start from`)
  const { released, template: kept } = base
  const author = base.authority ?? base.author
  if (replays) return { ...base, authority: author }
  if (decoded.kind !== 'set') {
    access.require(kept ? 'rollback' : 'resources', place, kept && { templates: [kept.name] })
    if (kept) access.require('rollback', place, { secrets: namedSecretsIn(kept) })
    return { document: base.document, template: kept, released, authority }
  }
  const { set } = decoded
  if (!kept) {
    if (upgrade) problems.add(['upgrade'], 'the stack was not made from a template')
    return { document: withVariables(registry, base.document, set, problems), released, authority: author }
  }
  if (upgrade) underPermission(request, (permission) => access.require(permission, place, { templates: [kept.name] }))
  const source = upgrade ? latest(kept.name, asker, problems) : kept
  const binding = { asked: set, before: kept, keepsValues: true }
  const intent = source && fromTemplate(kept.name, source, binding, ['set'], asker, problems)
  return intent && { ...intent, released, authority: upgrade ? authority : author }
}

function latest(
  name: string,
  { config, access, place }: Asker,
  problems: Problems,
): Config['templates'][string] | undefined {
  const source = own(config.templates, name)
  const usable = Object.keys(config.templates).filter((one) => access.can('apply', place, { templates: [one] }))
  if (!source) problems.add(['template'], `unknown template "${name}"${suggest(name, usable)}`)
  return source
}

function fromTemplate(
  name: string,
  source: TemplateSource,
  binding: Omit<Binding, 'caller'>,
  at: string[],
  { access, place }: Asker,
  problems: Problems,
): Intent {
  const template = parseTemplate(source)
  const unrestricted = access.can('resources', place, { types: ['*'], nomadNamespaces: ['*'], consulPrefixes: ['*'] })
  const caller = { name: access.name, groups: access.groups, unrestricted }
  const { newSecrets, ...values } = bindParameters(template, { ...binding, caller }, problems, at)
  for (const secret of newSecrets) requireSecret(access, place, secret)
  const { version, ttl, maxTtl } = template
  return {
    document: expand(template, values.parameters, place.stack, place.owner ?? access.name),
    template: { name, version, ...sourceOf(source), ...values, ttl, maxTtl },
    released: {},
    authority: access.principal,
  }
}

export function requireSecret(access: Access, place: Place, name: string): void {
  if (!access.can('set', place, { secrets: [name] })) access.require('apply', place, { secrets: [name] })
}
