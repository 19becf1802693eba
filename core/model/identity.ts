import { own, unique } from '../util/json.ts'

export const NAME = /^[a-z0-9][a-z0-9._-]{0,99}$/
export const NAME_RULE =
  "must be up to 100 lower-case letters, digits, '-', '_' or '.', starting with a letter or digit"

export const PRINCIPAL_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,99}$/u

/** A group's name stands for `{team}` in patterns and ends up in objects' names, so it is kept plain. */
export const GROUP_NAME = /^[a-z0-9][a-z0-9-]{0,49}$/
export const GROUP_RULE = "must be up to 50 lower-case letters, digits or '-'"

export type Claims = Record<string, unknown>

/** What a single sign-on provider said of someone. */
export interface SignOn {
  issuer: string
  email: string
  groups: string[]
  /** The address counts only while the config trusts this provider's. */
  isUnverified?: true
}

/** What someone showed, from which the config gave them their name and roles. */
export type Proof =
  | ({ kind: 'sign-on' } & SignOn)
  | { kind: 'jwt'; claims: Claims }
  | { kind: 'account'; at: (typeof IDENTITIES)[number]; id: string }

/** Who is asking, whatever channel they came through. */
export interface Principal {
  name: string
  roles: string[]
  groups?: string[]
  /** Besides its own roles, it has those that the config's `people` gives its name. */
  listed?: true
  /** The hash of the API token that it came with, so that revoking that stops its requests too. */
  token?: string
  /** Who made that token through the API, then who made theirs, and so on. */
  makers?: string[]
  /** The hash of the console session that it came with. */
  session?: string
  /** Kept so that it can be checked again, by the config of that time, when what it sent or approved runs. */
  proof?: Proof
  /** It sends code that nobody has merged, so its roles count only as far as that is safe. */
  unmerged?: true
  /** It came through MCP, so its roles count without what only a person may do. */
  agent?: true
  /** The account IDs, logins and addresses, in lower case, of those who wrote or asked for what it sends. */
  authors?: string[]
}

export interface Person {
  roles: string[]
  groups: string[]
  slack?: string
  github?: string
  /** By the name of a git host's hook. */
  accounts?: Record<string, string>
  email?: string
}

export const IDENTITIES = ['slack', 'github', 'email'] as const

/** Functions and workers each ask their own copy of the config, since the one in a deployed function may be stale. */
export function asListed(principal: Principal, people: Record<string, Person>): Principal {
  const person = own(people, principal.name)
  const listed = principal.listed || principal.roles.length === 0 ? (person?.roles ?? []) : []
  const roles = unique([...listed, ...principal.roles])
  return { ...principal, roles, groups: unique([...(principal.groups ?? []), ...(person?.groups ?? [])]) }
}

/** Among `authors` when the git host could not tell who they are, so that anyone may be one. */
export const UNKNOWN_AUTHORS = '*'

/** A person's IDs or logins, in lower case, on the git host of one hook. They say nothing about any other host. */
export function accountsOn(hook: string, { accounts, github }: Partial<Person>): string[] {
  return [own(accounts, hook), hook === 'github' ? github : undefined].flatMap((id) => id?.toLowerCase() ?? [])
}

/** A sender that has authors is a repository, and is named `HOOK:OWNER/NAME`. */
export function isAuthor(name: string, sender: Principal, people: Record<string, Person>): boolean {
  const [hook = ''] = sender.name.split(':')
  const person: Partial<Person> = own(people, name) ?? {}
  const ids = [UNKNOWN_AUTHORS, name, person.email, ...accountsOn(hook, person)]
  return ids.some((id) => id !== undefined && sender.authors?.includes(id.toLowerCase()))
}

/** Whether `one` is `other`, or a token that `other` made, by themselves or through other tokens. */
export function goesBackTo(one: Principal, other: Principal, people: Record<string, Person>): boolean {
  // Someone may have gone by their address before they were listed.
  const listed = (name: string): string => personWith(people, 'email', name)?.name ?? name
  return [one.name, ...(one.makers ?? [])].map(listed).includes(listed(other.name))
}

/** The person who has this identity elsewhere. */
export function personWith(
  people: Record<string, Person>,
  kind: (typeof IDENTITIES)[number],
  id: string,
): Principal | undefined {
  // The Kelvin sign's lower case is a plain "k", which would make its owner someone else.
  if (id.includes('\u212A')) return undefined
  const name = Object.keys(people).find((key) => people[key]?.[kind]?.toLowerCase() === id.toLowerCase())
  return name === undefined ? undefined : { name, roles: [], listed: true, proof: { kind: 'account', at: kind, id } }
}
