import { type Command, InvalidArgumentError } from 'commander'
import type { Client } from '../../client/client.ts'
import { isSettled, type Page } from '../../core/model/record.ts'
import type { RolloutRecord, RolloutRequest } from '../../core/model/rollout.ts'
import { statusLines } from '../../core/render/rollout.ts'
import { countStacks, describeRollout } from '../../core/render/rollout-brief.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { keyOfPlan } from '../confirm.ts'
import { connectClient } from '../connect.ts'
import { reporting } from '../options.ts'
import { ask, isInteractive } from '../prompt.ts'
import { followRollout, planLines } from '../rollout-report.ts'
import { assignment, ONLY_PLAN, sending, whileFollowing } from '../sending.ts'
import { printList } from '../terminal.ts'
import { type ValueOptions, valuesOf, withValueSources } from './self-service.ts'

type RolloutOptions = ValueOptions & Pick<RolloutRequest, 'template' | 'stacks' | 'upgrade' | 'waves'>

export function addRolloutCommands(program: Command): void {
  withValueSources(sending(program, 'rollout', 'upgrade many stacks, or set values in them, in waves'))
    .argument('[values...]', 'each as name=value', assignment)
    .option('--template <name>', 'take the stacks that are made from this template')
    .option('--stacks <pattern>', 'take the stacks whose name fits; it may contain *')
    .option('--target <name>', 'take only the stacks on this target')
    .option('--upgrade', "move each stack to its template's current version")
    .option(
      '--waves <sizes>',
      'how many stacks each wave takes, such as 1,5; the rest go last. The default is 1',
      sizes,
    )
    .option('--rollback-on-failure', 'put back the stacks that it has changed if one fails')
    .option(...ONLY_PLAN)
    .option('--detailed-exitcode', 'exit with 2 if there are changes')
    .option('--if-plan <digest>', 'refuse any other plan than this one, and do not ask')
    .option('-y, --yes', 'do not ask before it starts; only a terminal is asked')
    .action(rollOut)
  reporting(program, 'rollouts', 'list the latest rollouts').action(async ({ json }) => {
    const { items } = await connectClient().get<Page<RolloutRecord>>('/v1/rollouts?limit=20')
    printList(items, json, ['ROLLOUT', 'OVER', 'ACTION', 'STATUS', 'BY', 'CREATED', 'STACKS'], (one) => {
      const over = [one.template, one.pattern].filter(Boolean).join(' ')
      return [one.id, over, one.action, one.status, one.requester, one.createdAt, describeRollout(one)[1]]
    })
  })
}

function sizes(text: string): number[] {
  if (!/^[1-9]\d*(,[1-9]\d*)*$/.test(text)) throw new InvalidArgumentError('It must be sizes such as 1,5.')
  return text.split(',').map(Number)
}

async function rollOut(given: Record<string, string> | [], options: RolloutOptions): Promise<void> {
  const client = connectClient()
  const { template, stacks, target, upgrade, waves, reason, callback, plan, idempotencyKey: key, ifPlan } = options
  const onFailure = options.rollbackOnFailure ? 'rollback' : 'stop'
  const action = plan ? 'plan' : 'apply'
  const chosen = { template, stacks, target }
  const rollout: RolloutRequest = {
    ...chosen,
    set: valuesOf(given, options),
    upgrade,
    action,
    waves,
    onFailure,
    reason,
  }
  const mayAsk = isInteractive() && !options.yes && !plan && ifPlan === undefined
  const shown = mayAsk ? await client.runRollout({ ...rollout, action: 'plan' }, keyOfPlan(key)) : undefined
  if (shown && shown.status !== 'succeeded') return followRollout(client, shown, options)
  if (shown) await confirm(shown)
  const held = {
    ...rollout,
    ifPlan: ifPlan ?? shown?.plan ?? undefined,
    callback: callback ? { url: callback } : undefined,
  }
  await follow(client, await client.submitRollout(held, key), options)
}

function follow(client: Client, sent: RolloutRecord, options: RolloutOptions): Promise<void> {
  const until = options.wait ? isSettled : undefined
  return whileFollowing('rollout', sent.id, () => followRollout(client, sent, { ...options, until }))
}

async function confirm(plan: RolloutRecord): Promise<void> {
  // Not on standard output, which --json keeps for the record.
  console.error([...planLines(plan), ...statusLines(plan)].join('\n'))
  const what = plan.destructive ? 'This rollout is destructive, and goes' : 'This rollout goes'
  const answer = await ask(`${what} over ${countStacks(plan.stacks)}. Type "yes" to go on: `)
  if (answer.trim() !== 'yes') throw new StackhandError('cancelled', 'nothing was changed')
}
