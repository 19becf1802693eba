import type { Uses } from '../../core/access/access.ts'
import { suggest } from '../../core/input/suggest.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Permission } from '../../core/model/roles.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { own, type Properties, unique } from '../../core/util/json.ts'
import { type DataSource, packageOf, type Resource } from './resource.ts'

/** The half of a provider that runs anywhere. Workers add a `ProviderHost`, which reaches its server. */
export interface Provider {
  resources: Resource[]
  dataSources?: DataSource[]
  /** What a role has to cover besides the type. `usual` is the permission for any resource, or for any data source. */
  permissions?(usual: Permission, values: Properties, type: string): [Permission, Uses][]
  /** Why a type that it does not list cannot be used, if there is more to say than that it is unknown. */
  refusal?(type: string, kind: KindName): string | undefined
  /** For a provider that cannot list its types here. */
  standIn?(type: string): { resource: Resource; dataSource: DataSource } | undefined
}

type KindName = 'resource' | 'dataSource'
type Kind = Resource | DataSource

/** The types that a document may use, from providers by the name of their package. */
export class Registry {
  readonly resources: Resource[]
  readonly dataSources: DataSource[]
  private readonly providers: Record<string, Provider>
  private readonly others: Provider | undefined
  private readonly bySpelling: { resource: Map<string, Resource>; dataSource: Map<string, DataSource> }

  /** `others` answers for any package that is not among the `providers`. */
  constructor(providers: Record<string, Provider>, others?: Provider) {
    this.providers = providers
    this.others = others
    this.resources = Object.values(providers).flatMap(({ resources }) => resources)
    this.dataSources = Object.values(providers).flatMap(({ dataSources = [] }) => dataSources)
    this.bySpelling = { resource: bySpelling(this.resources), dataSource: bySpelling(this.dataSources) }
  }

  with(more: Record<string, Provider>, others: Provider): Registry {
    return new Registry({ ...this.providers, ...more }, others)
  }

  resource(written: string): Resource | undefined {
    return this.bySpelling.resource.get(written.toLowerCase()) ?? this.standIn(written, 'resource')?.resource
  }

  dataSource(written: string): DataSource | undefined {
    return this.bySpelling.dataSource.get(written.toLowerCase()) ?? this.standIn(written, 'dataSource')?.dataSource
  }

  /** What to tell someone who has written a type that is not there. */
  whyNot(written: string, kind: KindName): string {
    const word = kind === 'resource' ? 'type' : 'function'
    const refusal = this.providerOf(written)?.refusal?.(written, kind)
    if (refusal) return `the ${word} "${written}" is refused: ${refusal}`
    const inSnakeCase = shortType(written)
      .replace(/^(\w+):(get(?=[A-Z]))?/, '$1_')
      .replace(/([a-z\d])([A-Z])/g, '$1_$2')
      .toLowerCase()
    const meant = this[kind](inSnakeCase)
    // Where there is no config any name passes, and is then no guess unless stackhand knows the provider.
    const isMeant =
      meant && (!meant.isStandIn || /^(vault|random|tls)_/.test(inSnakeCase) || packageOf(meant) in this.providers)
    return `unknown ${word} "${written}"${isMeant ? `; did you mean "${meant.type}"?` : suggestKind(this[`${kind}s`], written)}`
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

  private providerOf(type: string): Provider | undefined {
    return own(this.providers, packageOf({ type })) ?? this.others
  }

  private standIn(type: string, kind: KindName): ReturnType<NonNullable<Provider['standIn']>> {
    const provider = this.providerOf(type)
    return provider?.refusal?.(type, kind) ? undefined : provider?.standIn?.(type)
  }
}

function bySpelling<One extends Kind>(kinds: One[]): Map<string, One> {
  return new Map(kinds.flatMap((kind) => spellings(kind).map((written) => [written.toLowerCase(), kind])))
}

/** The ways to write a type that Pulumi YAML accepts. Case is ignored. */
export function spellings({ type, aliases = [] }: Kind): string[] {
  return unique(
    [type, ...aliases].flatMap((token) => [shortType(token), token.replace(/:index\/[^:]*:/, ':index:'), token]),
  )
}

function suggestKind(kinds: { type: string }[], written: string): string {
  const known = kinds.map(({ type }) => shortType(type))
  const name = (type: string): string | undefined => type.split(':').at(-1)?.toLowerCase()
  const elsewhere = known.find((type) => name(type) === name(written))
  return elsewhere ? `; did you mean "${elsewhere}"?` : suggest(shortType(written), known)
}
