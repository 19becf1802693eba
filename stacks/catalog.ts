import { suggest } from '../core/input/suggest.ts'
import { shortType } from '../core/pulumi.ts'
import * as consul from './consul/index.ts'
import * as nomad from './nomad/index.ts'
import type { DataSource, Resource } from './resource.ts'

export const RESOURCES: Resource[] = [...nomad.resources, ...consul.resources]
export const DATA_SOURCES: DataSource[] = [...nomad.dataSources, ...consul.dataSources]

/** The ways to write a type that Pulumi YAML accepts. Case is ignored. */
export function spellings(type: string): string[] {
  return [shortType(type), type.replace(/:index\/[^:]*:/, ':index:'), type]
}

export function findKind<Kind extends { type: string }>(kinds: Kind[], written: string): Kind | undefined {
  const wanted = written.toLowerCase()
  return kinds.find(({ type }) => spellings(type).some((spelling) => spelling.toLowerCase() === wanted))
}

export function suggestKind(kinds: { type: string }[], written: string): string {
  const known = kinds.map(({ type }) => shortType(type))
  const name = (type: string): string | undefined => type.split(':').at(-1)?.toLowerCase()
  const elsewhere = known.find((type) => name(type) === name(written))
  return elsewhere ? `; did you mean "${elsewhere}"?` : suggest(shortType(written), known)
}
