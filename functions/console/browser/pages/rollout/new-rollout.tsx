import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Page as Items } from '../../../../../core/model/record.ts'
import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { countStacks } from '../../../../../core/render/rollout-brief.ts'
import { sameJson } from '../../../../../core/util/json.ts'
import { someNames } from '../../../../../core/util/shorten.ts'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import { post, route } from '../../lib/api.ts'
import { navigate, useLocation } from '../../lib/location.ts'
import type { Values } from '../../lib/problems.ts'
import { useResource } from '../../lib/use-resource.ts'
import { Button } from '../../parts/button.tsx'
import { Fields, REASON, useForm } from '../../parts/form.tsx'
import { Card, Facts, Page } from '../../parts/page.tsx'
import { Empty, Failure, Loaded } from '../../parts/states.tsx'
import { onValuesField, rolloutFields, rolloutOf } from './form.ts'
import { Groups } from './groups.tsx'
import { RolloutRemarks } from './rollout.tsx'
import { useRollout } from './use-rollout.ts'
import { Waves } from './waves.tsx'

const ROLLOUTS = '/v1/rollouts'

/** A plan's ID, and what was typed for it. */
interface Planned {
  id: string
  values: Values
}

export function NewRolloutPage(): VNode {
  const templates = useResource<Items<TemplateView>>('/v1/templates').data?.items.map(({ name }) => name) ?? []
  const fields = rolloutFields(templates, useLocation().searchParams)
  // It keeps no draft, since any value may be a secret.
  const form = useForm(fields)
  const [made, setMade] = useState<Planned>()
  const planned = sameJson(made?.values, form.values) ? made : undefined
  function plan(event: Event): void {
    event.preventDefault()
    void form.attempt(async () => {
      setMade(undefined)
      const { id } = await post<RolloutRecord>(ROLLOUTS, { ...rolloutOf(form.values), action: 'plan' }).catch(
        onValuesField,
      )
      setMade({ id, values: form.values })
    })
  }
  return (
    <Page title="New rollout" under={['Rollouts', '/rollouts']} lead="One change over many stacks, in waves.">
      <div class="columns form">
        <Card title="Settings">
          <form class="body flow" onSubmit={plan} noValidate>
            <Fields form={form} fields={fields} />
            <Failure error={form.errors.general} />
            <Button kind={planned ? 'plain' : 'primary'} isBusy={form.isBusy}>
              Show the plan
            </Button>
          </form>
        </Card>
        {planned ? (
          <Preview key={planned.id} {...planned} />
        ) : (
          <Card title="Plan">
            <Empty title={made ? 'The settings have changed' : 'No plan yet'}>
              “Show the plan” plans every stack. It changes nothing.
            </Empty>
          </Card>
        )}
      </div>
    </Page>
  )
}

function Preview({ id, values }: Planned): VNode {
  return (
    <div class="flow">
      <Loaded of={useRollout(id)}>
        {(rollout) => (
          <>
            <RolloutRemarks rollout={rollout} />
            <Groups rollout={rollout} />
            {rollout.status === 'failed' && <Waves rollout={rollout} />}
            {rollout.status === 'succeeded' && <Start planned={rollout} values={values} />}
          </>
        )}
      </Loaded>
    </div>
  )
}

function Start({ planned: { id, plan, stacks }, values }: { planned: RolloutRecord; values: Values }): VNode {
  const form = useForm([REASON])
  function start(event: Event): void {
    event.preventDefault()
    const body = { ...rolloutOf(values), reason: form.values.reason?.trim() || undefined, ifPlan: plan }
    void form.attempt(async () => {
      // With the key, a second click after a lost answer leads to the same rollout.
      const sent = await post<RolloutRecord>(ROLLOUTS, body, { 'idempotency-key': id })
      navigate(route`/rollouts/${sent.id}`)
    })
  }
  const waves = [...Map.groupBy(stacks, ({ wave }) => `Wave ${wave}`)]
  return (
    <Card title="Waves">
      <Facts of={Object.fromEntries(waves.map(([wave, all]) => [wave, someNames(all.map(({ stack }) => stack))]))} />
      <form class="body flow" onSubmit={start} noValidate>
        <Fields form={form} fields={[REASON]} />
        <Failure error={form.errors.general} />
        <Button kind="primary" isBusy={form.isBusy}>
          Roll out to {countStacks(stacks)}
        </Button>
      </form>
    </Card>
  )
}
