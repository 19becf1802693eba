import { isPlainObject } from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import { verifySource } from '../common/verify.ts'
import type { WebhookFormat } from '../git/notice.ts'
import { gitHubWebhooks } from '../github/webhook.ts'

const SIGNATURE = { header: 'X-Gitea-Signature', algorithm: 'sha256', encoding: 'hex', prefix: '' } as const

/** Gitea and Forgejo word their webhooks as GitHub does, apart from a push to a pull request and a review. */
export const giteaWebhooks: WebhookFormat = {
  verify: (raw, { webhookSecret: secret, previousWebhookSecret: previousSecret }) =>
    verifySource(raw, { scheme: 'hmac', hmac: SIGNATURE, secret, previousSecret }),
  read(body) {
    if (!isPlainObject(body)) return undefined
    const action = body.action === 'synchronized' ? 'synchronize' : body.action
    const state = child(body.review, 'type') === 'pull_request_review_rejected' ? 'changes_requested' : 'other'
    return gitHubWebhooks.read({ ...body, action, review: body.review ? { state } : undefined })
  },
}
