import type { VNode } from 'preact'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import { route } from '../../lib/api.ts'
import { useCan, useMe } from '../../lib/me.ts'
import type { Values } from '../../lib/problems.ts'
import { useResource } from '../../lib/use-resource.ts'
import { useForm } from '../../parts/form.tsx'
import { Page } from '../../parts/page.tsx'
import { Loaded } from '../../parts/states.tsx'
import { Preview, Settings } from '../change/preview.tsx'
import { Retried } from '../change/retried.tsx'
import { useProposal } from '../change/use-proposal.ts'
import { Commands } from './commands.tsx'
import { fieldsOf, requestOf, withAllProblems } from './form.ts'
import { OutdatedStacks } from './version.tsx'

export function TemplatePage({ name }: { name: string }): VNode {
  const template = useResource<TemplateView>(route`/v1/templates/${name}`)
  const mayRead = useCan()('read')
  return (
    <Page title={name} under={['Catalog', '/catalog']} lead={template.data?.description}>
      {template.data && mayRead && <OutdatedStacks template={template.data} />}
      <Loaded of={template}>
        {(data) => (
          <Retried parameters={data.parameters}>{(typed) => <TemplateForm template={data} typed={typed} />}</Retried>
        )}
      </Loaded>
    </Page>
  )
}

function TemplateForm({ template, typed }: { template: TemplateView; typed: Values }): VNode {
  const fields = fieldsOf(template, useMe())
  const [form, mayCreate] = [useForm(fields, typed), useCan()('apply')]
  const request = requestOf(template, fields, form.values)
  const proposal = useProposal(request, { onlyPlans: !mayCreate })
  const plan = (): Promise<void> =>
    proposal.plan().catch(async (error) => Promise.reject(await withAllProblems(error, request)))
  return (
    <div class="columns form">
      <Settings form={form} proposal={{ ...proposal, plan }} fields={fields} />
      <div class="flow">
        <Preview form={form} proposal={proposal} verb={mayCreate ? `Create ${request.stack}` : undefined} />
        <Commands request={request} template={template} />
      </div>
    </div>
  )
}
