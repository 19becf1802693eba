import type { VNode } from 'preact'
import type { DriftView, Page as Items, RequestRecord, StackView } from '../../../../../core/model/record.ts'
import type { StackChoices } from '../../../../../services/stacks/choices.ts'
import { route } from '../../lib/api.ts'
import { useLocation } from '../../lib/location.ts'
import { useCan } from '../../lib/me.ts'
import { useResource } from '../../lib/use-resource.ts'
import { DriftBadge } from '../../parts/badge.tsx'
import { Button } from '../../parts/button.tsx'
import { InputValues, TemplateUse } from '../../parts/inputs.tsx'
import { StackLink } from '../../parts/links.tsx'
import { Card, Facts, Page } from '../../parts/page.tsx'
import { RequestItems } from '../../parts/request-rows.tsx'
import { Loaded } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { Asking, useAsk } from '../change/change-dialog.tsx'
import { Attention } from './attention.tsx'
import { destroy } from './destroy.tsx'
import { StackDocument } from './document.tsx'
import { Drift } from './drift.tsx'
import { Edit } from './edit.tsx'
import { Expiry } from './expiry.tsx'
import { Jobs } from './jobs.tsx'
import { StackOutputs } from './outputs.tsx'
import { Resources } from './resources.tsx'
import { Revisions } from './revisions.tsx'

/** Without the quotes, the list would have every stack whose name contains this one. */
const requestsOf = (stack: string): string => route`/requests?stack=${`"${stack}"`}`

export function StackPage({ name }: { name: string }): VNode {
  const stack = useResource<StackView>(route`/v1/stacks/${name}`, { live: true })
  const { data } = stack
  const choices = useResource<StackChoices>(route`/v1/stacks/${name}/choices`, { reloadsOn: data?.updatedAt })
  const edit = useLocation().searchParams.get('edit')
  const form = (found: StackView): VNode => (
    <Loaded of={choices}>{(all) => <Edit stack={found} choices={all} wantsUpgrade={edit === 'upgrade'} />}</Loaded>
  )
  return (
    <Asking stack={data}>
      <Page
        title={edit ? `Edit ${name}` : name}
        under={edit ? [name, route`/stacks/${name}`] : ['Stacks', '/stacks']}
        badge={data && <DriftBadge drift={data.drift} />}
        actions={data && !edit && <Actions stack={data} choices={choices.data} />}
      >
        <Loaded of={stack}>
          {(found) =>
            edit ? form(found) : <Stack key={found.id} stack={found} choices={choices.data} reload={stack.reload} />
          }
        </Loaded>
        {stack.error?.status === 404 && (
          <p class="empty">
            <a href={requestsOf(name)}>Its requests say if it was destroyed, or has yet to be made</a>
          </p>
        )}
      </Page>
    </Asking>
  )
}

interface StackProps {
  stack: StackView
  choices: StackChoices | undefined
}

function Actions({ stack, choices }: StackProps): VNode {
  const [can, ask] = [useCan(stack), useAsk()]
  const hasValues = Object.keys(choices?.current?.template.parameters ?? choices?.variables ?? {}).length > 0
  const link = (text: string, edit: string): VNode => (
    <a class="button" href={route`/stacks/${stack.name}?edit=${edit}`}>
      {text}
    </a>
  )
  return (
    <>
      {can('set') && hasValues && link('Edit', 'values')}
      {can('set') && choices?.upgrade && link('Upgrade', 'upgrade')}
      {can('destroy') && <Button onClick={() => ask(destroy(stack))}>Destroy…</Button>}
    </>
  )
}

function Stack({ stack, choices, reload }: StackProps & { reload(): Promise<void> }): VNode {
  const { name, owner, target, revision, template, reads, createdAt } = stack
  // Each dialog makes a plan, and those would crowd out the rest.
  const list = route`/v1/requests?stack=${name}&brief=true&plans=false&limit=20`
  const requests = useResource<Items<RequestRecord>>(list, { live: true })
  const latest = requests.data?.items ?? []
  // One that waits for days is no longer among the latest.
  const open = useResource<Items<RequestRecord>>(`${list}&open=true`, { live: true }).data?.items ?? []
  const drift = useResource<DriftView>(route`/v1/stacks/${name}/drift`, { reloadsOn: stack.drift.checkedAt })
  const changes = drift.data?.changes ?? []
  const isDrifted = stack.drift.status === 'drifted'
  const driftCard = <Drift key="drift" stack={stack} changes={changes} error={drift.error} reload={reload} />
  const values = Object.entries(template?.parameters ?? {}).map(([field, value]) => ({ name: field, value }))
  return (
    <>
      <Attention stack={stack} requests={open} />
      <div class="columns">
        <div class="flow">
          {isDrifted && driftCard}
          <Resources stack={stack} drifted={changes} requests={latest} />
          <StackOutputs key={stack.updatedAt} stack={stack} />
          {!isDrifted && driftCard}
          <Revisions stack={stack} />
          {revision > 0 && <StackDocument stack={stack} />}
        </div>
        <div class="flow">
          <Card title="Details">
            <Facts
              of={{
                Owner: owner,
                Target: target,
                Revision: revision,
                Template: template && <TemplateUse {...stack} />,
                Reads: reads.length > 0 && reads.map((one) => <StackLink key={one} name={one} />),
                Created: <Time at={createdAt} />,
              }}
            />
          </Card>
          <Jobs stack={stack} jobs={choices?.jobs ?? []} />
          <Expiry stack={stack} latest={choices?.latestExpiry} />
          {values.length > 0 && (
            <Card title="Settings">
              <InputValues values={values} />
            </Card>
          )}
          <Card title="Latest requests" aside={<a href={requestsOf(name)}>See all</a>}>
            <Loaded of={requests}>
              {() =>
                latest.length > 0 ? (
                  <RequestItems records={latest.slice(0, 6)} />
                ) : (
                  <p class="body muted">No recent change.</p>
                )
              }
            </Loaded>
          </Card>
        </div>
      </div>
    </>
  )
}
