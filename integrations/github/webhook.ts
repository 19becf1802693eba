import { verifyWithFallback } from '@octokit/webhooks-methods'
import { z } from 'zod'
import { headerOf, mismatch } from '../common/verify.ts'
import { type HostEvent, IRRELEVANT, type WebhookFormat } from '../git/notice.ts'
import { CHECK_NAME } from '../git/publish.ts'

const PULL_ACTIONS = ['opened', 'synchronize', 'reopened', 'closed', 'edited']

const account = z.object({ id: z.int(), login: z.string() })
const sha = z.string().regex(/^[0-9a-f]{40,64}$/)
const check = z.object({
  head_sha: sha,
  name: z.string().optional(),
  external_id: z.string().nullish(),
  pull_requests: z.array(z.object({ number: z.int(), base: z.object({ ref: z.string() }).optional() })).default([]),
})

const payloadSchema = z
  .object({
    action: z.string(),
    ref: z.string(),
    before: sha,
    after: sha,
    deleted: z.boolean(),
    forced: z.boolean(),
    number: z.int(),
    pull_request: z.object({ number: z.int(), updated_at: z.string(), head: z.object({ sha: z.string() }) }).partial(),
    review: z.object({ state: z.string() }),
    issue: z.object({ number: z.int(), pull_request: z.object({}).nullish() }),
    comment: z.object({ id: z.int(), body: z.string(), created_at: z.string(), user: account }),
    merge_group: z.object({ head_sha: sha, base_sha: sha, base_ref: z.string() }),
    check_run: check,
    check_suite: check,
  })
  .partial()
  .extend({ repository: z.object({ id: z.int(), full_name: z.string() }), sender: account })

export const gitHubWebhooks: WebhookFormat = {
  async verify(raw, { webhookSecret, previousWebhookSecret }) {
    const sent = headerOf(raw, 'X-Hub-Signature-256')
    // The library takes text, which is as good as the bytes only if it encodes to them again.
    const text = raw.bytes.toString()
    const isWhole = text !== '' && Buffer.from(text).equals(raw.bytes)
    const others = previousWebhookSecret === undefined ? undefined : [previousWebhookSecret]
    if (!isWhole || !(await verifyWithFallback(webhookSecret, text, sent, others))) throw mismatch('signature')
  },
  read(body) {
    const { data } = payloadSchema.safeParse(body)
    if (!data) return undefined
    const { repository, sender } = data
    return { repository: { id: repository.id, name: repository.full_name }, sender, event: eventOf(data) }
  },
}

function eventOf(payload: z.output<typeof payloadSchema>): HostEvent {
  const { action = '', ref, before, after, number, pull_request: pull, review, issue, comment } = payload
  if (ref && before && after) {
    return { kind: 'push', ref, before, after, isForced: payload.forced, isDeleted: payload.deleted }
  }
  if (review && pull?.number !== undefined) {
    const about = { number: pull.number, action: `review ${action}` }
    const takesBack = action === 'dismissed' || review.state === 'changes_requested'
    return takesBack ? { kind: 'review', ...about } : { kind: 'other', ...about, reason: IRRELEVANT.review }
  }
  if (pull && number !== undefined) {
    if (!PULL_ACTIONS.includes(action)) return { kind: 'other', number, action, reason: IRRELEVANT.change }
    const isPush = action === 'synchronize'
    const head = isPush || action === 'opened' ? pull.head?.sha : undefined
    return { kind: 'change', number, action, at: pull.updated_at, head, isPush }
  }
  if (issue && comment) {
    const about = { number: issue.number, action: `comment ${action}` }
    if (!issue.pull_request || action !== 'created') return { kind: 'other', ...about, reason: IRRELEVANT.comment }
    return { kind: 'comment', ...about, id: comment.id, body: comment.body, at: comment.created_at, by: comment.user }
  }
  const { merge_group: group, check_run: run, check_suite: suite } = payload
  if (group && action === 'checks_requested') {
    return { kind: 'candidate', ref: group.base_ref, sha: group.head_sha, base: group.base_sha }
  }
  const ours = run ? run.name === CHECK_NAME && run : suite
  if (ours && action === 'rerequested') return { kind: 'rerun', sha: ours.head_sha, pulls: pullsOf(ours) }
  return { kind: 'other', reason: IRRELEVANT.event }
}

/** GitHub lists no pull request from a fork, so our check runs carry the number themselves. */
function pullsOf({
  external_id: own,
  pull_requests: listed,
}: z.output<typeof check>): { number: number; branch?: string }[] {
  if (own && /^\d{1,9}$/.test(own)) return [{ number: Number(own) }]
  return listed.map(({ number, base }) => ({ number, branch: base?.ref }))
}
