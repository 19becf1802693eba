import { gitHooksOf } from '../../core/config/hooks.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import type { Handler } from '../../integrations/common/sync-context.ts'
import { gitHandler } from '../../integrations/git/handler.ts'
import { connectGitea } from '../../integrations/gitea/worker/host.ts'
import { connectGitHub } from '../../integrations/github/worker/host.ts'
import { connectGitLab } from '../../integrations/gitlab/worker/host.ts'
import { slackHandler } from '../../integrations/slack/worker/sync.ts'
import { integrationOf } from '../../store/outbox/sync-tasks.ts'
import { ROLLOUT_TASKS } from '../../store/rollouts/rollouts.ts'
import { rolloutHandler } from '../rollout/handler.ts'
import { type OutboxContext, SyncRunner } from './sync-runner.ts'

const GIT_HOSTS = { github: connectGitHub, gitea: connectGitea, forgejo: connectGitea, gitlab: connectGitLab }

const refuseUnknown: Handler<object> = async ({ lease }) => {
  throw new ServiceError(`this worker's config has no hooks.${integrationOf(lease.id)}`)
}

/** The worker entry of rollouts and of each integration, under the name that starts the IDs of its sync tasks. */
export function syncRunners(context: OutboxContext): Pick<SyncRunner, 'owns' | 'run'>[] {
  const git = Object.entries(gitHooksOf(context.config.hooks)).map(
    ([hook, settings]) => new SyncRunner(hook, gitHandler(hook, settings, GIT_HOSTS[settings.host]), context),
  )
  const unknown = new SyncRunner('unknown', refuseUnknown, context)
  return [
    new SyncRunner(ROLLOUT_TASKS, rolloutHandler, context),
    new SyncRunner('slack', slackHandler, context),
    ...git,
    // Another worker may have a newer config, so the task is tried again and not dropped.
    { owns: (id) => /_[0-9a-f]{32}$/.test(id), run: (id, due) => unknown.run(id, due) },
  ]
}
