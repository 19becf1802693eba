import { z } from 'zod'
import { childShape, shapeOf } from '../../core/input/shape.ts'
import type { OperationName, Override } from '../../core/model/operation.ts'
import { isPluginType, pluginNameOf } from '../../core/model/pulumi.ts'
import type { Difference } from '../../core/model/record.ts'
import type { StackhandError } from '../../core/util/errors.ts'
import { filterValues, type Properties } from '../../core/util/json.ts'
import { type ReadApi, route, type WriteApi } from './api.ts'
import type { Claim } from './claim.ts'
import type { Mismatch } from './compare.ts'
import type { Operator } from './operation.ts'

/** One resource of a stack: what was asked for, and what is known about the object. */
export interface Instance<Inputs = Properties, Outputs = Properties> {
  id: string
  inputs: Inputs
  outputs: Partial<Outputs>
  /** A write that was cut off may have made the object anew, so the outputs cannot tell it from someone else's. */
  unfinished?: boolean
}

/** An object that exists on the server. */
export interface Found {
  claim: Claim
  /** Changes when someone else makes the object anew. */
  mark: string
  /** What the `import` option may call it, the usual form first. */
  importIds: string[]
  /** It always exists, so taking it needs no `import` option. */
  isShared?: boolean
}

export interface Live<Inputs = Properties, Outputs = Properties, Raw = unknown> {
  /** The inputs that would give what is there. Those that the server does not keep are passed through. */
  inputs: Inputs
  outputs: Partial<Outputs>
  objects: Found[]
  /** Worth telling even when nothing differs. */
  remark?: string
  /** Whatever `write` and `remove` need for a check-and-set. */
  raw: Raw
}

export interface ReadContext {
  api: ReadApi
  /** The counts that `scale` has set in this stack. */
  overrides?: Override[]
  /** Does something once per run. */
  once<Result>(key: string, make: () => Promise<Result>): Promise<Result>
  /** Polls until `probe` gives something, for `limit` or as long as the step may take. A cancel ends it early. */
  waitFor<Result>(what: string, probe: () => Promise<Result | undefined>, limit?: string): Promise<Result>
}

export interface Comparison {
  /** Whether `ignoreChanges` covers an input. */
  ignores(input: string): boolean
  /** The last write began and was not seen to succeed. */
  unfinished: boolean
  /** It is being read back to prove a write, so only what a write promises counts. */
  justWritten?: boolean
}

/** A difference that a resource's own `diff.compare` has found. It `replaces` if the server cannot change that in place. */
export type OwnDifference = Difference & { replaces?: boolean }

export interface WriteContext extends ReadContext, Comparison {
  api: WriteApi
  /** Whether any input is secret. */
  hasSecrets: boolean
  /** How long the step may take. */
  timeout: string
  /** Whether the stack still wants an object, or one under it, so that it must not be deleted. */
  keeps(claim: Claim): boolean
  /** Whether the stack held an object when this run began. */
  holds(claim: Claim): boolean
  /** Shows progress while the request runs. */
  log(message: string): void
  /** Adds a remark to the request's record. */
  note(message: string): void
  /** This context for putting back what the step has taken away, which neither a cancel nor the step's time limit stops. */
  forRollback(): WriteContext
}

export interface Write<Inputs, Outputs, Raw> {
  desired: Instance<Inputs, Outputs>
  /** What is at the desired place now. It is the stack's to overwrite. */
  found: Live<Inputs, Outputs, Raw> | undefined
  /** For an update, what the stack asked for before, and what is at that place now. */
  previous: { inputs: Inputs; live: Live<Inputs, Outputs, Raw> | undefined } | undefined
  /** The resource as the state has it, for an update or for a replacement that has not deleted it first. */
  earlier: Instance<Inputs, Outputs> | undefined
}

/** What a resource that names its own objects has to go by. */
export interface Naming<Inputs> {
  madeUp: string
  importId: string | undefined
  before: Inputs | undefined
}

export interface Removal<Inputs, Outputs, Raw> {
  instance: Instance<Inputs, Outputs>
  live: Live<Inputs, Outputs, Raw>
  /** The resource that replaces it. */
  successor: Instance<Inputs, Outputs> | undefined
}

/** Another object, which the server ties this one to by identity although the inputs give only its name. */
export interface Link {
  types: string[]
  /** It may still be unknown. */
  name: unknown
  /** Deleting that object deletes this one too, not just the link. */
  cascades?: boolean
}

interface Described<Inputs, Outputs> {
  /** The upstream Pulumi type token. */
  type: string
  /** Other tokens that mean the same. */
  aliases?: string[]
  description: string
  inputs: z.ZodType<Inputs>
  outputs: z.ZodType<Outputs>
  /** It stands for a plugin's type whose schema is not at hand, and so has any property. */
  isStandIn?: boolean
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
interface Named<Inputs, Outputs> extends Identity<Inputs, Outputs> {
  kind: 'named'
  /** The ID that these inputs lead to, and any outputs that are part of it. */
  locate(inputs: Inputs, context: ReadContext): Promise<{ id: string; outputs?: Partial<Outputs> }>
}

/** The server picks the ID. */
interface Assigned<Inputs, Outputs> extends Identity<Inputs, Outputs> {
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

interface Fields<Inputs> {
  /** Inputs that hold a program in the server's own language. They decide the ID, and `diff.compare` compares them. */
  source?: string[]
  /** Outputs that an update leaves as they are, so that a plan knows them. */
  stable?: string[]
  /** Outputs that may repeat an input, and so are secret when any input is. */
  secretOutputs?: string[]
  /** Outputs that are secret when the input of their name has a secret, or when they quote one. */
  echoes?: string[]
  /** Outputs that are read from other objects, and so may change when a resource that it depends on does. */
  derived?(inputs: Inputs | undefined): string[]
  /** Fills in defaults deeper down that follow from other inputs, or from those of the last apply. */
  withDefaults?(given: Properties, before: Inputs | undefined): Properties
  defaults?(inputs: NoInfer<Inputs>, context: ReadContext): Promise<Partial<NoInfer<Inputs>>>
}

interface Diff<Inputs, Outputs, Raw> {
  /**
   * The live inputs as they compare with `wanted`: spelled its way, and without the server's own defaults and others'
   * additions. `before` is what they were read for.
   */
  normalize?(wanted: Inputs, live: Live<Inputs, Outputs, Raw>, before: Inputs): NoInfer<Inputs>
  compare?(
    inputs: Inputs,
    live: Live<Inputs, Outputs, Raw>,
    context: ReadContext & Comparison,
  ): Promise<OwnDifference[]>
  /**
   * A plugin's own plan, which takes the place of our comparison. Any input may be unknown, and `secrets` are the places
   * to hide. It also gives the outputs as they will be after an update.
   */
  plan?(
    inputs: Properties,
    live: Live<Inputs, Outputs, Raw>,
    secrets: string[],
    context: ReadContext,
  ): Promise<{ mismatches: Mismatch[]; outputs: Properties }>
}

interface Lifecycle<Inputs, Outputs, Raw> {
  /** It is protected unless its options say otherwise. */
  protect?: boolean
  /** Its replacement is written over it, since deleting it first would lose more than it. */
  overwrites?: boolean
  /** Its replacement may have its name, though nothing tells, so it is always deleted first. */
  deletesFirst?: boolean
  /** It may still be there after its delete, which is then noted and is no failure. */
  mayOutlast?: boolean
  /** The objects inside it, which go when it does. */
  contents?(instance: Instance<Inputs, Outputs>): Claim[]
  /** The server forgets it once it has finished, so whatever is seen of its outputs has to be kept. */
  garbageCollected?: boolean
  /** What can be done to its object while it runs, without a change to the document. */
  operations?: Record<OperationName, Operator<object, NoInfer<Inputs>, NoInfer<Raw>>>
  /** How long a write may wait, where that is not the usual time. */
  timeout?: string
  /** `remove` can leave some of its objects, and asks `keeps` about each. Otherwise the gate asks, about its first claim. */
  removesInPart?: boolean
  /** The objects that it is tied to. Any of these inputs may be unknown. */
  links?(inputs: Properties): Link[]
  /** The objects that writing these inputs over `live` would delete. */
  erases?(inputs: Inputs, live: Live<Inputs, Outputs, Raw>): Claim[]
  /**
   * Whether `remove` leaves its objects in place by its own settings, or else which of its `parts`, by their import IDs.
   * `successor` is what replaces it under another ID.
   */
  spares?(inputs: Inputs, successor?: Inputs): boolean | string[]
  /** Whether the successor has the same claim and yet is elsewhere, so that the object is not the wanted one. */
  hasMoved?(removal: Removal<Inputs, Outputs, Raw>): boolean
  /** Whether it is the normal end of this object for the server to forget it. */
  isTransient?(instance: Instance<Inputs, Outputs>, context: ReadContext): Promise<boolean>
  /** For a transient object that is forgotten, whether new inputs ask only for the work that it has done. */
  asksTheSame?(before: Inputs, now: Inputs, context: ReadContext): Promise<boolean>
  /** For an object that is gone, what it has left behind for `remove` to clear away, if anything. */
  readRemains?(
    instance: Instance<Inputs, Outputs>,
    context: ReadContext,
  ): Promise<NoInfer<Live<Inputs, Outputs, Raw>> | undefined>
  /**
   * Looks at what `write` has left `pending`, and gives the outputs, or throws `NotReady` to be called again later. That
   * may be by another worker, so whatever it has to remember goes into `pending`.
   */
  awaitReady?(
    instance: Instance<Inputs, Outputs>,
    pending: Properties,
    context: WriteContext,
  ): Promise<Partial<Outputs> | undefined>
  /** Takes further what `awaitReady` has found to await promotion. */
  promote?(instance: Instance<Inputs, Outputs>, pending: Properties, context: WriteContext): Promise<void>
  /** Nobody will wait for it any more. With `stops`, it is to be stopped. Says what becomes of it, if that is known. */
  abandon?(
    instance: Instance<Inputs, Outputs>,
    pending: Properties,
    ending: { stops: boolean; hasFailed: boolean },
    context: WriteContext,
  ): Promise<string | undefined>
  /** `remove` may wait long for others to finish with it, and finds out whether they have before it writes. */
  removalWaits?: boolean
  /** What the server foresees will keep a write of these inputs from becoming ready. */
  foresee?(
    inputs: Inputs,
    live: Live<Inputs, Outputs, Raw> | undefined,
    context: ReadContext & Comparison,
  ): Promise<string | undefined>
}

interface Policy<Inputs, Outputs, Raw> {
  /** It edits what exists by nature, and so takes the permission to import. */
  editsExisting?: boolean
  /** What a plan says of each create. */
  createWarning?: string
  /** What it says of each delete and replacement that does not keep the object. */
  deleteWarning?: string
  /** Refuses a write that is not allowed, or says what it means beyond its inputs. Any of those may be unknown. */
  review?(inputs: Properties, live: Live<Inputs, Outputs, Raw> | undefined, context: ReadContext): Promise<Difference[]>
  /** What policy sees of it besides its inputs. */
  facts?(inputs: Inputs, context: ReadContext): Promise<Properties>
}

type Optional<Whole, Key extends keyof Whole> = Omit<Whole, Key> & Partial<Pick<Whole, Key>>

/** Without `objects`, it is one object that its ID tells from any other. */
type Reading<Inputs, Outputs, Raw> = Optional<Live<Inputs, Outputs, Raw>, 'outputs' | 'objects'>

/** `id` is given where the server picked it, and `pending` if there is something to wait for. With `failure`, it has made the object only in part. */
export type Written<Outputs = Properties> = {
  failure?: StackhandError
  id?: string
  outputs?: Partial<Outputs>
  pending?: Properties
}

interface Definition<Inputs, Outputs, Raw> extends Optional<Described<Inputs, Outputs>, 'outputs'> {
  identity: Named<NoInfer<Inputs>, NoInfer<Outputs>> | Assigned<NoInfer<Inputs>, NoInfer<Outputs>>
  claims(instance: Instance<Inputs, Outputs>): Claim[]
  /** Gives nothing only when the server says that the object is gone; any other failure throws. */
  read(instance: Instance<Inputs, Outputs>, context: ReadContext): Promise<Reading<Inputs, Outputs, Raw> | undefined>
  /** Creates or updates. */
  write(write: Write<Inputs, Outputs, Raw>, context: WriteContext): Promise<Written<Outputs> | undefined>
  remove(removal: Removal<Inputs, Outputs, Raw>, context: WriteContext): Promise<void>
  fields?: Fields<Inputs>
  diff?: Diff<Inputs, Outputs, Raw>
  lifecycle?: Lifecycle<Inputs, Outputs, Raw>
  policy?: Policy<Inputs, Outputs, Raw>
}

export interface Resource
  extends Optional<Required<Definition<Properties, Properties, unknown>>, 'aliases' | 'isStandIn'> {
  read(instance: Instance, context: ReadContext): Promise<Live | undefined>
}

export interface DataSource<Inputs = Properties, Outputs = Properties> extends Described<Inputs, Outputs> {
  read(inputs: Inputs, context: ReadContext): Promise<Outputs>
}

/** Checks a definition against its own schemas, then forgets their types so that all kinds fit in one list. */
export function defineResource<Inputs, Outputs, Raw>(definition: Definition<Inputs, Outputs, Raw>): Resource {
  async function read(instance: Instance<Inputs, Outputs>, context: ReadContext) {
    const live = await definition.read(instance, context)
    const found = (claim: Claim): Found => ({ claim, mark: instance.id, importIds: [instance.id] })
    return live && { outputs: {}, ...live, objects: live.objects ?? definition.claims(instance).map(found) }
  }
  return {
    outputs: z.object({}),
    fields: {},
    diff: {},
    lifecycle: {},
    policy: {},
    ...definition,
    read,
  } as unknown as Resource
}

/** The identity of an object whose ID is its input `name`. */
export const byName = {
  kind: 'named',
  autoname: 'name',
  locate: async ({ name = '' }: { name?: string }) => ({ id: name }),
} as const

export function deleteById(path: string) {
  return ({ instance }: { instance: { id: string } }, { api }: WriteContext) =>
    api.delete<void>(path + route`/${instance.id}`)
}

/** Whatever a create has made under a name that is allowed only once is the object of that name. */
export async function candidatesOf(
  { identity }: Resource,
  inputs: Properties,
  context: ReadContext,
): Promise<string[] | undefined> {
  if (identity.kind === 'named') return undefined
  if (identity.listCandidates || !identity.findByName) return identity.listCandidates?.(inputs, context)
  return [(await identity.findByName(inputs, context))?.id ?? []].flat()
}

export function importIdOf({ identity }: Resource, instance: Instance): string | undefined {
  return identity.importId ? identity.importId(instance) : instance.id
}

export function defineDataSource<Inputs, Outputs>(source: DataSource<Inputs, Outputs>): DataSource {
  return source as unknown as DataSource
}

/** What there is to delete of a resource. */
export async function readToRemove(
  resource: Resource,
  instance: Instance,
  context: ReadContext,
): Promise<Live | undefined> {
  return (await resource.read(instance, context)) ?? resource.lifecycle.readRemains?.(instance, context)
}

/** Outputs without those that only their resource reads. */
export function readableIn({ outputs }: Resource, values: Properties): Properties {
  return filterValues(values, (_, field) => !childShape(shapeOf(outputs), field)?.internal)
}

/** A link for each name in an input that holds one or several. */
export function linksTo(types: string[], names: unknown, cascades = false): Link[] {
  return [names].flat().map((name) => ({ types, name, cascades }))
}

/** With a Terraform provider's name, this makes its package, which is also the place of its settings in a target. */
export const PLUGIN_PACKAGE = 'providers.'

export function packageOf({ type }: { type: string }): string {
  return isPluginType(type) ? PLUGIN_PACKAGE + pluginNameOf(type) : type.slice(0, type.indexOf(':'))
}
