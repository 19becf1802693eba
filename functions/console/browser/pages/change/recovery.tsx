import type { VNode } from 'preact'
import type { RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { route } from '../../lib/api.ts'
import { useCan, useMe } from '../../lib/me.ts'
import { Button } from '../../parts/button.tsx'
import { type Question, useAsk } from './change-dialog.tsx'

export function rollBack({ name }: StackView, to: number): Question {
  return {
    title: `Roll ${name} back to revision ${to}?`,
    verb: 'Roll back',
    about: 'It goes through policy and approval like any change, and overwrites whatever differs from that revision.',
    change: () => ({ stack: name, action: 'rollback', revision: to }),
  }
}

function retry({ id, action, stack }: RequestRecord): Question {
  return {
    title: `Retry the ${action} of ${stack}?`,
    verb: 'Retry',
    about: 'What it asked for is sent again as a new request, and planned against the stack as it is now.',
    path: route`/v1/requests/${id}/retry`,
    confirmsWith: action === 'destroy' ? stack : undefined,
    change: () => ({}),
  }
}

/** The ways on from a change that did not succeed. Its record may have been pruned. */
export function Recovery({ record, stack }: { record?: RequestRecord; stack?: StackView }): VNode {
  const [{ name }, can, ask] = [useMe(), useCan(stack), useAsk()]
  const isHalfApplied = stack?.halfApplied !== undefined && stack.halfApplied === (record?.id ?? stack.halfApplied)
  const mayChange = can('apply') || can('set')
  const mayRetry = record && record.status !== 'rejected' && (record.requester === name || (isHalfApplied && mayChange))
  const form = record && mayChange && formFor(record, stack)
  return (
    <div class="row recovery">
      {mayRetry && <Button onClick={() => ask(retry(record))}>Retry</Button>}
      {form && (
        <a class="button" href={form}>
          Edit and try again
        </a>
      )}
      {isHalfApplied && stack.revision > 0 && can('rollback') && (
        <Button onClick={() => ask(rollBack(stack, stack.revision))}>Go back to revision {stack.revision}</Button>
      )}
    </div>
  )
}

/** The address of the form that can send the same values, if there is one. */
function formFor({ id, action, inputs }: RequestRecord, stack: StackView | undefined): string | undefined {
  if (action !== 'apply' || !inputs) return undefined
  const { template } = inputs
  if (!stack?.revision) return template && route`/catalog/${template.name}?retry=${id}`
  if (template?.name !== stack.template?.name) return undefined
  return route`/stacks/${stack.name}?edit=${template?.versionBefore ? 'upgrade' : 'values'}&retry=${id}`
}
