import type { ComponentChildren, VNode } from 'preact'
import { route } from '../lib/api.ts'

export function StackLink({ name }: { name: string }): VNode {
  return <a href={route`/stacks/${name}`}>{name}</a>
}

/** The audit log has a rollout's ID where it would have a request's. */
export function RequestLink({ id, children }: { id: string; children: ComponentChildren }): VNode {
  return <a href={route`/${id.startsWith('rol_') ? 'rollouts' : 'requests'}/${id}`}>{children}</a>
}
