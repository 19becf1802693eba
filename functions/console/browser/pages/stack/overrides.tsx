import type { VNode } from 'preact'
import type { StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { route } from '../../lib/api.ts'
import { Card } from '../../parts/page.tsx'
import { Time } from '../../parts/time.tsx'

/** The counts that `scale` has put in the place of the document's. */
export function Overrides({ stack: { overrides } }: { stack: StackView }): VNode | null {
  if (overrides.length === 0) return null
  return (
    <Card title="Scaled">
      {overrides.map(({ resource, group, count, until, by, request }) => (
        <div class="body" key={request}>
          <a href={route`/requests/${request}`}>
            {printable(`${resource}, group ${group}`)}: {count}
          </a>
          <p class="muted">
            Set by {printable(by)}, until {until ? <Time at={until} form="exact" /> : 'it is cleared'}.
          </p>
        </div>
      ))}
    </Card>
  )
}
