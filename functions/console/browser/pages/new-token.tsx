import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Page } from '../../../../core/model/record.ts'
import { post } from '../lib/api.ts'
import { useResource } from '../lib/use-resource.ts'
import { Dialog } from '../parts/dialog.tsx'
import { Fields, type FormField, useForm } from '../parts/form.tsx'
import { Failure, Loaded, Notice } from '../parts/states.tsx'

export interface MadeToken {
  id: string
  name: string
  token: string
}

const LIFETIMES: [string, string][] = [
  ['1d', 'A day'],
  ['30d', '30 days'],
  ['90d', '90 days'],
  ['365d', 'A year'],
  ['', 'Never'],
]

const NAME: FormField = {
  path: 'name',
  label: 'Name',
  hint: 'Who it acts as, in requests and in the audit log. For approvals it counts as you, who make it.',
}
const OTHERS: FormField[] = [
  { path: 'groups', label: 'Groups', hint: 'Its teams, with commas between.', isOptional: true },
  { path: 'expires', label: 'Expires after', choices: LIFETIMES, initial: '90d' },
]

interface NewTokenProps {
  /** The names of the tokens that there are. */
  taken: string[]
  onMade(made: MadeToken): Promise<void>
  onClose(): void
}

export function NewToken({ taken, onMade, onClose }: NewTokenProps): VNode {
  const known = useResource<Page<string>>('/v1/roles')
  const form = useForm([NAME, ...OTHERS])
  const { name = '', groups = '', expires } = form.values
  const [roles, setRoles] = useState<string[]>([])
  const toggle = (role: string): void =>
    setRoles(roles.includes(role) ? roles.filter((one) => one !== role) : [...roles, role])
  async function create(): Promise<void> {
    const body = {
      name: name.trim(),
      roles,
      groups: groups.split(/[\s,]+/).filter(Boolean),
      expires: expires || undefined,
    }
    const { id, token } = await post<{ id: string; token: string }>('/v1/tokens', body)
    await onMade({ id, name: body.name, token })
  }
  return (
    <Dialog
      title="New token"
      verb="Make the token"
      isReady={name.trim() !== ''}
      onConfirm={() => form.attempt(create)}
      onClose={onClose}
    >
      <Fields form={form} fields={[NAME]} />
      {taken.includes(name.trim()) && (
        <Notice tone="warn" title="A token of this name exists">
          It goes on working. Both act under one name, and own the same stacks.
        </Notice>
      )}
      <fieldset>
        <legend>Roles</legend>
        <Loaded of={known}>
          {({ items }) =>
            items.map((role) => (
              <label key={role}>
                <input type="checkbox" checked={roles.includes(role)} onChange={() => toggle(role)} /> {role}
              </label>
            ))
          }
        </Loaded>
      </fieldset>
      <Fields form={form} fields={OTHERS} />
      <Failure error={form.errors.general} />
    </Dialog>
  )
}
