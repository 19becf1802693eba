import { describeNeed } from '../access/approvals.ts'
import type { RolloutRecord } from '../model/rollout.ts'
import { MOST_NAMES, someNames } from '../util/shorten.ts'
import { decisionLines } from './decision.ts'
import { countStacks, destructiveFirst } from './rollout-brief.ts'
import { changeLines } from './summary.ts'
import { describeSetting, printable, summarize } from './text.ts'

/** Each diff once, after the stacks that share it. What destroys something comes first. */
export function groupLines({ groups }: RolloutRecord, render = changeLines, most = MOST_NAMES): string[] {
  return destructiveFirst(groups).flatMap(({ stacks, changes, settings }) => [
    `${countStacks(stacks)} (${someNames(stacks, most)}): ${summarize(changes, false)}`,
    ...settings.map((setting) => printable(`  ${setting.path}: ${describeSetting(setting)}`)),
    ...render(changes).map((line) => `  ${line}`),
  ])
}

/** What it does, and in which order. */
export function intentLines({ template, pattern, upgrade, set, onFailure, stacks }: RolloutRecord): string[] {
  const what = [upgrade && 'upgrade', set.length > 0 && `set ${set.join(', ')}`].filter(Boolean).join(' and ')
  const where = [template && `the template ${template}`, pattern && `the pattern ${pattern}`].filter(Boolean)
  const waves = [...Map.groupBy(stacks, ({ wave }) => wave)].map(
    ([wave, all]) => `wave ${wave}: ${someNames(all.map(({ stack }) => stack))}`,
  )
  return [printable(`${what}, on the stacks of ${where.join(' and ')}; on failure: ${onFailure}`), ...waves]
}

/** What has gone wrong, and what it waits for. */
export function statusLines(record: RolloutRecord): string[] {
  const { status, error, stacks, approval, notes } = record
  const troubles = stacks.flatMap(({ stack, status, request, waiting, error, rollback }) => [
    error && `${stack}: ${error.message} [${error.code}]`,
    waiting && `${stack}: waiting: ${waiting}`,
    /^awaiting/.test(status) && `${stack}: ${request} is ${status.replace('_', ' ')}`,
    rollback &&
      rollback.status !== 'succeeded' &&
      `${stack}: not rolled back: ${rollback.error?.message ?? rollback.status.replace('_', ' ')} (${rollback.request})`,
  ])
  const lines = [
    error && `error: ${error.message} [${error.code}]`,
    ...(status === 'awaiting_approval' ? (approval?.needs ?? []) : []).map((need) => `needs ${describeNeed(need)}`),
    ...decisionLines(record),
    ...troubles,
    ...notes.map((note) => `note: ${note}`),
  ]
  return lines.flatMap((line) => (line ? printable(line).split('\n') : []))
}

/** What matters most comes first, since the end may be cut off. */
export function rolloutLines(record: RolloutRecord): string[] {
  return [...statusLines(record), ...intentLines(record), ...groupLines(record)]
}
