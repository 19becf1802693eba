import type { ReadApi } from '../../stacks/provider/api.ts'
import type { Dialect } from './dialect.ts'
import type { FeedKind, WatchContext } from './feed.ts'
import type { Endpoint } from './http-client.ts'

export type Finding = string | { warning: string }

/** What a stream of progress works with. `scope` has the steps that the names of its objects begin with. */
export type ProgressContext = Pick<WatchContext, 'client' | 'scope' | 'signal' | 'listening' | 'changed'>

/** The half of a provider that needs Node: how to reach its server, watch it and diagnose it. */
export interface ProviderHost<Settings = unknown> {
  dialect: Dialect
  /** Takes its block of a target. Files that the block names are relative to `folder`. */
  endpoint(settings: Settings, folder: string): Endpoint
  /** By the kind of claim. */
  feeds?: Record<string, FeedKind>
  /** Tells of every event of the objects that a `NotReady` can ask to watch, until its connection ends. */
  followProgress?(context: ProgressContext): Promise<void>
  /** `token` and `address` name the settings to look at when the server refuses, and when it cannot be reached. */
  doctor: { token: string; address: string; check(client: ReadApi, tokenSetting: string): Promise<Finding> }
}
