import { type ComponentChildren, createContext, type VNode } from 'preact'
import { useContext, useEffect, useState } from 'preact/hooks'
import type { RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { destroys } from '../../../../../core/render/text.ts'
import type { Values } from '../../lib/problems.ts'
import { capital } from '../../lib/words.ts'
import { Dialog } from '../../parts/dialog.tsx'
import { Fields, type FormField, useForm } from '../../parts/form.tsx'
import { Failure } from '../../parts/states.tsx'
import { ProposedPlan, StackHasChanged } from './proposed-plan.tsx'
import { SENDING, Sending, sendingOf } from './sending.tsx'
import { useProposal } from './use-proposal.ts'

/** A change that a dialog asks about. */
export interface Question {
  title: string
  verb: string
  about: ComponentChildren
  fields?: FormField[]
  change(values: Values): object
  path?: string
  /** What has to be typed before it can be confirmed. */
  confirmsWith?: string
  /** What there is to add once the plan is known. */
  explain?(planned: RequestRecord): ComponentChildren
}

const AskContext = createContext<(question: Question) => void>(() => {})

/** Opens the dialog for a change. */
export const useAsk = (): ((question: Question) => void) => useContext(AskContext)

/** Holds the dialog of a page about a stack, so that it outlives a button which someone else's change takes away. */
export function Asking({ stack, children }: { stack: StackView | undefined; children: ComponentChildren }): VNode {
  const [question, ask] = useState<Question>()
  return (
    <AskContext.Provider value={ask}>
      {children}
      {question && <ChangeDialog question={question} stack={stack} onClose={() => ask(undefined)} />}
    </AskContext.Provider>
  )
}

interface ChangeDialogProps {
  question: Question
  stack: StackView | undefined
  onClose(): void
}

function ChangeDialog({ question, stack, onClose }: ChangeDialogProps): VNode {
  const { title, verb, about, fields = [], path, confirmsWith, explain } = question
  const confirmation = confirmsWith ? [{ path: 'confirmation', label: `Type ${confirmsWith} to confirm` }] : []
  const form = useForm([...fields, ...confirmation, ...SENDING])
  const change = question.change(form.values)
  const proposal = useProposal(change, { stack, path })
  const { id, planned, failure, isOutdated } = proposal

  // Every plan is a request, so one is made unasked at the start and for a choice, but not for each key that is typed.
  const picked = JSON.stringify(fields.map((field) => field.choices && form.values[field.path]))
  const [plannedFor, setPlannedFor] = useState<string>()
  useEffect(() => {
    if (plannedFor === picked || form.isBusy || isOutdated) return
    setPlannedFor(picked)
    if (fields.every((field) => field.isOptional || form.values[field.path])) void form.attempt(proposal.plan)
  }, [picked, plannedFor, form.isBusy, isOutdated])

  // What only the live job can tell, such as a group that it lacks, comes from the worker, after the field's name.
  const refused = fields.find((field) => failure?.startsWith(`${field.path}: `))
  const refusal = refused && new Map([[refused.path, capital(failure?.slice(refused.path.length + 2) ?? '')]])

  const needsPlan = (id === undefined || failure !== undefined) && plannedFor !== undefined && !form.isBusy
  const isConfirmed = !confirmsWith || form.values.confirmation?.trim() === confirmsWith
  const confirm = (): Promise<boolean> =>
    needsPlan
      ? form.attempt(proposal.plan).then(() => false)
      : form.attempt(() => proposal.submit(sendingOf(form.values)))
  return (
    <Dialog
      title={title}
      verb={isOutdated || failure ? 'Plan again' : needsPlan ? 'Show the plan' : verb}
      kind={!needsPlan && (confirmsWith || planned?.changes.some(destroys)) ? 'danger' : 'primary'}
      isReady={needsPlan || (planned !== undefined && isConfirmed)}
      isWide
      onConfirm={confirm}
      onClose={onClose}
    >
      <p>{about}</p>
      <Fields form={refusal ? { ...form, errors: { byField: refusal } } : form} fields={fields} />
      {id && !refused && (
        <ProposedPlan key={id} id={id} onPlanned={proposal.onPlanned}>
          {planned && explain?.(planned)}
        </ProposedPlan>
      )}
      <Fields form={form} fields={confirmation} />
      <Sending form={form} />
      {isOutdated ? <StackHasChanged /> : <Failure error={form.errors.general} />}
    </Dialog>
  )
}
