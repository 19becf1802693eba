import type { VNode } from 'preact'
import type { StackView } from '../../../../../core/model/record.ts'
import { own } from '../../../../../core/util/json.ts'
import type { StackChoices } from '../../../../../services/stacks/choices.ts'
import { withQuery } from '../../lib/location.ts'
import { useMe } from '../../lib/me.ts'
import type { Values } from '../../lib/problems.ts'
import { useForm } from '../../parts/form.tsx'
import { Notice } from '../../parts/states.tsx'
import { givenFor, parameterField, variableField, variableFrom } from '../change/parameter-fields.ts'
import { Preview, Settings } from '../change/preview.tsx'
import { Retried } from '../change/retried.tsx'
import { SENDING, Sending, sendingOf } from '../change/sending.tsx'
import { useProposal } from '../change/use-proposal.ts'

interface EditProps {
  stack: StackView
  choices: StackChoices
  wantsUpgrade: boolean
}

const versionIn = ({ choices, wantsUpgrade }: EditProps) => (wantsUpgrade && choices.upgrade) || choices.current

/** The form for a stack's parameters or variables, and for the version of its template. */
export function Edit(props: EditProps): VNode {
  return (
    <Retried parameters={versionIn(props)?.template.parameters} onlyChanged>
      {(typed) => <EditForm {...props} typed={typed} />}
    </Retried>
  )
}

function EditForm(props: EditProps & { typed: Values }): VNode {
  const { stack, choices, typed } = props
  const [me, version] = [useMe(), versionIn(props)]
  const parameters = version?.template.parameters
  const fields = version
    ? Object.entries(version.template.parameters).map(([name, parameter]) =>
        parameterField(name, parameter, me, own(version.values, name)),
      )
    : Object.entries(choices.variables).map(([name, value]) => variableField(name, value))
  const form = useForm([...fields, ...SENDING], typed)
  // Only what this person has changed is sent, so the rest stays as others have set it, or follows its default.
  const had = version?.values ?? choices.variables
  const set = fields
    .filter(({ path, label, initial }) => form.values[path] !== (Object.hasOwn(had, label) ? (initial ?? '') : ''))
    .map(({ path, label }) => {
      const text = form.values[path] ?? ''
      return [label, version ? givenFor(own(parameters, label), text) : variableFrom(text, own(had, label))]
    })
  const isUpgrade = version !== null && version === choices.upgrade
  const change = { stack: stack.name, set: Object.fromEntries(set), upgrade: isUpgrade || undefined }
  const proposal = useProposal(change, { stack })
  return (
    <div class="columns form">
      <Settings form={form} proposal={proposal} fields={fields}>
        <Versions choices={choices} isUpgrade={isUpgrade} />
      </Settings>
      <Preview form={form} proposal={proposal} verb={isUpgrade ? 'Upgrade' : 'Apply'} rest={sendingOf(form.values)}>
        <Sending form={form} />
      </Preview>
    </div>
  )
}

function Versions({ choices: { current, upgrade }, isUpgrade }: { choices: StackChoices; isUpgrade: boolean }) {
  if (!current || !upgrade) return null
  const [from, to] = [current.template.version, upgrade.template.version]
  return (
    <Notice
      tone="warn"
      title={isUpgrade ? `This upgrades it from ${from} to ${to}` : 'Its template has a newer version'}
    >
      <a href={withQuery({ edit: isUpgrade ? 'values' : 'upgrade' })}>
        {isUpgrade ? `Stay at ${from}` : `Upgrade to ${to}`}
      </a>
    </Notice>
  )
}
