import { own, unique } from './json.ts'

export const PRINCIPAL_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,99}$/u

/** A group's name stands for `{team}` in patterns and ends up in objects' names, so it is kept plain. */
export const GROUP_NAME = /^[a-z0-9][a-z0-9-]{0,49}$/
export const GROUP_RULE = "must be up to 50 lower-case letters, digits or '-'"

/** Who is asking, whatever channel they came through. */
export interface Principal {
  name: string
  roles: string[]
  groups?: string[]
  /** Besides its own roles, it has those that the config's `people` gives its name. */
  listed?: true
  /** The hash of the API token that it came with, so that revoking that stops its requests too. */
  token?: string
  /** It sends code that nobody has merged, so its roles count only as far as that is safe. */
  unmerged?: true
  /** The GitHub IDs, logins and addresses, in lower case, of those who wrote or asked for what it sends. */
  authors?: string[]
}

export interface Person {
  roles: string[]
  groups: string[]
  slack?: string
  github?: string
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

export function isAuthor(name: string, { authors = [] }: Principal, people: Record<string, Person>): boolean {
  const { github, email } = own(people, name) ?? {}
  return [name, github, email].some((id) => id !== undefined && authors.includes(id.toLowerCase()))
}

/** The person who has this identity elsewhere. */
export function personWith(
  people: Record<string, Person>,
  kind: (typeof IDENTITIES)[number],
  id: string,
): Principal | undefined {
  const name = Object.keys(people).find((key) => people[key]?.[kind]?.toLowerCase() === id.toLowerCase())
  return name === undefined ? undefined : { name, roles: [], listed: true }
}
