import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { countStacks, describeRollout } from '../../../../../core/render/rollout-brief.ts'
import { summarize } from '../../../../../core/render/text.ts'
import { post, route } from '../../lib/api.ts'
import { useCan, useMe } from '../../lib/me.ts'
import { capital } from '../../lib/words.ts'
import { Button } from '../../parts/button.tsx'
import { Losses } from '../../parts/changes.tsx'
import { Dialog } from '../../parts/dialog.tsx'
import { Fields, REASON, useForm } from '../../parts/form.tsx'
import { Failure, Warnings } from '../../parts/states.tsx'

const VERBS = { cancel: 'Cancel rollout', reject: 'Reject', approve: 'Approve' }
type Verb = keyof typeof VERBS

interface Props {
  rollout: RolloutRecord
  reload(): Promise<void>
}

/** The bar with what this person can decide about a rollout. It is the API that checks each stack. */
export function RolloutDecision({ rollout, reload }: Props): VNode {
  const [{ name }, can] = [useMe(), useCan()]
  // The record as it was at the click, so that only the plan on the screen can be approved.
  const [asked, setAsked] = useState<{ verb: Verb; rollout: RolloutRecord }>()
  const [isOwn, isOpen] = [rollout.requester === name, rollout.status === 'awaiting_approval']
  const hasApproved = rollout.approval?.given.some(({ by }) => by === name)
  const reject = isOpen && !isOwn && can('approve')
  const offered = { cancel: isOwn || can('cancel'), reject, approve: reject && !hasApproved }
  const waitsFor = offered.approve ? 'your decision' : hasApproved ? 'more approvals' : "someone else's approval"
  return (
    <>
      {!rollout.finishedAt && (
        <section class="decision" aria-label="Decision">
          <p>{isOpen ? `It waits for ${waitsFor}.` : `So far: ${describeRollout(rollout)[1]}.`}</p>
          {(Object.keys(VERBS) as Verb[])
            .filter((verb) => offered[verb])
            .map((verb) => (
              <Button
                key={verb}
                kind={verb === 'approve' ? 'primary' : 'plain'}
                onClick={() => setAsked({ verb, rollout })}
              >
                {VERBS[verb]}
              </Button>
            ))}
        </section>
      )}
      {asked && <Confirm {...asked} reload={reload} onClose={() => setAsked(undefined)} />}
    </>
  )
}

function Confirm({ verb, rollout, reload, onClose }: Props & { verb: Verb; onClose(): void }): VNode {
  const { id, plan, stacks, groups, notes, destructive } = rollout
  const fields = verb === 'cancel' ? [] : [{ ...REASON, hint: 'The requester sees it.' }]
  const form = useForm(fields)
  const body = verb === 'cancel' ? {} : { ...form.values, plan }
  const changes = groups.flatMap((group) =>
    group.stacks.flatMap((stack) => group.changes.map((change) => ({ ...change, name: `${change.name} of ${stack}` }))),
  )
  return (
    <Dialog
      title={`${capital(verb)} the rollout over ${countStacks(stacks)}?`}
      verb={VERBS[verb]}
      kind={verb === 'approve' && !destructive ? 'primary' : 'danger'}
      onConfirm={() => form.attempt(() => post(route`/v1/rollouts/${id}/${verb}`, body).finally(reload))}
      onClose={onClose}
    >
      {verb === 'approve' && (
        <>
          <Losses changes={changes} />
          <Warnings texts={notes} />
          <p>In all: {summarize(changes, false)}. If a stack's plan has changed by its turn, the rollout halts.</p>
        </>
      )}
      {verb === 'reject' && <p>The rollout ends, and nothing is changed.</p>}
      {verb === 'cancel' && <p>Its open requests are cancelled and the rest is skipped. Nothing is rolled back.</p>}
      <Fields form={form} fields={fields} />
      <Failure error={form.errors.general} />
    </Dialog>
  )
}
