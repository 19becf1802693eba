import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { ApiError } from '../lib/api.ts'
import { readDraft, writeDraft } from '../lib/drafts.ts'
import { useMe } from '../lib/me.ts'
import { type Errors, errorsOf, type Values } from '../lib/problems.ts'
import { useAction } from '../lib/use-action.ts'
import { Field, type FieldProps } from './field.tsx'

export interface FormField extends Omit<FieldProps, 'value' | 'onChange' | 'error'> {
  path: string
  initial?: string
}

export interface Form {
  values: Values
  isBusy: boolean
  error: ApiError | undefined
  /** Without those of the fields that have been changed since. */
  errors: Errors
  change(path: string, value: string): void
  /** Runs what sends the values, and says whether that went well. */
  attempt(work: () => Promise<unknown>): Promise<boolean>
}

export const REASON: FormField = {
  path: 'reason',
  label: 'Reason',
  hint: 'For whoever approves it, and for the record.',
  isOptional: true,
}

/** With `draft`, what is typed is kept, apart from secrets, and `draft` is what counts as typed until then. */
export function useForm(fields: FormField[], draft?: Values): Form {
  const [{ name }, action] = [useMe(), useAction()]
  const [typed, setTyped] = useState<Values>(() => (draft ? (readDraft(name) ?? draft) : {}))
  const [sent, setSent] = useState<Values>({})
  const values = Object.fromEntries(fields.map(({ path, initial = '' }) => [path, typed[path] ?? initial]))
  const errors = errorsOf(action.error, sent)
  for (const path of errors.byField.keys()) if (sent[path] !== values[path]) errors.byField.delete(path)

  function change(path: string, value: string): void {
    setTyped((before) => ({ ...before, [path]: value }))
    if (!draft || fields.some((field) => field.path === path && field.isSecret)) return
    writeDraft(name, { ...(readDraft(name) ?? draft), [path]: value })
  }
  async function attempt(work: () => Promise<unknown>): Promise<boolean> {
    let isDone = false
    await action.run(async () => {
      setSent(values)
      await work()
      isDone = true
    })
    return isDone
  }
  return { values, isBusy: action.isBusy, error: action.error, errors, change, attempt }
}

/** Some of a form's fields. After a refusal, the first that is wrong takes the focus. */
export function Fields({ form, fields }: { form: Form; fields: FormField[] }): VNode | null {
  const place = useRef<HTMLDivElement>(null)
  useLayoutEffect(
    () => place.current?.closest('form')?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(),
    [form.error],
  )
  if (fields.length === 0) return null
  return (
    <div class="flow" ref={place}>
      {fields.map(({ path, initial: _, ...field }) => (
        <Field
          {...field}
          key={path}
          value={form.values[path] ?? ''}
          onChange={(value) => form.change(path, value)}
          error={form.errors.byField.get(path)}
        />
      ))}
    </div>
  )
}
