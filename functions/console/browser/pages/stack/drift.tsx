import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Change, StackView } from '../../../../../core/model/record.ts'
import { describeWatch } from '../../../../../core/render/text.ts'
import { route } from '../../lib/api.ts'
import { useCan } from '../../lib/me.ts'
import { send } from '../../lib/send.ts'
import { useAction } from '../../lib/use-action.ts'
import { Button } from '../../parts/button.tsx'
import { Changes } from '../../parts/changes.tsx'
import { Card, Facts } from '../../parts/page.tsx'
import { Failure, Warnings } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'
import { type Question, useAsk } from '../change/change-dialog.tsx'
import { Snooze, snooze } from './snooze.tsx'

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
  const { name, revision, drift, halfApplied } = stack
  const { status, checkedAt, cause, snoozedUntil, repairStopped, settings, watched } = drift
  const [can, action, ask] = [useCan(stack), useAction(), useAsk()]
  const [isSnoozing, setSnoozing] = useState(false)
  const endSnooze = (): Promise<void> => action.run(() => snooze(name, { for: '0' }).then(reload))
  const meaning = halfApplied
    ? `A change has begun and not finished, so its objects may differ from revision ${revision}.`
    : MEANINGS[status]
  const aside = (
    <>
      {can('check') && (
        <Button onClick={() => action.run(() => send({ stack: name, action: 'check' }))}>Check now</Button>
      )}
      {can('apply') && snoozedUntil && <Button onClick={endSnooze}>End the snooze</Button>}
      {can('apply') && !snoozedUntil && <Button onClick={() => setSnoozing(true)}>Snooze</Button>}
      {can('apply') && (
        <Button onClick={() => ask(toggleWatching(stack))}>{settings === false ? 'Watch' : 'Stop watching'}</Button>
      )}
      {can('apply') && status === 'drifted' && !halfApplied && (
        <Button kind="primary" onClick={() => ask(repair(name))}>
          Repair
        </Button>
      )}
    </>
  )
  return (
    <Card title="Drift" aside={aside}>
      <Failure error={action.error ?? error} />
      <Warnings texts={[halfApplied && status === 'drifted' ? null : cause, repairStopped]} />
      {!watched && <p class="body">It is not watched, so nothing is known of it since its last check.</p>}
      {(watched || status === 'drifted') && <p class="body">{meaning}</p>}
      {status === 'drifted' && (
        <Changes steps={halfApplied ? changes.map((one) => ({ ...one, overwritesEdit: undefined })) : changes} />
      )}
      <Facts
        of={{
          Checked: checkedAt ? <Time at={checkedAt} /> : 'never',
          'On drift': settings ? describeWatch(settings) : undefined,
          'Snooze ends': snoozedUntil && <Time at={snoozedUntil} />,
        }}
      />
      {isSnoozing && <Snooze name={name} reload={reload} onClose={() => setSnoozing(false)} />}
    </Card>
  )
}

function repair(name: string): Question {
  return {
    title: `Repair ${name}?`,
    verb: 'Repair',
    about:
      'Its current revision is applied again, which undoes what was changed by hand and takes any new outputs of the stacks that it reads.',
    path: route`/v1/stacks/${name}/repair`,
    change: () => ({}),
  }
}

function toggleWatching({ name, drift: { settings, pausedSettings } }: StackView): Question {
  const verb = settings === false ? 'Watch' : 'Stop watching'
  const resumed = pausedSettings
    ? `It is checked for drift with the settings that it had before: ${describeWatch(pausedSettings)}.`
    : 'It is checked for drift as its target says, and drift is reported.'
  return {
    title: `${verb} ${name}?`,
    verb,
    about: settings === false ? resumed : 'It is no longer checked, so drift is neither reported nor repaired.',
    change: () => ({ stack: name, drift: settings === false ? (pausedSettings ?? null) : false }),
  }
}
