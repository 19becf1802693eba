import { z } from 'zod'
import { verifySource } from '../common/verify.ts'
import { type HostEvent, IRRELEVANT, type WebhookFormat } from '../git/notice.ts'

const sha = z.string().regex(/^[0-9a-f]{40,64}$/)
const text = z.string().nullish()

const payloadSchema = z
  .object({
    user: z.object({ id: z.int(), username: z.string() }),
    user_id: z.int(),
    user_username: z.string(),
    ref: z.string(),
    before: sha,
    after: sha,
    merge_request: z.object({ iid: z.int() }).nullable(),
    object_attributes: z.object({
      id: z.int().optional(),
      iid: z.int().optional(),
      action: text,
      oldrev: text,
      note: text,
      created_at: text,
      updated_at: text,
      last_commit: z.object({ id: sha }).nullish(),
    }),
  })
  .partial()
  .extend({ object_kind: z.string(), project: z.object({ id: z.int(), path_with_namespace: z.string() }) })

type Payload = z.output<typeof payloadSchema>

export const gitLabWebhooks: WebhookFormat = {
  verify: (raw, { webhookSecret: secret, previousWebhookSecret: previousSecret }) =>
    verifySource(raw, { scheme: 'gitlab', secret, previousSecret }),
  read(body) {
    const { data } = payloadSchema.safeParse(body)
    const { id, username: login } = data?.user ?? { id: data?.user_id, username: data?.user_username }
    if (!data || id === undefined || login === undefined) return undefined
    const [{ project }, sender] = [data, { id, login }]
    return { repository: { id: project.id, name: project.path_with_namespace }, sender, event: eventOf(data, sender) }
  },
}

function eventOf(payload: Payload, by: { id: number; login: string }): HostEvent {
  const { object_kind: kind, ref, before, after, merge_request: request, object_attributes: attributes = {} } = payload
  if (kind === 'push' && ref && before && after) return { kind: 'push', ref, before, after }
  if (kind === 'merge_request' && attributes.iid !== undefined) return changeOf(attributes.iid, attributes)
  if (kind !== 'note') return { kind: 'other', reason: IRRELEVANT.event }
  const { id, note, created_at: at } = attributes
  const action = attributes.action ?? 'create'
  const about = { number: request?.iid, action: `comment ${action}` }
  if (!request || action !== 'create' || !id || !note || !at)
    return { kind: 'other', ...about, reason: IRRELEVANT.comment }
  return { kind: 'comment', ...about, number: request.iid, id, body: note, at, by }
}

function changeOf(number: number, attributes: NonNullable<Payload['object_attributes']>): HostEvent {
  const about = { number, action: attributes.action ?? 'update' }
  const isPush = Boolean(attributes.oldrev)
  if (['approval', 'approved'].includes(about.action)) return { kind: 'other', ...about, reason: IRRELEVANT.review }
  // Any other update may be a request for changes, an approval that is taken back, or a new target branch.
  if (!isPush && !['open', 'reopen', 'close', 'merge'].includes(about.action)) return { kind: 'review', ...about }
  const head = isPush || about.action === 'open' ? attributes.last_commit?.id : undefined
  return { kind: 'change', ...about, at: attributes.updated_at ?? undefined, head, isPush }
}
