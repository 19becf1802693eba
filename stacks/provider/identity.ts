import type { Properties } from '../../core/util/json.ts'
import type { Claim } from './claim.ts'
import type { ReadContext } from './context.ts'
import type { Instance } from './instance.ts'

// How a resource's object is named and found.

/** What a resource that names its own objects has to go by. */
export interface Naming<Inputs> {
  madeUp: string
  importId: string | undefined
  before: Inputs | undefined
}

interface Identity<Inputs, Outputs> {
  /** The input that is made up from the resource's name when it is left out. */
  autoname?: string
  /** Fills in names that are left out deeper down. What holds no name may still be a `Secret`, and anything unknown. */
  withNames?(given: Properties, naming: Naming<Inputs>): Properties
  /** The list among the inputs whose items are each an object. The `import` option is then a comma-separated list. */
  parts?: string
  /** Where one claim covers many objects, what the inputs say of each, by its name. */
  contents?(inputs: Inputs): Properties
  /** What the `import` option calls an instance, where that is not its ID. Nothing if it has no object to import. */
  importId?(instance: Instance<Inputs, Outputs>): string | undefined
  /** Where an import ID is more than the ID, what `read` needs to find that object. */
  parseImportId?(
    importId: string,
    place: Record<string, string | undefined>,
    context: ReadContext,
  ): Promise<{ id?: string; inputs?: Properties; outputs?: Partial<Outputs> }>
}

/** The ID follows from the inputs. */
export interface Named<Inputs, Outputs> extends Identity<Inputs, Outputs> {
  kind: 'named'
  /** The ID that these inputs lead to, and any outputs that are part of it. */
  locate(inputs: Inputs, context: ReadContext): Promise<{ id: string; outputs?: Partial<Outputs> }>
}

/** The server picks the ID. */
export interface Assigned<Inputs, Outputs> extends Identity<Inputs, Outputs> {
  kind: 'assigned'
  /** The input by which a renamed resource is recognised. */
  nameField?: string
  /** Where the server allows a name only once, the object that has the name in these inputs. */
  findByName?(inputs: Inputs, context: ReadContext): Promise<{ id: string; claim: Claim } | undefined>
  /** The objects that a create with these inputs could have made. */
  listCandidates?(inputs: Inputs, context: ReadContext): Promise<string[]>
  /** Whether such a create makes an object that nothing could find without its ID. */
  isUntraceable?(inputs: Inputs): boolean
  /** Where an import ID need not be the ID: the ID, and what `read` needs to find the object by it. */
  resolveImport?(
    importId: string,
    inputs: Inputs,
    context: ReadContext,
  ): Promise<{ id: string; outputs?: Partial<Outputs> }>
}
