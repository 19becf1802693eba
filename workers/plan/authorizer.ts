import { type Access, type Place, placeOf } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { filterValues, own, type Properties } from '../../core/util/json.ts'
import { parsePattern } from '../../core/util/paths.ts'
import { requireSecret } from '../../services/requests/intent.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { DataSource, Resource } from '../../stacks/provider/resource.ts'
import type { Store } from '../../store/store.ts'

type StackReader = { stacks: Pick<Store['stacks'], 'outputs'> }

/** Whose permissions a document has, and where. */
type Authority = { access: Access; place: Place; isTemplate: boolean }

/** What a document may do, asked as each of its values becomes known. */
export class Authorizer {
  /** The stacks whose outputs it has read. */
  readonly reads = new Set<string>()
  /** These stand in for the outputs that stacks have now, while a rollout plans their reader. */
  plannedOutputs = new Map<string, WithSecrets>()
  private readonly store: StackReader
  private readonly config: Config
  private readonly registry: Registry
  private holder: Authority | undefined
  /** Whom a check reads for, when it has to ask a data source or another stack again. */
  private reader: Authority | undefined

  /** Until it is given a holder it allows all, as for a check, which replays what was allowed before. */
  constructor(store: StackReader, config: Config, registry: Registry) {
    this.store = store
    this.config = config
    this.registry = registry
  }

  /** What a template reaches is its author's choice, and needs no permission but that for the template. */
  holdTo(authority: Authority): void {
    this.holder = this.reader = authority
  }

  holdReadsTo(authority: Authority): void {
    this.reader = authority
  }

  isForTemplate(): boolean {
    return this.holder?.isTemplate ?? false
  }

  mayImport(): boolean {
    return this.holder?.access.can('import', this.holder.place) ?? true
  }

  requireImport(): void {
    this.holder?.access.require('import', this.holder.place)
  }

  requireUse(kind: Resource | DataSource, values: Properties): void {
    const holder = 'write' in kind ? this.holder : this.reader
    if (!holder || holder.isTemplate) return
    for (const [permission, uses] of this.registry.requiredPermissions(kind, values))
      holder.access.require(permission, holder.place, uses)
  }

  secret(name: string): string {
    if (this.holder && !this.holder.isTemplate) requireSecret(this.holder.access, this.holder.place, name)
    const value = own(this.config.secrets, name)
    if (typeof value !== 'string') throw new StackhandError('not_found', `the worker's config has no secret "${name}"`)
    return value
  }

  /** Whoever can put a secret in a stack of their own can read it there, so without `reveal` those are left out. */
  async outputsOf(reference: string): Promise<{ outputs: WithSecrets; withheld: string[] }> {
    const name = reference.split('/').at(-1) ?? ''
    const stack = await this.store.stacks.outputs(name)
    const may = (permission: 'read' | 'reveal'): boolean =>
      !this.reader || (stack !== undefined && this.reader.access.can(permission, placeOf(stack)))
    if (!stack || !may('read')) throw new StackhandError('not_found', `there is no stack "${name}" that you may read`)
    if (name === this.holder?.place.stack)
      throw new StackhandError('invalid_document', 'a stack cannot read its own outputs')
    this.reads.add(name)
    const outputs = this.plannedOutputs.get(name) ?? stack.outputs
    if (may('reveal')) return { outputs, withheld: [] }
    const withheld = outputs.secrets.map((path) => String(parsePattern(path)?.[0]))
    const values = filterValues(outputs.values, (_, output) => !withheld.includes(output))
    return { outputs: { values, secrets: [] }, withheld }
  }
}
