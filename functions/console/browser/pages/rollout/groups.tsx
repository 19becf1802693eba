import type { VNode } from 'preact'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { countStacks, destructiveFirst } from '../../../../../core/render/rollout-brief.ts'
import { describeSetting, summarize } from '../../../../../core/render/text.ts'
import { someNames } from '../../../../../core/util/shorten.ts'
import { Changes, Losses } from '../../parts/changes.tsx'
import { Card, Facts } from '../../parts/page.tsx'
import { Empty } from '../../parts/states.tsx'

/** A rollout's plan: each diff once, with the stacks that share it. What destroys something comes first. */
export function Groups({ rollout: { groups, plan, finishedAt } }: { rollout: RolloutRecord }): VNode {
  if (groups.length === 0) {
    return (
      <Card title="Plan">
        <Empty title={plan ? 'No changes' : finishedAt ? 'It ended without a plan' : 'Planning every stack…'} />
      </Card>
    )
  }
  return (
    <>
      {destructiveFirst(groups).map(({ stacks, changes, settings }) => (
        <Card
          key={stacks[0]}
          title={`Plan for ${countStacks(stacks)}`}
          aside={
            <span class="muted">
              {summarize(changes, false)}
              {stacks.length > 1 && ' in each'}
            </span>
          }
        >
          <p class="body muted">{someNames(stacks)}</p>
          <Losses changes={changes} />
          {changes.length > 0 && <Changes steps={changes} opensAll />}
          {settings.length > 0 && (
            <Facts of={Object.fromEntries(settings.map((one) => [one.path, describeSetting(one)]))} />
          )}
        </Card>
      ))}
    </>
  )
}
