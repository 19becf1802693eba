import { gitHooksOf, type Hooks, sourcesOf } from '../../core/config/hooks.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { own } from '../../core/util/json.ts'
import type { Delivery } from '../../integrations/common/delivery.ts'
import { receiveFromGitHost } from '../../integrations/git/webhook.ts'
import { giteaWebhooks } from '../../integrations/gitea/webhook.ts'
import { gitHubWebhooks } from '../../integrations/github/webhook.ts'
import { gitLabWebhooks } from '../../integrations/gitlab/webhook.ts'
import { receiveFromSlack } from '../../integrations/slack/webhook/receive.ts'
import { receiveFromSource } from '../../integrations/webhook/source.ts'
import { readBytes } from '../http/body.ts'
import type { HttpContext } from '../http/context.ts'

const GIT_FORMATS = { github: gitHubWebhooks, gitea: giteaWebhooks, forgejo: giteaWebhooks, gitlab: gitLabWebhooks }

/** `POST /hooks/:source`. Nothing is parsed before its sender is verified. */
export async function receiveHook(http: HttpContext): Promise<Response> {
  const { config, log } = http.env
  const name = http.req.param('source') ?? ''
  const handle = handlerOf(config.hooks, name)
  if (!handle) throw new StackhandError('not_found', "there is no such hook under hooks in stackhand's config")
  const store = http.env.store()
  const note: Delivery['note'] = (receipt) => store.receipts.add({ source: name, ...receipt })
  try {
    const bytes = await readBytes(http.req.raw, config.limits)
    const [{ headers }, { origin }] = [http.req.raw, new URL(http.req.url)]
    const registry = await http.env.registry(http.env.store)
    return await handle({ name, config, registry, store, log, note, bytes, headers, origin })
  } catch (error) {
    if (error instanceof StackhandError && error.code !== 'unavailable') {
      const isUnverified = error.code === 'unauthorized' || error.code === 'too_large'
      await note({ outcome: isUnverified ? 'unverified' : 'refused', reason: error.message })
    }
    throw error
  }
}

/** The webhook entry of each integration. */
function handlerOf(hooks: Hooks, name: string): ((delivery: Delivery) => Promise<Response>) | undefined {
  const { slack } = hooks
  if (name === 'slack' && slack) return (delivery) => receiveFromSlack(delivery, slack)
  const git = own(gitHooksOf(hooks), name)
  if (git) return (delivery) => receiveFromGitHost(delivery, git, GIT_FORMATS[git.host])
  const source = own(sourcesOf(hooks), name)
  return source && ((delivery) => receiveFromSource(delivery, source))
}
