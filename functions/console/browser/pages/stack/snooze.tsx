import type { VNode } from 'preact'
import type { DriftView, RequestRecord } from '../../../../../core/model/record.ts'
import { post, route } from '../../lib/api.ts'
import { navigate } from '../../lib/location.ts'
import { Dialog } from '../../parts/dialog.tsx'
import { Fields, REASON, useForm } from '../../parts/form.tsx'
import { Failure } from '../../parts/states.tsx'
import { SPANS } from './spans.ts'

const FIELDS = [{ path: 'for', label: 'For', choices: SPANS, initial: '8h' }, REASON]

export async function snooze(name: string, body: { for?: string; reason?: string }): Promise<void> {
  const answer = await post<DriftView | RequestRecord>(route`/v1/stacks/${name}/snooze`, body)
  // It is a request if it needs approval.
  if ('id' in answer) navigate(route`/requests/${answer.id}`)
}

export function Snooze({ name, reload, onClose }: { name: string; reload(): Promise<void>; onClose(): void }): VNode {
  const form = useForm(FIELDS)
  const body = { for: form.values.for, reason: form.values.reason?.trim() || undefined }
  const confirm = (): Promise<boolean> => form.attempt(() => snooze(name, body).then(reload))
  return (
    <Dialog title={`Snooze ${name}?`} verb="Snooze" onConfirm={confirm} onClose={onClose}>
      <p>Meanwhile its drift is neither reported nor repaired.</p>
      <Fields form={form} fields={FIELDS} />
      <Failure error={form.errors.general} />
    </Dialog>
  )
}
