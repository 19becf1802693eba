import type { VNode } from 'preact'
import type { Page, StackView } from '../../../../../core/model/record.ts'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import { route } from '../../lib/api.ts'
import { useCan } from '../../lib/me.ts'
import { useResource } from '../../lib/use-resource.ts'
import { count } from '../../lib/words.ts'
import { Notice } from '../../parts/states.tsx'

/** Says how many of a template's stacks are at another version, if any are. */
export function OutdatedStacks({ template: { name, version } }: { template: TemplateView }): VNode | null {
  const { data } = useResource<Page<StackView>>(route`/v1/stacks?template=${name}&outdated=true&brief=true`)
  const mayUpgrade = useCan()('set')
  if (!data?.items.length) return null
  const number = `${data.next ? 'At least ' : ''}${count(data.items.length, 'stack')}`
  return (
    <Notice tone="warn" title={`${number} not at the current version, ${version}`}>
      <div class="row">
        <a href={route`/stacks?template=${`"${name}"`}&outdated=true`}>See which</a>
        {mayUpgrade && <a href={route`/rollouts/new?template=${name}&upgrade=true`}>Upgrade in a rollout</a>}
      </div>
    </Notice>
  )
}
