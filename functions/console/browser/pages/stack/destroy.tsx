import type { VNode } from 'preact'
import type { RequestRecord, StackView } from '../../../../../core/model/record.ts'
import { keptObjectsOf, printable, STRAY } from '../../../../../core/render/text.ts'
import type { Question } from '../change/change-dialog.tsx'

export function destroy({ name, target }: StackView): Question {
  return {
    title: `Destroy ${name}?`,
    verb: 'Destroy',
    about: `The stack is removed from ${target}, with its revisions. That cannot be undone.`,
    confirmsWith: name,
    change: () => ({ stack: name, action: 'destroy' }),
    explain: consequences,
  }
}

/** Only a plan can tell what goes and what stays. */
function consequences({ changes }: RequestRecord): VNode {
  const kept = changes.flatMap((change) => (change.kept ? change.name : keptObjectsOf(change))).map(printable)
  const strays = changes.flatMap(({ diff }) => diff.filter(({ path }) => path === STRAY).map(({ from }) => from))
  return (
    <>
      {strays.length > 0 && <p>These go too, though the stack did not write them: {printable(strays.join(', '))}.</p>}
      {kept.length > 0 && <p>These are kept in place: {kept.join(', ')}.</p>}
    </>
  )
}
