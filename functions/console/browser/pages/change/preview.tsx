import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { fileDraftUnder } from '../../lib/drafts.ts'
import { useMe } from '../../lib/me.ts'
import { Button } from '../../parts/button.tsx'
import { Fields, type Form, type FormField } from '../../parts/form.tsx'
import { Card } from '../../parts/page.tsx'
import { Empty, Failure } from '../../parts/states.tsx'
import { ProposedPlan, StackHasChanged } from './proposed-plan.tsx'
import type { Proposal } from './use-proposal.ts'

// The two halves of a page on which a stack's values are filled in.

interface Props {
  form: Form
  proposal: Proposal
  children?: ComponentChildren
}

export function Settings({ form, proposal, fields, children }: Props & { fields: FormField[] }): VNode {
  function plan(event: Event): void {
    event.preventDefault()
    void form.attempt(proposal.plan)
  }
  return (
    <Card title="Settings">
      <form class="body flow" onSubmit={plan} noValidate>
        {children}
        <Fields form={form} fields={fields} />
        {proposal.isOutdated ? <StackHasChanged /> : !proposal.id && <Failure error={form.errors.general} />}
        <Button kind={proposal.id ? 'plain' : 'primary'} isBusy={form.isBusy && !proposal.id}>
          {proposal.isOutdated ? 'Plan again' : 'Show the plan'}
        </Button>
      </form>
    </Card>
  )
}

/** The plan, and the button that makes it happen. Without a `verb`, the person may only plan. */
export function Preview({ form, proposal, verb, rest, children }: Props & { verb?: string; rest?: object }): VNode {
  const { id, planned, hadPlan, isOutdated } = proposal
  const [{ name }, place] = [useMe(), useRef<HTMLDivElement>(null)]
  // On a phone it is below the form, and for a keyboard it is what comes next.
  useEffect(() => void (planned && place.current?.focus()), [planned])
  function submit(event: Event): void {
    event.preventDefault()
    void form.attempt(() => proposal.submit(rest, (request) => fileDraftUnder(name, request)))
  }
  if (!id) {
    return (
      <Card title="Plan">
        <Empty title={hadPlan && !isOutdated ? 'The settings have changed' : 'No plan yet'}>
          “Show the plan” lists what would be done. It changes nothing.
        </Empty>
      </Card>
    )
  }
  return (
    <div ref={place} tabIndex={-1}>
      <ProposedPlan key={id} id={id} onPlanned={proposal.onPlanned}>
        {verb ? (
          <form class="flow" onSubmit={submit} noValidate>
            {children}
            <Failure error={form.errors.general} />
            <Button kind="primary" isBusy={form.isBusy}>
              {verb}
            </Button>
          </form>
        ) : (
          <p class="muted">Your role may plan this, but not apply it.</p>
        )}
      </ProposedPlan>
    </div>
  )
}
