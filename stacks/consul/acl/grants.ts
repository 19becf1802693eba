import { z } from 'zod'
import { shapeOf } from '../../../core/input/shape.ts'
import type { ReadApi } from '../../provider/api.ts'
import { listBy, text, textSet } from '../../provider/fields.ts'
import { fromWire, goNames, toWire } from '../../provider/wire.ts'
import type { Place } from '../place.ts'
import { fromLinks, type Link, toLinks } from './api.ts'

/** What a role or a token may do. */
export const grants = z.strictObject({
  policies: textSet.describe('IDs or names'),
  serviceIdentities: listBy('serviceName', z.strictObject({ serviceName: z.string().min(1), datacenters: textSet })),
  nodeIdentities: listBy(
    ['nodeName', 'datacenter'],
    z.strictObject({ nodeName: z.string().min(1), datacenter: z.string().min(1) }),
  ).describe('Consul 1.8.1 or later'),
  templatedPolicies: listBy(
    ['templateName', 'templateVariables.name'],
    z.strictObject({
      templateName: z.string().min(1),
      templateVariables: z.strictObject({ name: text }).prefault({}),
      datacenters: textSet,
    }),
  ).describe('Consul 1.17 or later'),
})

export type Grants = z.output<typeof grants>

export interface ConsulGrants {
  Policies?: Link[] | null
}

const IDENTITIES = goNames(grants.omit({ policies: true }))

export function fromGrants(live: ConsulGrants): Grants {
  return { ...fromWire<Grants>(IDENTITIES, shapeOf(grants), live), policies: fromLinks(live.Policies) }
}

export async function toGrants(api: ReadApi, inputs: Grants & Place): Promise<object> {
  const templatedPolicies = inputs.templatedPolicies.map((one) => {
    return { ...one, templateVariables: one.templateVariables.name ? one.templateVariables : undefined }
  })
  const lists = toWire(IDENTITIES, shapeOf(grants), { ...inputs, templatedPolicies }) as Record<string, unknown[]>
  // An older Consul refuses a field that it does not know, even an empty one.
  const used = Object.entries(lists).filter(([, list]) => list.length > 0)
  return { ...Object.fromEntries(used), Policies: await toLinks(api, 'policy', inputs, inputs.policies) }
}
