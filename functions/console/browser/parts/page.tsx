import type { ComponentChildren, VNode } from 'preact'
import { useId, useLayoutEffect } from 'preact/hooks'
import { lastSeen } from '../lib/location.ts'

interface PageProps {
  title: string
  /** The list that it belongs to. */
  under?: [title: string, path: string]
  badge?: ComponentChildren
  lead?: ComponentChildren
  actions?: ComponentChildren
  children: ComponentChildren
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · stackhand`
  }, [title])
}

export function Page({ title, under, badge, lead, actions, children }: PageProps): VNode {
  useTitle(title)
  return (
    <>
      <div class="heading">
        <div>
          {under && (
            <a class="crumb" href={lastSeen(under[1])}>
              {under[0]}
            </a>
          )}
          <div class="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {lead && <p class="muted">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
      {children}
    </>
  )
}

interface CardProps {
  title: string
  aside?: ComponentChildren
  children: ComponentChildren
}

export function Card({ title, aside, children }: CardProps): VNode {
  const id = useId()
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <div class="row">{aside}</div>
      </header>
      {children}
    </section>
  )
}

/** Names and values. One without a value is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  )
}
