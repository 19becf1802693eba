import type { VNode } from 'preact'
import type { RequestEvent, RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import type { Choices } from '../../../../../services/requests/choices.ts'
import { PLAIN_WORDS, route } from '../../lib/api.ts'
import { isChanging } from '../../lib/progress.ts'
import { useRequest } from '../../lib/use-request.ts'
import { useResource } from '../../lib/use-resource.ts'
import { capital } from '../../lib/words.ts'
import { StatusBadge } from '../../parts/badge.tsx'
import { RequestLink, StackLink } from '../../parts/links.tsx'
import { hasSecrets, Outputs } from '../../parts/outputs.tsx'
import { Card, Facts, Page } from '../../parts/page.tsx'
import { Plan } from '../../parts/plan.tsx'
import { titleOf } from '../../parts/request-rows.tsx'
import { Loaded, Notice, Warnings } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { Asking } from '../change/change-dialog.tsx'
import { Recovery } from '../change/recovery.tsx'
import { Callbacks } from './callbacks.tsx'
import { Decision, type DecisionProps } from './decision.tsx'
import { isNeed, Policy } from './policy.tsx'
import { Summary, Verdicts } from './summary.tsx'
import { Timeline } from './timeline.tsx'

const UNDER: [string, string] = ['Requests', '/requests']

export function RequestPage({ name: id }: { name: string }): VNode {
  const { record, events } = useRequest(id)
  const { data } = record
  const badge = data && (
    <span role="status">
      <StatusBadge status={data.status} />
    </span>
  )
  const lead = data && (
    <>
      On {data.target}, asked by {data.requester} <Time at={data.createdAt} />
      {data.reason && `: “${printable(data.reason)}”`}
    </>
  )
  return (
    <Page title={data ? titleOf(data) : 'Request'} under={UNDER} badge={badge} lead={lead}>
      <Loaded of={record}>{(found) => <Request record={found} events={events} reload={record.reload} />}</Loaded>
    </Page>
  )
}

function Request({ record, events, reload }: Omit<DecisionProps, 'choices'> & { events: RequestEvent[] }): VNode {
  const { id, stack, target, status, channel, revision, outputs, notBefore, notAfter, deadline } = record
  const { data: choices } = useResource<Choices>(route`/v1/requests/${id}/choices`, { reloadsOn: record })
  const isRetriable = isChanging(record) || record.action === 'move'
  const showsOutputs = status === 'succeeded' && isChanging(record) && Object.keys(outputs).length > 0
  return (
    <>
      <Verdicts record={record} />
      <Remarks record={record} />
      {record.finishedAt && status !== 'succeeded' && isRetriable && <WaysOn record={record} />}
      <div class="columns">
        <div class="flow">
          {showsOutputs && (
            <Outputs
              values={outputs}
              aside={hasSecrets(outputs) && <a href={route`/stacks/${stack}`}>Secrets are on the stack</a>}
            />
          )}
          <Summary record={record} />
          <Plan record={record} events={events} />
          <Callbacks record={record} choices={choices} reload={reload} />
        </div>
        <div class="flow">
          <Policy record={record} />
          <Timeline record={record} events={events} />
          <Card title="Details">
            <Facts
              of={{
                Stack: <StackLink name={stack} />,
                Target: target,
                Rollout: record.rollout && <RequestLink id={record.rollout}>{record.rollout}</RequestLink>,
                Revision: revision,
                Through: channel,
                'Not before': notBefore && <Time at={notBefore} form="exact" />,
                'Not after': notAfter && <Time at={notAfter} form="exact" />,
                'Times out': deadline && <Time at={deadline} />,
                ID: <code>{id}</code>,
              }}
            />
          </Card>
        </div>
      </div>
      <Decision record={record} choices={choices} reload={reload} />
    </>
  )
}

function WaysOn({ record }: { record: RequestRecord }): VNode | null {
  const { data, error } = useResource<StackView>(route`/v1/stacks/${record.stack}`, { live: true })
  if (!data && !error) return null
  return (
    <Asking stack={data}>
      <Recovery record={record} stack={data} />
    </Asking>
  )
}

function Remarks({ record: { error, waiting, notes, notBefore } }: { record: RequestRecord }): VNode {
  return (
    <>
      {error && (
        <Notice
          tone="bad"
          title={error.resource ? `It stopped at ${printable(error.resource)}` : 'It did not go through'}
        >
          {printable(PLAIN_WORDS[error.code] ?? error.message)} <code>({error.code})</code>
        </Notice>
      )}
      {waiting?.reason === 'scheduled' && notBefore && (
        <Notice tone="warn" title="It is scheduled">
          It begins at <Time at={notBefore} form="exact" />, <Time at={notBefore} />. Nothing changes until then.
        </Notice>
      )}
      {waiting && waiting.reason !== 'scheduled' && waiting.ahead !== 0 && (
        <Notice tone="warn" title="It is waiting">
          {printable(capital(waiting.message))}
          {waiting.heldBy && (
            <>
              {' '}
              (<RequestLink id={waiting.heldBy}>open it</RequestLink>)
            </>
          )}
        </Notice>
      )}
      <Warnings texts={notes.filter((note) => !isNeed(note))} />
    </>
  )
}
