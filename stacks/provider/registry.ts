import type { Uses } from '../../core/access/access.ts'
import { suggest } from '../../core/input/suggest.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Permission } from '../../core/model/roles.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Properties, unique } from '../../core/util/json.ts'
import { type DataSource, packageOf, type Resource } from './resource.ts'

/** The half of a provider that runs anywhere. Workers add a `ProviderHost`, which reaches its server. */
export interface Provider {
  resources: Resource[]
  dataSources?: DataSource[]
  /** What a role has to cover besides the type. `usual` is the permission for any resource, or for any data source. */
  permissions?(usual: Permission, values: Properties, type: string): [Permission, Uses][]
}

type Kind = Resource | DataSource

/** The types that a document may use, from providers by the name of their package. */
export class Registry {
  readonly resources: Resource[]
  readonly dataSources: DataSource[]
  private readonly providers: Record<string, Provider>
  private readonly bySpelling: Map<string, Kind>

  constructor(providers: Record<string, Provider>) {
    this.providers = providers
    this.resources = Object.values(providers).flatMap(({ resources }) => resources)
    this.dataSources = Object.values(providers).flatMap(({ dataSources = [] }) => dataSources)
    const kinds = [...this.resources, ...this.dataSources]
    this.bySpelling = new Map(kinds.flatMap((kind) => spellings(kind).map((written) => [written.toLowerCase(), kind])))
  }

  resource(written: string): Resource | undefined {
    const kind = this.bySpelling.get(written.toLowerCase())
    return kind && 'write' in kind ? kind : undefined
  }

  dataSource(written: string): DataSource | undefined {
    const kind = this.bySpelling.get(written.toLowerCase())
    return kind && 'write' in kind ? undefined : kind
  }

  /** The type of an entry in a stack's state. */
  resourceOf({ type }: { type: string }): Resource {
    const resource = this.resource(type)
    if (!resource) throw new StackhandError('state_unreadable', `the state holds a ${type}, which this stackhand lacks`)
    return resource
  }

  /** `values` are its inputs and any outputs that say where it is. Unknown ones are passed over, so ask again later. */
  requiredPermissions(kind: Kind, values: Properties): [Permission, Uses][] {
    const [type, usual] = [shortType(kind.type), 'write' in kind ? 'resources' : 'data'] as const
    const required = this.providers[packageOf(kind)]?.permissions?.(usual, values, type) ?? [[usual, {}]]
    return required.map(([permission, uses]) => [permission, { types: [type], ...uses }])
  }
}

/** The ways to write a type that Pulumi YAML accepts. Case is ignored. */
export function spellings({ type, aliases = [] }: Kind): string[] {
  return unique(
    [type, ...aliases].flatMap((token) => [shortType(token), token.replace(/:index\/[^:]*:/, ':index:'), token]),
  )
}

export function suggestKind(kinds: { type: string }[], written: string): string {
  const known = kinds.map(({ type }) => shortType(type))
  const name = (type: string): string | undefined => type.split(':').at(-1)?.toLowerCase()
  const elsewhere = known.find((type) => name(type) === name(written))
  return elsewhere ? `; did you mean "${elsewhere}"?` : suggest(shortType(written), known)
}
