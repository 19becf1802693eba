import type { VNode } from 'preact'
import type { Freeze, Page } from '../../../../core/model/record.ts'
import { printable } from '../../../../core/render/text.ts'
import { fitsAny } from '../../../../core/util/glob.ts'
import { useResource } from '../lib/use-resource.ts'
import { Notice } from './states.tsx'
import { Time } from './time.tsx'

/** The freezes that would hold a change to this stack. */
export function FreezesOn({ stack, target }: { stack: string; target: string }): VNode {
  const all = useResource<Page<Freeze>>('/v1/freezes', { live: true }).data?.items ?? []
  const holding = all.filter(({ targets, stacks }) => fitsAny(targets, target) && fitsAny(stacks, stack))
  return (
    <>
      {holding.map(({ id, by, reason, until }) => (
        <Notice key={id} tone="warn" title={`Frozen by ${by}: ${printable(reason)}`}>
          A change to this stack waits until {until ? <Time at={until} form="exact" /> : 'the freeze is lifted'}.
        </Notice>
      ))}
    </>
  )
}
