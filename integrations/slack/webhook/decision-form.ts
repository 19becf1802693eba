import { checked } from '../../../core/input/validate.ts'
import { isRolloutId } from '../../../core/model/rollout.ts'
import { badRequest } from '../../../core/util/errors.ts'
import { approval } from '../../../services/requests/decide.ts'
import { approveRequest, approveRollout, rejectRequest, rejectRollout } from '../../../services/use-cases.ts'
import { plain, section } from '../blocks.ts'
import { type FilledForm, field, showForm } from './form.ts'
import type { Answer, Interaction } from './interaction.ts'

export const DECISION_FORM = 'decide'

export async function approve(interaction: Interaction, [request = '', plan = '', reason]: string[]): Promise<Answer> {
  await (isRolloutId(request) ? approveRollout : approveRequest)(interaction, request, plan, reason)
  return { request }
}

export async function reject(interaction: Interaction, [request = '', plan = '', reason]: string[]): Promise<Answer> {
  await (isRolloutId(request) ? rejectRollout : rejectRequest)(interaction, request, plan, reason)
  return { request }
}

/** Like the buttons, the form counts only for the plan that it was opened from. */
export async function openDecisionForm(interaction: Interaction, [request = '', plan = '']: string[]): Promise<Answer> {
  await approveRequest.admit(interaction, request)
  const view = {
    type: 'modal' as const,
    callback_id: DECISION_FORM,
    private_metadata: `${request} ${plan}`,
    title: plain('Approve or reject'),
    submit: plain('Send'),
    close: plain('Cancel'),
    blocks: [
      section(`Your decision on ${request}`),
      field('decision', 'Decision', { choices: ['approve', 'reject'] }),
      field('reason', 'Reason', { isLong: true, hint: 'The requester sees it, and the audit log keeps it' }),
    ],
  }
  return showForm(interaction, view, 'Try again')
}

export function submitDecisionForm(interaction: Interaction, { private_metadata, state }: FilledForm): Promise<Answer> {
  const [request = '', plan = ''] = private_metadata.split(' ')
  const decision = state.values.decision?.value?.selected_option?.value
  if (decision !== 'approve' && decision !== 'reject') throw badRequest('choose approve or reject')
  const { reason = '' } = checked(approval, { plan, reason: state.values.reason?.value?.value })
  return (decision === 'approve' ? approve : reject)(interaction, [request, plan, reason])
}
