import type { VNode } from 'preact'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { countStacks, describeRollout } from '../../../../../core/render/rollout-brief.ts'
import { printable } from '../../../../../core/render/text.ts'
import { PLAIN_WORDS } from '../../lib/api.ts'
import { capital } from '../../lib/words.ts'
import { StatusBadge } from '../../parts/badge.tsx'
import { Card, Facts, Page } from '../../parts/page.tsx'
import { Loaded, Notice, Warnings } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { describeNeed } from '../request/policy.tsx'
import { Verdicts } from '../request/summary.tsx'
import { RolloutDecision } from './decision.tsx'
import { Groups } from './groups.tsx'
import { useRollout } from './use-rollout.ts'
import { Waves } from './waves.tsx'
import { rolloutTitle } from './words.ts'

export function RolloutPage({ name: id }: { name: string }): VNode {
  const rollout = useRollout(id)
  const { data } = rollout
  const badge = data && (
    <span role="status">
      <StatusBadge status={data.status} />
    </span>
  )
  const lead = data && (
    <>
      Over {countStacks(data.stacks)}, asked by {data.requester} <Time at={data.createdAt} />
      {data.reason && `: “${printable(data.reason)}”`}
    </>
  )
  return (
    <Page title={data ? rolloutTitle(data) : 'Rollout'} under={['Rollouts', '/rollouts']} badge={badge} lead={lead}>
      <Loaded of={rollout}>
        {(found) => (
          <>
            <Verdicts record={found} />
            <RolloutRemarks rollout={found} />
            <div class="columns">
              <div class="flow">
                <Groups rollout={found} />
                <Waves rollout={found} />
              </div>
              <Details rollout={found} />
            </div>
            <RolloutDecision rollout={found} reload={rollout.reload} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

export function RolloutRemarks({ rollout: { error, notes } }: { rollout: RolloutRecord }): VNode {
  return (
    <>
      {error && (
        <Notice tone="bad" title="It did not go through">
          {printable(capital(PLAIN_WORDS[error.code] ?? error.message))} <code>({error.code})</code>
        </Notice>
      )}
      <Warnings texts={notes} />
    </>
  )
}

function Details({ rollout }: { rollout: RolloutRecord }): VNode {
  const { id, onFailure, approval, channel, deadline } = rollout
  return (
    <Card title="Details">
      <Facts
        of={{
          Stacks: describeRollout(rollout)[1],
          'On failure': onFailure === 'stop' ? 'Stop' : 'Roll back',
          Needs: approval?.needs.map((need) => <p key={describeNeed(need)}>{printable(describeNeed(need))}</p>),
          Through: channel,
          'Times out': deadline && <Time at={deadline} />,
          ID: <code>{id}</code>,
        }}
      />
    </Card>
  )
}
