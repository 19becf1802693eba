import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { printable } from '../../../../../core/render/text.ts'
import { capital } from '../../lib/words.ts'

/** Such as "Upgrade and set share in the stacks of flag". */
export function rolloutTitle({ action, template, pattern, upgrade, set }: RolloutRecord): string {
  const what = [upgrade && 'upgrade', set.length > 0 && `set ${set.join(', ')} in`].filter(Boolean).join(' and ')
  const where = `${pattern ?? 'the stacks'}${template ? ` of ${template}` : ''}`
  return printable(capital(`${action === 'plan' ? 'plan to ' : ''}${what} ${where}`))
}
