import { type GitHook, repositoryNamed } from '../../core/config/git-hooks.ts'
import type { Config } from '../../core/config/schema.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import type { Handler } from '../common/sync-context.ts'
import { followBranch } from './branch.ts'
import { checkCandidate } from './candidate.ts'
import { Files } from './files.ts'
import type { Connect } from './host.ts'
import { poll } from './poll.ts'
import { followPull } from './pull.ts'
import type { RepoContext } from './repo-context.ts'
import { reportCommit } from './report.ts'
import type { BranchEvent, GitTaskState, PullEvent } from './sync-tasks.ts'

type Connection = Pick<RepoContext, 'name' | 'repository' | 'host' | 'files'>

/** Makes a git hook's worker entry. Each repository is connected once, and keeps its token and cached files. */
export function gitHandler(
  hook: string,
  settings: GitHook,
  connect: Connect,
): Handler<GitTaskState, BranchEvent | PullEvent> {
  const connected = new Map<string, Connection>()

  function open(wanted: string, config: Config): Connection {
    const [name, repository] = repositoryNamed(settings, wanted) ?? []
    if (!name || !repository)
      throw new ServiceError(`this worker's config has no ${wanted} under hooks.${hook}.repositories`)
    const host = connect({ hook, settings, name, config, timeoutMs: milliseconds(config.callbacks.timeout) })
    const connection = { name, repository, host, files: new Files(host, config.limits.bodyBytes) }
    connected.set(wanted, connection)
    return connection
  }

  return async (task) => {
    const { config, state, inbox, save } = task
    const repo = { ...task, hook, settings, ...(connected.get(state.repository) ?? open(state.repository, config)) }
    if (state.kind === 'commit') return reportCommit(repo, state, save)
    if (state.kind === 'candidate') return checkCandidate(repo, state, save)
    if (state.kind === 'poll') await poll(repo, state, save)
    else if (state.kind === 'branch') await followBranch(repo, { ...task, state, inbox: inbox as BranchEvent[] })
    else await followPull(repo, { ...task, state, inbox: inbox as PullEvent[] })
    return undefined
  }
}
