import type { VNode } from 'preact'
import type { DriftView, Page as Items, RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { route } from '../../lib/api.ts'
import { useResource } from '../../lib/use-resource.ts'
import { DriftBadge } from '../../parts/badge.tsx'
import { StackLink } from '../../parts/links.tsx'
import { Card, Facts, Page } from '../../parts/page.tsx'
import { RequestItems } from '../../parts/request-rows.tsx'
import { Loaded } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { Destroy } from './destroy.tsx'
import { Drift } from './drift.tsx'
import { Expiry } from './expiry.tsx'
import { StackOutputs } from './outputs.tsx'
import { Overrides } from './overrides.tsx'
import { Resources } from './resources.tsx'
import { Revisions } from './revisions.tsx'

export function StackPage({ name }: { name: string }): VNode {
  const stack = useResource<StackView>(route`/v1/stacks/${name}`, { live: true })
  const { data } = stack
  return (
    <Page
      title={name}
      under={['Stacks', '/stacks']}
      badge={data && <DriftBadge drift={data.drift} />}
      actions={data && <Destroy stack={data} />}
    >
      <Loaded of={stack}>{(found) => <Stack key={found.id} stack={found} reload={stack.reload} />}</Loaded>
      {stack.error?.status === 404 && (
        <p class="empty">
          <a href={route`/requests?stack=${name}`}>Its requests say if it was destroyed, or has yet to be made</a>
        </p>
      )}
    </Page>
  )
}

function Stack({ stack, reload }: { stack: StackView; reload(): Promise<void> }): VNode {
  const { name, owner, target, revision, template, reads, createdAt } = stack
  const requests = useResource<Items<RequestRecord>>(route`/v1/requests?stack=${name}&brief=true&limit=6`, {
    live: true,
  })
  const drift = useResource<DriftView>(route`/v1/stacks/${name}/drift`, { reloadsOn: stack.drift.checkedAt })
  const changes = drift.data?.changes ?? []
  const isDrifted = stack.drift.status === 'drifted'
  const driftCard = <Drift key="drift" stack={stack} changes={changes} error={drift.error} reload={reload} />
  const parameters = Object.entries(template?.parameters ?? {}).map(([field, value]) => [
    field,
    <code key={field}>{printable(typeof value === 'string' ? value || '""' : JSON.stringify(value))}</code>,
  ])
  return (
    <div class="columns">
      <div class="flow">
        {isDrifted && driftCard}
        <Resources stack={stack} drifted={changes} requests={requests.data?.items ?? []} />
        <StackOutputs key={stack.updatedAt} stack={stack} />
        {!isDrifted && driftCard}
        <Revisions stack={stack} />
      </div>
      <div class="flow">
        <Card title="Details">
          <Facts
            of={{
              Owner: owner,
              Target: target,
              Revision: revision,
              Template: template && `${template.name} (${template.version})`,
              Reads: reads.length > 0 && reads.map((one) => <StackLink key={one} name={one} />),
              Created: <Time at={createdAt} />,
            }}
          />
        </Card>
        <Overrides stack={stack} />
        <Expiry stack={stack} />
        {parameters.length > 0 && (
          <Card title="Settings">
            <Facts of={Object.fromEntries(parameters)} />
          </Card>
        )}
        <Card title="Latest requests" aside={<a href={route`/requests?stack=${name}`}>See all</a>}>
          <Loaded of={requests}>
            {({ items }) =>
              items.length > 0 ? <RequestItems records={items} /> : <p class="body muted">None is kept.</p>
            }
          </Loaded>
        </Card>
      </div>
    </div>
  )
}
