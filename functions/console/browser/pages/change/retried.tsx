import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { HIDDEN } from '../../../../../core/crypto/secrets.ts'
import type { RequestRecord } from '../../../../../core/model/record.ts'
import { own } from '../../../../../core/util/json.ts'
import type { Parameter } from '../../../../../stacks/templates/parameter-schema.ts'
import { get, route } from '../../lib/api.ts'
import type { Values } from '../../lib/problems.ts'
import { useResource } from '../../lib/use-resource.ts'
import { Loaded, Notice } from '../../parts/states.tsx'
import { pathOf, textOf } from './parameter-fields.ts'

interface RetriedProps {
  parameters: Record<string, Parameter> | undefined
  /** For a stack that exists, only the values that the request changed count as typed. */
  onlyChanged?: boolean
  children(typed: Values): VNode
}

const read = (path: string): Promise<RequestRecord | null> => (path ? get(path) : Promise.resolve(null))

/** Starts a form with the values of the request that the address names, if it names one. */
export function Retried({ parameters, onlyChanged, children }: RetriedProps): VNode {
  // The address gets a request's ID when the form is sent, which must not start it anew.
  const [id] = useState(new URLSearchParams(location.search).get('retry'))
  const request = useResource(id ? route`/v1/requests/${id}` : '', { read })
  function start(record: RequestRecord | null): VNode {
    if (!record) return children({})
    const { stack, target, reason, settings, inputs } = record
    const all = inputs?.values.filter(({ changed }) => changed || !onlyChanged) ?? []
    const isSecret = ({ name, value }: (typeof all)[number]): boolean =>
      value === HIDDEN || Boolean(own(parameters, name)?.secret)
    const secrets = all.filter(isSecret).map(({ name }) => name)
    const values = all
      .filter((one) => !isSecret(one))
      .map(({ name, value }) => [pathOf(name), textOf(value, own(parameters, name))])
    const ttl = String(settings.find(({ path }) => path === 'ttl')?.to ?? '')
    return (
      <>
        {secrets.length > 0 && <Notice tone="warn">Secrets are not kept, so type {secrets.join(', ')} again.</Notice>}
        {children({ stack, target, reason: reason ?? '', ttl, ...Object.fromEntries(values) })}
      </>
    )
  }
  return <Loaded of={request}>{start}</Loaded>
}
