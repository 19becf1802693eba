import type { VNode } from 'preact'
import { useId } from 'preact/hooks'
import { printable } from '../../../../core/render/text.ts'

export interface FieldProps {
  label: string
  value: string
  onChange(value: string): void
  kind?: 'text' | 'integer' | 'lines' | 'time'
  /** What is typed is masked. */
  isSecret?: boolean
  /** Makes it a list to pick from. */
  choices?: (string | [value: string, title: string])[]
  hint?: string
  error?: string
  placeholder?: string
  isOptional?: boolean
}

export function Field(props: FieldProps): VNode {
  const { label, value, onChange, kind = 'text', isSecret, choices, hint, error, placeholder, isOptional } = props
  const id = useId()
  const common = {
    id,
    value,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
    'aria-invalid': Boolean(error),
    'aria-required': !isOptional,
    'aria-describedby': `${id}-about`,
  }
  const typed = { ...common, placeholder, spellcheck: false, autocomplete: 'off', autocapitalize: 'off' as const }
  return (
    <div class="field">
      <div>
        <label for={id}>{label}</label>
        {isOptional && <span class="muted"> optional</span>}
      </div>
      {choices ? (
        <select {...common}>
          {choices.map((choice) => {
            const [one, title] = typeof choice === 'string' ? [choice, choice] : choice
            return (
              <option key={one} value={one}>
                {title}
              </option>
            )
          })}
        </select>
      ) : kind === 'lines' ? (
        <textarea {...typed} rows={4} class={isSecret ? 'masked' : undefined} />
      ) : kind === 'time' ? (
        <input {...common} type="datetime-local" />
      ) : isSecret ? (
        <input {...typed} type="password" />
      ) : (
        <input {...typed} type="text" inputMode={kind === 'integer' ? 'numeric' : undefined} />
      )}
      <div id={`${id}-about`}>
        {error && <p class="error">{printable(error)}</p>}
        {hint && <p class="muted">{hint}</p>}
      </div>
    </div>
  )
}
