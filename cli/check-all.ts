import type { Client } from '../client/client.ts'
import type { RequestRecord, StackView } from '../core/model/record.ts'
import { printable, renderChanges } from '../core/render/text.ts'
import { hasCode, StackhandError } from '../core/util/errors.ts'
import type { Properties } from '../core/util/json.ts'
import { forEachConcurrently, runWithBackoff } from './bulk.ts'
import { EXIT, paint, print, printJson } from './terminal.ts'

export type Verdict =
  | { stack: string; status: 'in_sync' | 'drifted'; changes: RequestRecord['changes']; request: string }
  | { stack: string; status: 'unknown'; cause: string; request?: string }

/** Checks the stacks side by side, and waits whenever the API asks for that. */
export async function checkEach(
  client: Client,
  stacks: string[],
  fields: Properties,
  onVerdict: (verdict: Verdict) => void,
): Promise<void> {
  async function check(stack: string): Promise<Verdict> {
    try {
      const { id: request, status, changes, error } = await runWithBackoff(client, { ...fields, stack })
      if (status !== 'succeeded')
        return { stack, status: 'unknown', cause: error?.message ?? `it was ${status}`, request }
      return { stack, status: changes.length > 0 ? 'drifted' : 'in_sync', changes, request }
    } catch (error) {
      if (hasCode(error, 'forbidden', 'not_found')) return { stack, status: 'unknown', cause: error.message }
      throw error
    }
  }
  await forEachConcurrently(stacks, async (stack) => onVerdict(await check(stack)))
}

export async function checkAll(
  client: Client,
  fields: Properties,
  { target, json }: { target?: string; json?: boolean },
): Promise<void> {
  const isWanted = (stack: StackView): boolean => stack.revision > 0 && [undefined, stack.target].includes(target)
  const stacks = (await client.stacks({ brief: 'true' })).filter(isWanted).map(({ name }) => name)
  if (target && stacks.length === 0)
    throw new StackhandError('not_found', `there is no stack on the target "${target}"`)
  const verdicts: Verdict[] = []
  const count = (status: string): number => verdicts.filter((one) => one.status === status).length
  const { isTTY } = process.stderr
  const step = isTTY ? 1 : Math.max(10, Math.ceil(stacks.length / 10))
  const clear = (): unknown => isTTY && process.stderr.write('\r\u001b[K')
  await checkEach(client, stacks, fields, (verdict) => {
    verdicts.push(verdict)
    clear()
    if (!json) print(...describe(verdict))
    if (verdicts.length % step === 0)
      process.stderr.write(`checked ${verdicts.length} of ${stacks.length}${isTTY ? '' : '\n'}`)
  })
  clear()
  if (json) printJson(verdicts.sort((a, b) => a.stack.localeCompare(b.stack)))
  else print(`${count('drifted')} drifted, ${count('unknown')} unknown, ${count('in_sync')} in sync`)
  process.exitCode = count('drifted') > 0 ? EXIT.differs : count('unknown') > 0 ? EXIT.failed : EXIT.ok
}

function describe(verdict: Verdict): string[] {
  if (verdict.status === 'unknown')
    return [`${verdict.stack}: ${paint('removed', 'unknown')}: ${printable(verdict.cause)}`]
  if (verdict.status === 'in_sync') return []
  return [
    `${verdict.stack}: ${paint('changed', 'drifted')}`,
    ...renderChanges(verdict.changes, paint).map((line) => `  ${line}`),
  ]
}
