import { isRolloutId } from '../../../core/model/rollout.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import {
  cancelRequest,
  cancelRollout,
  getStack,
  getTemplate,
  promoteCanaries,
  repairStack,
  snoozeStack,
} from '../../../services/use-cases.ts'
import { type Click, say } from '../blocks.ts'
import { SNOOZE_FOR } from '../messages.ts'
import { approve, openDecisionForm, reject } from './decision-form.ts'
import { openForm } from './form.ts'
import { type Answer, ask, follow, type Interaction } from './interaction.ts'

/** By a button's ID, given its values. Anyone in the channel can click, so each is authorized as its own person's. */
export const CLICKS: Record<Click, (interaction: Interaction, values: string[]) => Promise<Answer>> = {
  approve,
  reject,
  decide: openDecisionForm,
  async promote(interaction, [request = '']) {
    await promoteCanaries(interaction, request)
    return { request }
  },
  async cancel(interaction, [request = '']) {
    await (isRolloutId(request) ? cancelRollout : cancelRequest)(interaction, request)
    return { request }
  },
  async repair(interaction, [name = '', id, revision]) {
    await requireSameStack(interaction, name, id)
    const { id: request } = await repairStack(interaction, name, { ifRevision: Number(revision) }, interaction.key)
    return { request: await follow(interaction, request) }
  },
  async snooze(interaction, [name = '', id]) {
    await requireSameStack(interaction, name, id)
    const answer = await snoozeStack(interaction, name, SNOOZE_FOR)
    if ('request' in answer) return { request: await follow(interaction, answer.request.id) }
    const { snoozedUntil } = answer.drift
    return { message: say(`The drift of ${name} is neither reported nor repaired until ${snoozedUntil}.`) }
  },
  async destroy(interaction, [stack = '', id, revision, question, reason = '']) {
    await requireSameStack(interaction, stack, id)
    const fields = { ifRevision: revision, reason: Buffer.from(reason, 'base64url').toString() || undefined }
    // By the question and not the click, so that a double click makes one request.
    const request = await ask(interaction, { stack, action: 'destroy', ...fields }, `destroy ${question}`)
    return { request, message: say(`The destroy of ${stack} is queued as ${request}.`), replaces: true }
  },
  keep: async (_interaction, [stack]) => ({ message: say(`${stack} is kept.`), replaces: true }),
  new: async (interaction, [template = '']) => openForm(interaction, await getTemplate(interaction, template)),
}

/** A button may be old, and the name someone else's by now. */
async function requireSameStack(interaction: Interaction, name: string, id: string | undefined): Promise<void> {
  if ((await getStack(interaction, name, { brief: true })).id === id) return
  throw new StackhandError('not_found', `this message is about an earlier stack that was named "${name}"`)
}
