import type { StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Path } from '../../core/util/paths.ts'
import type { ReadContext, WriteContext } from '../provider/resource.ts'

/** An object as its provider knows it. `private` is the provider's own, in base64. */
export interface ObjectState {
  attributes: Properties
  private: string
}

/** What a provider means to make of an object. Some attributes may be unknown. */
export interface PlannedState extends ObjectState {
  /** The places that cannot change without a new object. */
  requiresReplace: Path[]
}

/** The calls to a plugin that change nothing. Workers supply it, configured for a target. Values have every attribute. */
export interface PluginApi {
  validate(type: string, config: Properties): Promise<void>
  /** Brings attributes that were stored under an earlier version of the type's schema up to date. */
  upgrade(type: string, version: number, attributes: Properties): Promise<Properties>
  /** Gives what `read` needs to find an object, or nothing if the provider has looked and found none. */
  import(type: string, id: string): Promise<ObjectState | 'unsupported' | undefined>
  /** Gives nothing if the provider takes the object to be gone. */
  read(type: string, object: ObjectState): Promise<ObjectState | undefined>
  plan(type: string, prior: ObjectState | undefined, proposed: Properties, config: Properties): Promise<PlannedState>
  readData(type: string, config: Properties): Promise<Properties>
  /** Providers take any 404 for "gone", a gateway's too. This throws unless the server answers and accepts the token. */
  confirmAnswering(): Promise<void>
  /** A hash that gives nothing of the text away. */
  digest(text: string): string
}

/** A create has no `prior`, and a delete has no `planned`. */
export interface PluginChange {
  type: string
  prior?: ObjectState
  planned?: ObjectState
  config?: Properties
  timeout: string
}

export interface PluginWriteApi extends PluginApi {
  /** Passes the gate. A create that fails after it has made an object gives both that and the `failure`. */
  send(change: PluginChange): Promise<{ object?: ObjectState; failure?: StackhandError }>
}

/** For a plugin's types, a context's `api` is the plugin. */
export function pluginOf(context: WriteContext): PluginWriteApi
export function pluginOf(context: ReadContext): PluginApi
export function pluginOf({ api }: ReadContext): PluginApi {
  return api as unknown as PluginApi
}
