import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Change, DriftView, RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { describeWatch } from '../../../../../core/render/text.ts'
import { post, route } from '../../lib/api.ts'
import { navigate } from '../../lib/location.ts'
import { useCan } from '../../lib/me.ts'
import { send } from '../../lib/send.ts'
import { useAction } from '../../lib/use-action.ts'
import { Button } from '../../parts/button.tsx'
import { Changes, Losses } from '../../parts/changes.tsx'
import { Dialog } from '../../parts/dialog.tsx'
import { Field } from '../../parts/field.tsx'
import { Card, Facts } from '../../parts/page.tsx'
import { Failure, Warnings } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { SPANS } from './spans.ts'

const MEANINGS = {
  in_sync: 'Everything is as it was applied.',
  drifted: 'Something has changed since it was applied. A repair would do this:',
  unknown: 'It is not known whether everything is as it was applied.',
}

interface DriftProps {
  stack: StackView
  changes: Change[]
  /** Why `changes` could not be read. */
  error: Error | undefined
  reload(): Promise<void>
}

export function Drift({ stack, changes, error, reload }: DriftProps): VNode {
  const { name, revision, drift } = stack
  const { status, checkedAt, cause, snoozedUntil, repairStopped, settings, watched } = drift
  const [can, action] = [useCan(stack), useAction()]
  const [asked, setAsked] = useState<'repair' | 'snooze'>()
  const [span, setSpan] = useState('8h')
  const [reason, setReason] = useState('')
  const close = (): void => setAsked(undefined)
  const why = { reason: reason.trim() || undefined }
  const snooze = (length: string): Promise<void> =>
    post<DriftView | RequestRecord>(route`/v1/stacks/${name}/snooze`, { for: length, ...(length !== '0' && why) }).then(
      // It is a request if it needs approval.
      (answer) => ('id' in answer ? navigate(route`/requests/${answer.id}`) : reload()),
    )
  const repair = (): Promise<void> => send({ ifRevision: revision, ...why }, { path: route`/v1/stacks/${name}/repair` })
  const reasonField = <Field label="Reason" value={reason} onChange={setReason} isOptional />
  const aside = (
    <>
      {can('check') && (
        <Button onClick={() => action.run(() => send({ stack: name, action: 'check' }))}>Check now</Button>
      )}
      {can('apply') && snoozedUntil && <Button onClick={() => action.run(() => snooze('0'))}>End the snooze</Button>}
      {can('apply') && !snoozedUntil && <Button onClick={() => setAsked('snooze')}>Snooze</Button>}
      {can('apply') && status === 'drifted' && (
        <Button kind="primary" onClick={() => setAsked('repair')}>
          Repair
        </Button>
      )}
    </>
  )
  return (
    <Card title="Drift" aside={aside}>
      <Failure error={action.error ?? error} />
      <Warnings texts={[cause, repairStopped]} />
      {!watched && <p class="body">It is not watched, so nothing is known of it since its last check.</p>}
      {(watched || status === 'drifted') && <p class="body">{MEANINGS[status]}</p>}
      {status === 'drifted' && <Changes steps={changes} />}
      <Facts
        of={{
          Checked: checkedAt ? <Time at={checkedAt} /> : 'never',
          'On drift': settings ? describeWatch(settings) : undefined,
          'Snooze ends': snoozedUntil && <Time at={snoozedUntil} />,
        }}
      />
      {asked === 'repair' && (
        <Dialog title={`Repair ${name}?`} verb="Repair" onConfirm={repair} onClose={close}>
          <Losses changes={changes} />
          <p>
            Revision {revision} is applied again, which undoes what was changed by hand and takes any new outputs of the
            stacks that it reads.
          </p>
          {reasonField}
        </Dialog>
      )}
      {asked === 'snooze' && (
        <Dialog title={`Snooze ${name}?`} verb="Snooze" onConfirm={() => snooze(span)} onClose={close}>
          <p>Meanwhile its drift is neither reported nor repaired.</p>
          <Field label="For" value={span} onChange={setSpan} choices={SPANS} />
          {reasonField}
        </Dialog>
      )}
    </Card>
  )
}
