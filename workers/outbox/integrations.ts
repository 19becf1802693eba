import { gitHubHandler } from '../../integrations/github/worker/handler.ts'
import { slackHandler } from '../../integrations/slack/worker/sync.ts'
import { type OutboxContext, SyncRunner } from './sync-runner.ts'

/** The worker entry of each integration, under the name that starts the IDs of its sync tasks. */
export function syncRunners(context: OutboxContext): Pick<SyncRunner, 'owns' | 'run'>[] {
  return [
    new SyncRunner('slack', slackHandler, context),
    new SyncRunner('github', gitHubHandler(context.config), context),
  ]
}
