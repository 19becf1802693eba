import type { VNode } from 'preact'
import type { Values } from '../../lib/problems.ts'
import { Fields, type Form, type FormField, REASON } from '../../parts/form.tsx'

const WINDOW: FormField[] = [
  {
    path: 'notBefore',
    label: 'Not before',
    hint: 'It is approved now, and runs then.',
    kind: 'time',
    isOptional: true,
  },
  { path: 'notAfter', label: 'Not after', hint: 'It expires unless it has begun.', kind: 'time', isOptional: true },
]

/** The fields that go with any change, and have no bearing on its plan. */
export const SENDING = [REASON, ...WINDOW]

export function sendingOf({ reason, notBefore, notAfter }: Values): object {
  const instant = (local: string | undefined): string | undefined => (local ? new Date(local).toISOString() : undefined)
  return { reason: reason?.trim() || undefined, notBefore: instant(notBefore), notAfter: instant(notAfter) }
}

export function Sending({ form }: { form: Form }): VNode {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions()
  return (
    <>
      <Fields form={form} fields={[REASON]} />
      <details class="window" open={WINDOW.some(({ path }) => form.values[path]) || undefined}>
        <summary>Run it later</summary>
        <p class="muted">The time zone is {timeZone}.</p>
        <Fields form={form} fields={WINDOW} />
      </details>
    </>
  )
}
