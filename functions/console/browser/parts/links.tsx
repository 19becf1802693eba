import type { ComponentChildren, VNode } from 'preact'
import { route } from '../lib/api.ts'

export function StackLink({ name }: { name: string }): VNode {
  return <a href={route`/stacks/${name}`}>{name}</a>
}

export function RequestLink({ id, children }: { id: string; children: ComponentChildren }): VNode {
  return <a href={route`/requests/${id}`}>{children}</a>
}
