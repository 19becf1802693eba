import type { RolloutRecord } from '../../core/model/rollout.ts'
import { rolloutLines } from '../../core/render/rollout.ts'
import { describeRollout } from '../../core/render/rollout-brief.ts'
import { SIGNS } from '../../core/render/summary.ts'
import { shorten } from '../../core/util/shorten.ts'
import { buttons, code, context, header, type Message, section } from './blocks.ts'
import { decisionsOn, LONGEST_REASON } from './messages.ts'

/** A rollout as it is now. Canaries are promoted in the message of their own request. */
export function aboutRollout(record: RolloutRecord): Message {
  const { id, status, requester, channel, reason, decision } = record
  const [title, summary] = describeRollout(record)
  const facts = [
    `asked by ${requester} (${channel})`,
    decision && (status === 'rejected' || status === 'cancelled') && `${status} by ${decision.by}`,
    id,
  ]
  return {
    text: `${title}, ${summary}`,
    blocks: [
      header(`${SIGNS[status]} ${title}`),
      section(summary),
      ...(reason ? [section(`Reason: ${shorten(reason, LONGEST_REASON)}`)] : []),
      ...code(rolloutLines(record), { command: `stackhand status ${id}` }),
      ...buttons(...decisionsOn({ ...record, status: status === 'awaiting_promotion' ? 'running' : status })),
      context(facts.filter(Boolean).join(' · ')),
    ],
  }
}
