import type { Problems } from '../input/problems.ts'
import { suggest } from '../input/suggest.ts'
import { nextStart } from '../model/freeze.ts'
import { IDENTITIES } from '../model/identity.ts'
import { faultIn } from '../model/policy.ts'
import { BUILT_IN_ROLES, roleNames } from '../model/roles.ts'
import { messageOf } from '../util/errors.ts'
import type { Path } from '../util/paths.ts'
import { gitHooksOf } from './hooks.ts'
import { checkHooks } from './hooks-check.ts'
import { checkProviders } from './providers.ts'
import type { Config } from './schema.ts'

/** Finds what one section says wrongly about another. Any part may be a value that was left unresolved. */
export function crossCheck(config: Config, problems: Problems): void {
  const known = {
    target: Object.keys(config.targets),
    template: Object.keys(config.templates),
    role: roleNames(config.roles),
  }

  function mustExist(kind: keyof typeof known, written: unknown, path: Path): void {
    for (const name of [written].flat()) {
      if (typeof name !== 'string' || /[*{]/.test(name) || known[kind].includes(name)) continue
      problems.add(path, `unknown ${kind} "${name}"${suggest(name, known[kind])}`)
    }
  }

  for (const [index, { targets }] of entriesOf(config.wake)) mustExist('target', targets, ['wake', index, 'targets'])
  for (const [name, grants] of Object.entries(config.roles)) {
    if (Object.hasOwn(BUILT_IN_ROLES, name)) problems.add(['roles', name], 'is built in; pick another name')
    for (const [index, { targets, templates, permissions, types }] of entriesOf(grants)) {
      mustExist('target', targets, ['roles', name, index, 'targets'])
      mustExist('template', templates, ['roles', name, index, 'templates'])
      if (types?.length === 0 && [permissions].flat().some((one) => one === 'resources' || one === 'data')) {
        problems.add(['roles', name, index], 'grants "resources" or "data" on no type; list them under "types"')
      }
    }
  }
  for (const [name, { roles }] of Object.entries(config.people)) mustExist('role', roles, ['people', name, 'roles'])
  for (const [group, roles] of Object.entries(config.console.oidc?.roles ?? {}))
    mustExist('role', roles, ['console', 'oidc', 'roles', group])
  for (const [index, { principals }] of entriesOf(config.oidc)) {
    for (const [at, { roles }] of entriesOf(principals))
      mustExist('role', roles, ['oidc', index, 'principals', at, 'roles'])
  }
  for (const [index, { when, approvals }] of entriesOf(config.policy)) {
    const fault = typeof when === 'string' && faultIn(when)
    if (fault) problems.add(['policy', index, 'when'], fault)
    const [role, path] = [approvals?.role, ['policy', index, 'approvals', 'role']]
    mustExist('role', role, path)
    const grants = typeof role === 'string' ? (BUILT_IN_ROLES[role] ?? config.roles[role]) : undefined
    if (Array.isArray(grants) && !grants.some(({ permissions }) => [permissions].flat().includes('approve'))) {
      problems.add(path, `the role "${role}" lacks the permission "approve", so nobody could answer`)
    }
  }
  for (const [index, freeze] of entriesOf(config.freezes)) {
    mustExist('target', freeze.targets, ['freezes', index, 'targets'])
    try {
      if (typeof freeze.cron === 'string') nextStart(freeze, Date.now())
    } catch (error) {
      if (/time ?zone/i.test(messageOf(error)))
        problems.add(['freezes', index, 'timezone'], 'must be a zone such as Europe/Berlin')
      else problems.add(['freezes', index, 'cron'], messageOf(error))
    }
  }
  checkProviders(config, problems)
  checkIdentities(config, problems)
  checkHooks(config, problems, mustExist)
}

/** A mistake here would let someone approve their own change, or act as another. */
function checkIdentities({ people, hooks }: Config, problems: Problems): void {
  const gitHooks = Object.keys(gitHooksOf(hooks))
  const holders = new Map<string, string>()
  function hold(kind: string, id: unknown, name: string, field: Path): void {
    if (typeof id !== 'string') return
    const identity = `${kind} ${id.toLowerCase()}`
    const other = holders.get(identity) ?? name
    if (other !== name) problems.add(['people', name, ...field], `is "${other}"'s too`)
    holders.set(identity, name)
  }
  for (const [name, person] of Object.entries(people)) {
    for (const kind of IDENTITIES) hold(kind === 'github' ? 'hook github' : kind, person[kind], name, [kind])
    for (const [hook, id] of Object.entries(person.accounts ?? {})) {
      hold(`hook ${hook}`, id, name, ['accounts', hook])
      if (gitHooks.includes(hook)) continue
      problems.add(
        ['people', name, 'accounts', hook],
        `there is no git host "${hook}" under hooks${suggest(hook, gitHooks)}`,
      )
    }
  }
}

function entriesOf<Item>(list: Item[]): [number, Item][] {
  return Array.isArray(list) ? [...list.entries()] : []
}
