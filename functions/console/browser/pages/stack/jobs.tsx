import type { VNode } from 'preact'
import type { OverrideView } from '../../../../../core/model/operation.ts'
import type { StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { useCan } from '../../lib/me.ts'
import { Button } from '../../parts/button.tsx'
import { RequestLink } from '../../parts/links.tsx'
import { Card } from '../../parts/page.tsx'
import { Time } from '../../parts/time.tsx'
import { useAsk } from '../change/change-dialog.tsx'
import { clearOverride, dispatch, restart, scale } from './operations.ts'

const OPERATIONS = { Restart: restart, Scale: scale, Dispatch: dispatch }

/** The stack's jobs, with their operations and the counts that `scale` has put in the place of the document's. */
export function Jobs({ stack, jobs }: { stack: StackView; jobs: string[] }): VNode | null {
  const [mayOperate, ask] = [useCan(stack)('operate'), useAsk()]
  const shown = jobs.filter((job) => mayOperate || stack.overrides.some(({ resource }) => resource === job))
  if (shown.length === 0) return null
  const scaled = (override: OverrideView): VNode => {
    const { resource, group, count, until, by, request } = override
    return (
      <p key={request} class="muted">
        <RequestLink id={request}>{printable(`Group ${group} is scaled to ${count}`)}</RequestLink> by {printable(by)},
        until {until ? <Time at={until} form="exact" /> : 'that is cleared'}.
        {mayOperate && (
          <Button
            kind="quiet"
            label={`Clear the count of ${resource}, group ${group}`}
            onClick={() => ask(clearOverride(stack.name, override))}
          >
            Clear
          </Button>
        )}
      </p>
    )
  }
  return (
    <Card title="Jobs">
      {shown.map((job) => (
        <div class="body job" key={job}>
          <div class="row">
            <strong>{printable(job)}</strong>
            {mayOperate &&
              Object.entries(OPERATIONS).map(([verb, question]) => (
                <Button key={verb} kind="quiet" label={`${verb} ${job}`} onClick={() => ask(question(stack.name, job))}>
                  {verb}
                </Button>
              ))}
          </div>
          {stack.overrides.filter(({ resource }) => resource === job).map(scaled)}
        </div>
      ))}
    </Card>
  )
}
