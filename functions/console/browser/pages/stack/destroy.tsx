import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { StackView } from '../../../../../core/record.ts'
import { useCan } from '../../lib/me.ts'
import { send } from '../../lib/send.ts'
import { Button } from '../../parts/button.tsx'
import { Losses } from '../../parts/changes.tsx'
import { Dialog } from '../../parts/dialog.tsx'
import { Field } from '../../parts/field.tsx'

export function Destroy({ stack }: { stack: StackView }): VNode | null {
  const [isAsking, setAsking] = useState(false)
  if (!useCan(stack)('destroy')) return null
  return (
    <>
      <Button onClick={() => setAsking(true)}>Destroy…</Button>
      {isAsking && <Confirm stack={stack} onClose={() => setAsking(false)} />}
    </>
  )
}

function Confirm({
  stack: { name, target, revision, resources },
  onClose,
}: {
  stack: StackView
  onClose(): void
}): VNode {
  const [typed, setTyped] = useState('')
  const [reason, setReason] = useState('')
  const destroy = (): Promise<void> =>
    send({ stack: name, action: 'destroy', ifRevision: revision, reason: reason.trim() || undefined })
  return (
    <Dialog
      title={`Destroy ${name}?`}
      verb="Destroy"
      kind="danger"
      isReady={typed.trim() === name}
      onConfirm={destroy}
      onClose={onClose}
    >
      <Losses changes={resources.map((resource) => ({ ...resource, op: 'delete', diff: [] }))} />
      <p>The stack is removed from {target}, with its revisions. That cannot be undone.</p>
      <Field label={`Type ${name} to confirm`} value={typed} onChange={setTyped} />
      <Field label="Reason" value={reason} onChange={setReason} isOptional />
    </Dialog>
  )
}
