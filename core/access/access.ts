import { asListed, GROUP_NAME, type Person, type Principal } from '../model/identity.ts'
import { BUILT_IN_ROLES, type Grant, type Permission, type Scope } from '../model/roles.ts'
import type { StackRecord } from '../model/stack.ts'
import { StackhandError } from '../util/errors.ts'
import { fitsAny } from '../util/glob.ts'
import { mapValues, own } from '../util/json.ts'
import { memoize } from '../util/memoize.ts'

/** A stack, as far as permissions care. One that does not exist yet has no owner. */
export interface Place {
  stack: string
  target: string
  owner?: string
}

/** What a request uses, by the list in a grant that has to cover it. */
export type Uses = Partial<Record<Scope, string[]>>

export interface AccessConfig {
  roles: Record<string, Grant[]>
  people: Record<string, Person>
}

const SCOPE_NAMES: Record<Scope, string> = {
  templates: 'the template',
  set: 'the name',
  types: 'the type',
  nomadNamespaces: 'the Nomad namespace',
  consulPrefixes: 'the Consul key',
  secrets: 'the secret',
}

const NOT_FOR_AGENTS: Permission[] = ['approve', 'reveal', 'break-glass', 'tokens']

const textOf = memoize((grant: Grant) => JSON.stringify(grant))

/** What one principal may do. Whatever no grant allows is denied. */
export class Access {
  /** As it came, to be stored and checked again by whoever reads it. */
  readonly principal: Principal
  readonly name: string
  readonly roles: string[]
  readonly groups: string[]
  private readonly all: (Grant & { role: string })[]

  constructor(principal: Principal, config: AccessConfig) {
    const { name, roles, groups = [] } = asListed(principal, config.people)
    ;[this.principal, this.name, this.roles] = [principal, name, roles]
    this.groups = groups.filter((group) => GROUP_NAME.test(group))
    this.all = roles.flatMap((role) =>
      (own(BUILT_IN_ROLES, role) ?? own(config.roles, role) ?? []).flatMap((grant) => {
        const allowed = principal.unmerged ? forUnmerged(grant) : principal.agent ? forAgent(grant) : grant
        const text = textOf(grant)
        if (!text.includes('{team}') && !text.includes('{user}')) return { role, ...allowed }
        // One grant for each team, so that one team's stack never comes with another's namespace.
        const teams = text.includes('{team}') ? this.groups : ['']
        return teams.map((team) => ({ ...filledIn(allowed, team, name), role }))
      }),
    )
  }

  /** Without a place, those that hold anywhere. */
  grants(permission?: Permission, place?: Place): (Grant & { role: string })[] {
    const covers = ({ stacks, targets, own }: Grant): boolean =>
      !place ||
      (fitsAny(stacks, place.stack) &&
        fitsAny(targets, place.target) &&
        (!own || (place.owner ?? this.name) === this.name))
    return this.all.filter((grant) => (!permission || grant.permissions.includes(permission)) && covers(grant))
  }

  can(permission: Permission, place?: Place, uses: Uses = {}): boolean {
    return this.grants(permission, place).some((grant) => !uncovered(grant, uses))
  }

  /** Whether it holds for every stack there could be, on this target or on all. */
  canEverywhere(permission: Permission, target = '*'): boolean {
    return this.grants(permission).some(
      ({ stacks, targets, own }) => !own && stacks.includes('*') && fitsAny(targets, target),
    )
  }

  /** Gives the grants that allow it. One grant has to cover all of `uses`. */
  require(permission: Permission, place?: Place, uses: Uses = {}): Grant[] {
    const near = this.grants(permission, place)
    const enough = near.filter((grant) => !uncovered(grant, uses))
    if (enough.length > 0) return enough
    if (this.principal.agent && NOT_FOR_AGENTS.includes(permission))
      throw new StackhandError('forbidden', `no agent has the permission "${permission}", whatever its role`)
    const what = near[0] ? ` for ${uncovered(near[0], uses)}` : ''
    const where = place && this.can(permission) ? ` on the stack "${place.stack}" of the target "${place.target}"` : ''
    throw new StackhandError('forbidden', `"${this.name}" lacks the permission "${permission}"${what}${where}`)
  }
}

/** A plan shows what it reads, so whoever can open a pull request could read all that these reach. */
function forUnmerged(grant: Grant): Grant {
  const permissions = grant.permissions.filter((permission) => !['data', 'import', 'reveal'].includes(permission))
  return { ...grant, permissions, secrets: [] }
}

function forAgent(grant: Grant): Grant {
  return { ...grant, permissions: grant.permissions.filter((permission) => !NOT_FOR_AGENTS.includes(permission)) }
}

function filledIn(grant: Grant, team: string, user: string): Grant {
  const fill = (pattern: string): string => pattern.replaceAll('{team}', team).replaceAll('{user}', user)
  return mapValues(grant, (value) => (Array.isArray(value) ? value.map(fill) : value)) as Grant
}

/** The first of `uses` that a grant does not cover, in words. */
function uncovered(grant: Grant, uses: Uses): string | undefined {
  for (const scope of Object.keys(uses) as Scope[]) {
    const patterns = scope === 'consulPrefixes' ? grant[scope].map((prefix) => `${prefix}*`) : grant[scope]
    const missing = uses[scope]?.find((value) => !fitsAny(patterns, value))
    if (missing !== undefined) return `${SCOPE_NAMES[scope]} "${missing}"`
  }
  return undefined
}

export function placeOf({ name, target, owner }: Pick<StackRecord, 'name' | 'target' | 'owner'>): Place {
  return { stack: name, target, owner }
}
