import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { RequestRecord } from '../../../../../core/model/record.ts'
import { destroys, summarize } from '../../../../../core/render/text.ts'
import type { Choices } from '../../../../../services/requests/choices.ts'
import { post, route } from '../../lib/api.ts'
import { useMe } from '../../lib/me.ts'
import { capital } from '../../lib/words.ts'
import { Button } from '../../parts/button.tsx'
import { Losses } from '../../parts/changes.tsx'
import { Dialog } from '../../parts/dialog.tsx'
import { Fields, REASON, useForm } from '../../parts/form.tsx'
import { FreezesOn } from '../../parts/freezes.tsx'
import { Failure, Warnings } from '../../parts/states.tsx'
import { Time } from '../../parts/time.tsx'

type Verb = 'approve' | 'reject' | 'promote' | 'fail' | 'cancel'

export interface DecisionProps {
  record: RequestRecord
  choices: Choices | undefined
  reload(): Promise<void>
}

/** The bar with what this person can decide, which stays in view while they read the plan. */
export function Decision({ record, choices, reload }: DecisionProps): VNode {
  const { name } = useMe()
  // The record as it was at the click, so that a plan which changes behind the dialog is not the one approved.
  const [asked, setAsked] = useState<{ verb: Verb; seen: RequestRecord }>()
  const ask = (verb: Verb) => () => setAsked({ verb, seen: record })
  const isOpen = record.status === 'awaiting_approval'
  const hasCanaries = record.status === 'awaiting_promotion'
  const hasApproved = record.approval?.given.some(({ by }) => by === name)
  const waitsFor = choices?.approve ? 'your decision' : hasApproved ? 'more approvals' : "someone else's approval"
  return (
    <>
      {choices && !record.finishedAt && (isOpen || hasCanaries || choices.cancel) && (
        <section class="decision" aria-label="Decision">
          <p>{isOpen ? `It waits for ${waitsFor}.` : progressOf(record)}</p>
          {choices.cancel && !hasCanaries && <Button onClick={ask('cancel')}>Cancel request</Button>}
          {choices.cancel && hasCanaries && <Button onClick={ask('fail')}>Fail canaries</Button>}
          {choices.promote && hasCanaries && (
            <Button kind="primary" onClick={ask('promote')}>
              Promote
            </Button>
          )}
          {isOpen && choices.reject && <Button onClick={ask('reject')}>Reject</Button>}
          {isOpen && choices.approve && (
            <Button kind="primary" onClick={ask('approve')}>
              Approve
            </Button>
          )}
        </section>
      )}
      {asked && <Confirm {...asked} reload={reload} onClose={() => setAsked(undefined)} />}
    </>
  )
}

function progressOf({ status, waiting }: RequestRecord): string {
  if (status === 'awaiting_promotion') return 'Its canaries are healthy, and await promotion.'
  if (waiting?.reason === 'frozen') return 'It is waiting for a freeze to end.'
  return status === 'queued' ? 'It is waiting.' : 'It is under way.'
}

interface ConfirmProps {
  verb: Verb
  seen: RequestRecord
  reload(): Promise<void>
  onClose(): void
}

function Confirm({
  verb,
  seen: { id, status, action, stack, target, plan, changes, notes, notBefore },
  reload,
  onClose,
}: ConfirmProps): VNode {
  const fields = verb === 'approve' || verb === 'reject' ? [{ ...REASON, hint: 'The requester sees it.' }] : []
  const form = useForm(fields)
  const path = route`/v1/requests/${id}/${verb === 'fail' ? 'cancel' : verb}`
  const decide = (): Promise<boolean> =>
    form.attempt(() => post(path, { ...form.values, plan: verb === 'approve' ? plan : undefined }).finally(reload))
  return (
    <Dialog
      title={`${capital(verb)} the ${verb === 'promote' || verb === 'fail' ? 'canaries' : action} of ${stack}?`}
      verb={verb === 'cancel' ? 'Cancel request' : capital(verb)}
      kind={verb === 'promote' || (verb === 'approve' && !changes.some(destroys)) ? 'primary' : 'danger'}
      onConfirm={decide}
      onClose={onClose}
    >
      {verb === 'approve' && (
        <>
          <Losses changes={changes} />
          <Warnings texts={notes} />
          {changes.length > 0 && <FreezesOn stack={stack} target={target} />}
          <p>
            On {target}: {changes.length > 0 ? summarize(changes, false) : "only the stack's settings"}. Exactly this
            plan runs; if it changes, it needs approval again.
          </p>
          {notBefore && (
            <p>
              It does not run before <Time at={notBefore} form="exact" />.
            </p>
          )}
        </>
      )}
      {verb === 'reject' && <p>The request ends, and nothing is changed.</p>}
      {verb === 'cancel' && status !== 'running' && <p>The request ends, and goes no further.</p>}
      {verb === 'promote' && <p>The new version replaces the old one, and then the rest of the change goes on.</p>}
      {verb === 'fail' && (
        <p>The canaries are stopped and the request is cancelled. The old version goes on running.</p>
      )}
      {verb === 'cancel' && status === 'running' && (
        <p>It stops at its next step, and a deployment that is under way is failed. What it has done so far stays.</p>
      )}
      <Fields form={form} fields={fields} />
      <Failure error={form.errors.general} />
    </Dialog>
  )
}
