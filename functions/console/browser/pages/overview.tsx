import type { ComponentChildren, VNode } from 'preact'
import type { Freeze, Page as Items, StackView } from '../../../../core/model/record.ts'
import type { RolloutRecord } from '../../../../core/model/rollout.ts'
import { printable } from '../../../../core/render/text.ts'
import type { Overview } from '../../../../services/stacks/overview.ts'
import { useCan } from '../lib/me.ts'
import { useResource } from '../lib/use-resource.ts'
import { count } from '../lib/words.ts'
import { Badge, DriftBadge } from '../parts/badge.tsx'
import { StackLink } from '../parts/links.tsx'
import { Card, Page } from '../parts/page.tsx'
import { Item, RequestItems } from '../parts/request-rows.tsx'
import { Loaded, Notice } from '../parts/states.tsx'
import { Time } from '../parts/time.tsx'
import { OpenRollouts } from './rollout/rollouts.tsx'
import { NewStack } from './stacks.tsx'

/** Each list's title, where the whole of it is, and what to say if it is empty. */
const PARTS = {
  toApprove: ['Waiting for you', '/requests?status=awaiting_approval', 'No request needs your approval.'],
  underWay: ['Under way', '/requests', 'Nothing is running or queued.'],
  failed: ['Failed in the last day', '/requests?status=failed', 'No failure is left to fix.'],
  rejected: ['Rejected in the last day', '/requests?status=rejected', 'Nothing of yours was rejected.'],
  drifted: ['Drifted', '/stacks?drift=drifted', 'No stack is known to have drifted.'],
  expiring: ['Expiring within a day', '/stacks?expires=1d', 'Nothing expires soon.'],
} as const

export function OverviewPage(): VNode {
  const overview = useResource<Overview>('/v1/overview?brief=true', { live: true })
  return (
    <Page title="Overview" actions={<NewStack />}>
      <Loaded of={overview}>{(data) => <Parts {...data} />}</Loaded>
    </Page>
  )
}

function Parts(overview: Overview): VNode {
  function part(name: keyof typeof PARTS, list: VNode): VNode {
    const [[title, all, none], { items, more }] = [PARTS[name], overview[name]]
    const aside = more ? <a href={all}>See all</a> : items.length > 0 && <span class="count">{items.length}</span>
    return (
      <Card title={title} aside={aside}>
        {items.length > 0 ? list : <p class="body muted">{none}</p>}
      </Card>
    )
  }
  const { toApprove, underWay, failed, rejected, drifted, expiring, freezes, targets } = overview
  const rollouts = useResource<Items<RolloutRecord>>('/v1/rollouts?limit=20', { live: true }).data?.items ?? []
  const expiry = ({ expiresAt }: StackView) => expiresAt && <Time at={expiresAt} />
  return (
    <>
      {freezes.map((freeze) => (
        <Frozen key={freeze.id} freeze={freeze} />
      ))}
      <div class="columns even">
        <div class="flow">
          <OpenRollouts rollouts={rollouts.filter(({ finishedAt }) => !finishedAt)} />
          {useCan()('approve') && part('toApprove', <RequestItems records={toApprove.items} />)}
          {part('underWay', <RequestItems records={underWay.items} />)}
          {rejected.items.length > 0 && part('rejected', <RequestItems records={rejected.items} />)}
          {part('failed', <RequestItems records={failed.items} />)}
        </div>
        <div class="flow">
          {part('drifted', <StackItems stacks={drifted.items} badge={({ drift }) => <DriftBadge drift={drift} />} />)}
          {part('expiring', <StackItems stacks={expiring.items} badge={expiry} />)}
          <Workers targets={targets} />
        </div>
      </div>
    </>
  )
}

function StackItems({ stacks, badge }: { stacks: StackView[]; badge(stack: StackView): ComponentChildren }): VNode {
  return (
    <ul class="items">
      {stacks.map((stack) => (
        <Item key={stack.id} link={<StackLink name={stack.name} />} badge={badge(stack)}>
          {stack.owner} · {count(stack.resourceCount ?? 0, 'resource')} on {stack.target}
        </Item>
      ))}
    </ul>
  )
}

function Workers({ targets }: Pick<Overview, 'targets'>): VNode {
  return (
    <Card title="Workers">
      <ul class="items">
        {targets.map(({ name, workers, wakes }) => (
          <li key={name}>
            {name}
            <Badge tone={workers > 0 ? 'good' : wakes ? 'idle' : 'bad'}>
              {workers > 0 ? `${workers} alive` : wakes ? 'Asleep until needed' : 'No worker'}
            </Badge>
          </li>
        ))}
      </ul>
    </Card>
  )
}

function Frozen({ freeze: { id, targets, stacks, reason, until } }: { freeze: Freeze }): VNode {
  const isWhole = stacks.includes('*')
  // Outside the config, a stack's freeze has a target only because the stack does.
  const namesTarget = !targets.includes('*') && (isWhole || id.startsWith('config-'))
  const scope = `${isWhole ? 'all stacks' : stacks.join(', ')}${namesTarget ? ` on ${targets.join(', ')}` : ''}`
  return (
    <Notice tone="warn" title={`Changes to ${scope} are frozen`}>
      {printable(reason)}
      {until && (
        <>
          {' '}
          · ends <Time at={until} />
        </>
      )}
    </Notice>
  )
}
