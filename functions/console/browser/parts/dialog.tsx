import type { ComponentChildren, VNode } from 'preact'
import { useId, useLayoutEffect, useRef } from 'preact/hooks'
import { useAction } from '../lib/use-action.ts'
import { Button, type ButtonKind } from './button.tsx'
import { Failure } from './states.tsx'

interface DialogProps {
  title: string
  /** The text of the button that does it. */
  verb: string
  kind?: ButtonKind
  isReady?: boolean
  isWide?: boolean
  /** If it fails, the dialog stays and says why. It also stays if this gives `false`. */
  onConfirm(): Promise<unknown>
  onClose(): void
  children: ComponentChildren
}

/** Asks before something is done. The browser's own dialog keeps the focus in, and gives it back. */
export function Dialog(props: DialogProps): VNode {
  const { title, verb, kind = 'primary', isReady = true, isWide, onConfirm, onClose, children } = props
  const [id, action, dialog] = [useId(), useAction(), useRef<HTMLDialogElement>(null)]
  useLayoutEffect(() => dialog.current?.showModal(), [])
  const close = (): void => dialog.current?.close()
  function submit(event: Event): void {
    event.preventDefault()
    if (isReady) void action.run(() => onConfirm().then((result) => result === false || close()))
  }
  // What has been sent cannot be called back, so there is no way out that would suggest it.
  const stayIfBusy = (event: Event): void => void (action.isBusy && event.preventDefault())
  return (
    <dialog
      ref={dialog}
      class={isWide ? 'wide' : undefined}
      aria-labelledby={id}
      onCancel={stayIfBusy}
      onClose={onClose}
    >
      <form class="flow" onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        <Failure error={action.error} />
        <div class="row end">
          <Button onClick={close} disabled={action.isBusy}>
            Go back
          </Button>
          <Button kind={kind} isBusy={action.isBusy} disabled={!isReady}>
            {verb}
          </Button>
        </div>
      </form>
    </dialog>
  )
}
