import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'

export type ButtonKind = 'primary' | 'danger' | 'plain' | 'quiet'

interface ButtonProps {
  kind?: ButtonKind
  /** For a screen reader, where the text does not say what it acts on. */
  label?: string
  isBusy?: boolean
  disabled?: boolean
  /** Without it, the button submits its form. */
  onClick?(): void
  children: ComponentChildren
}

export function Button({ kind = 'plain', label, isBusy, disabled, onClick, children }: ButtonProps): VNode {
  return (
    <button
      type={onClick ? 'button' : 'submit'}
      class={`button ${kind}`}
      aria-label={label}
      aria-busy={isBusy}
      disabled={disabled}
      onClick={onClick}
    >
      {children}
    </button>
  )
}

export function Copy({ text, what, children = 'Copy' }: { text: string; what: string; children?: string }): VNode {
  const [result, setResult] = useState('')
  useEffect(() => {
    const timer = setTimeout(() => setResult(''), 2000)
    return () => clearTimeout(timer)
  }, [result])
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text)
      setResult('Copied')
    } catch {
      // A page without TLS has no clipboard.
      setResult('Select it by hand')
    }
  }
  return (
    <>
      <Button kind="quiet" label={result ? `${result}: ${what}` : `Copy ${what}`} onClick={copy}>
        {result || children}
      </Button>
      <span class="unseen" aria-live="polite">
        {result}
      </span>
    </>
  )
}
