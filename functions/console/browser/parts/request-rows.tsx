import type { ComponentChildren, VNode } from 'preact'
import type { Purpose } from '../../../../core/model/purpose.ts'
import type { RequestRecord } from '../../../../core/model/record.ts'
import { printable } from '../../../../core/render/text.ts'
import { capital, gistOf } from '../lib/words.ts'
import { StatusBadge } from './badge.tsx'
import { RequestLink } from './links.tsx'
import { Time } from './time.tsx'

const VERBS: Record<Purpose, string> = {
  upgrade: 'Upgrade',
  repair: 'Repair',
  ttl: 'Set the expiry of',
  snooze: 'Snooze',
  watch: 'Set the drift checks of',
  expiry: 'Destroy the expired',
  auto_rollback: 'Automatic rollback of',
}

export function titleOf({ action, purpose, stack }: RequestRecord): string {
  return `${purpose ? VERBS[purpose] : capital(action)} ${stack}`
}

/** A line of a short list, which is a link as a whole. */
export function Item({ link, badge, children }: Record<'link' | 'badge' | 'children', ComponentChildren>): VNode {
  return (
    <li>
      <div>
        {link}
        <p class="muted clipped">{children}</p>
      </div>
      {badge}
    </li>
  )
}

export function RequestItems({ records }: { records: RequestRecord[] }): VNode {
  return (
    <ul class="items">
      {records.map((record) => (
        <Item
          key={record.id}
          link={<RequestLink id={record.id}>{titleOf(record)}</RequestLink>}
          badge={<StatusBadge status={record.status} />}
        >
          {record.requester}, <Time at={record.createdAt} />
          {gistOf(record) && ` · ${printable(gistOf(record))}`}
        </Item>
      ))}
    </ul>
  )
}
