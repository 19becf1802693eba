import { Access } from '../../core/access/access.ts'
import type { GitHook, Repository } from '../../core/config/git-hooks.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import type { Caller } from '../../services/access/caller.ts'
import type { SyncContext } from '../common/sync-context.ts'
import type { Files } from './files.ts'
import type { GitHost } from './host.ts'

/** One repository, during a run of one of its sync tasks. */
export interface RepoContext
  extends Pick<SyncContext<unknown>, 'config' | 'registry' | 'store' | 'lease' | 'failures'> {
  /** The name of its hook, which is also the channel of its requests, and starts its principal and sync task IDs. */
  hook: string
  settings: GitHook
  /** As the config spells it. */
  name: string
  repository: Repository
  host: GitHost
  files: Files
}

/** No token or person can have this name. */
export const principalName = ({ hook, name }: RepoContext): string => `${hook}:${name}`

/** The repository as the sender of requests. */
export function callerOf(repo: RepoContext, powers: Omit<Principal, 'name'> = { roles: [] }): Caller {
  const access = new Access({ name: principalName(repo), ...powers }, repo.config)
  return { ...repo, access, channel: repo.hook }
}

export async function recordOf({ store }: RepoContext, run?: { request?: string }): Promise<RequestRecord | undefined> {
  return run?.request ? (await store.requests.unlessPruned(run.request))?.record : undefined
}

const MOST_WAITS = 2

/** A delivery can come before the API shows what it tells of. It may also be just late, so the wait has an end. */
export function waitForApi({ config, failures, host }: RepoContext, what: string): void {
  if (failures >= Math.min(MOST_WAITS, config.callbacks.retry.length)) return
  throw new ServiceError(`${host.title}'s API does not show ${what} yet`)
}
