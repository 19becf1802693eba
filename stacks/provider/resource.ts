import { z } from 'zod'
import { childShape, shapeOf } from '../../core/input/shape.ts'
import { isPluginType, pluginNameOf } from '../../core/model/pulumi.ts'
import type { Difference } from '../../core/model/record.ts'
import { filterValues, type Properties } from '../../core/util/json.ts'
import { route } from './api.ts'
import type { Claim } from './claim.ts'
import type { Mismatch } from './compare.ts'
import type { Comparison, ReadContext, WriteContext } from './context.ts'
import type { Assigned, Named } from './identity.ts'
import type { Found, Instance, Live, Removal, Write, Written } from './instance.ts'
import type { Lifecycle, Link } from './lifecycle.ts'

export type { Comparison, Found, Instance, Link, Live, ReadContext, Removal, Write, WriteContext, Written }

/** A difference that a resource's own `diff.compare` has found. It `replaces` if the server cannot change that in place. */
export type OwnDifference = Difference & { replaces?: boolean }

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
