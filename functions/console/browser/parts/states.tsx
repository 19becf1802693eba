import type { ComponentChildren, VNode } from 'preact'
import { printable } from '../../../../core/render/text.ts'
import type { Resource } from '../lib/use-resource.ts'
import { capital } from '../lib/words.ts'
import type { Tone } from './badge.tsx'
import { Button } from './button.tsx'

const REFUSALS: Record<number, string> = { 400: 'That cannot be asked', 403: 'Not permitted', 404: 'Not found' }

export function Notice({ tone, title, children }: { tone: Tone; title?: string; children?: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {title && <strong>{title}</strong>}
      {children && <div>{children}</div>}
    </div>
  )
}

export function Failure({ error }: { error: { message: string } | undefined }): VNode | null {
  return error ? <Notice tone="bad">{printable(error.message)}</Notice> : null
}

export function Warnings({ texts }: { texts: (string | null | undefined)[] }): VNode {
  const warning = (text: string): VNode => <Notice tone="warn">{printable(capital(text))}</Notice>
  return <>{texts.map((text) => text && warning(text))}</>
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  )
}

export function Loading(): VNode {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  )
}

/** Shows data once it is there, and until then why it is not. */
export function Loaded<Data>({ of, children }: { of: Resource<Data>; children(data: Data): ComponentChildren }): VNode {
  const { data, error, reload } = of
  if (data !== undefined) {
    return (
      <>
        {error && (
          <Notice tone="warn" title="This may be out of date">
            {printable(error.message)}
          </Notice>
        )}
        {children(data)}
      </>
    )
  }
  if (!error) return <Loading />
  return (
    <div class="empty" role="alert">
      <strong>{REFUSALS[error.status] ?? 'This cannot be loaded'}</strong>
      <div>{printable(error.message.startsWith('there') ? capital(error.message) : error.message)}</div>
      {!REFUSALS[error.status] && <Button onClick={reload}>Try again</Button>}
    </div>
  )
}
