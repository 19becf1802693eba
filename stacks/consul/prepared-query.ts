import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { duration } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import { isRefusal, type ReadApi, route } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import { flag, noCredential, secretText, text, textMap, textSet, uuid } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import { fromWire, goNames, toWire } from '../provider/wire.ts'
import { defaultDatacenter, placeFields } from './place.ts'

interface ConsulQuery {
  ID: string
  Name: string
  Service: Properties
  Template?: { Type: string }
}

const inputs = z.strictObject({
  name: z.string().optional().meta({ sticky: true }).describe('Empty for a template that catches all names'),
  service: z.string().min(1).describe("Write a template's own `${name.suffix}` as `$${name.suffix}`"),
  tags: textSet.describe('One that starts with `!` excludes'),
  onlyPassing: flag,
  connect: flag,
  near: text,
  ignoreCheckIds: textSet,
  nodeMeta: textMap,
  serviceMeta: textMap,
  failover: z
    .strictObject({
      nearestN: z.int().min(0).default(0),
      datacenters: z.array(z.string()).default([]).describe('In the order to try'),
      targets: z
        .array(z.strictObject({ datacenter: text, peer: text }))
        .meta({ itemName: ['datacenter', 'peer'] })
        .default([])
        .describe('In the order to try. Consul 1.13 or later'),
    })
    .prefault({}),
  dns: z.strictObject({ ttl: duration.optional() }).default({}),
  template: z.strictObject({ type: z.enum(['name_prefix_match']), regexp: text, removeEmptyTags: flag }).optional(),
  session: text.describe('The query goes when this session does'),
  storedToken: secretText.default('').describe('The token that the query runs with'),
  datacenter: placeFields.datacenter,
  token: noCredential,
})

type Inputs = z.output<typeof inputs>

const QUERY_FIELDS = { session: true, storedToken: true, dns: true, template: true } as const
const QUERY = goNames(inputs.pick(QUERY_FIELDS), { storedToken: 'Token', dns: 'DNS', ttl: 'TTL' })
const serviceFields = inputs.omit({ ...QUERY_FIELDS, name: true, datacenter: true })
const SERVICE = goNames(serviceFields, { ignoreCheckIds: 'IgnoreCheckIDs' })

/** What a token without `acl:write` sees in the place of the stored one. */
const HIDDEN_TOKEN = '<hidden>'

export const preparedQuery = defineResource({
  type: 'consul:index/preparedQuery:PreparedQuery',
  description: 'A prepared query. Import ID: its ID.',
  inputs,
  identity: {
    kind: 'assigned',
    autoname: 'name',
    nameField: 'name',
    async findByName({ name = '', template, datacenter }, { api }) {
      if (!name && !template) return undefined
      const all = await api.list<ConsulQuery>('/v1/query', { dc: datacenter })
      const found = all.find(
        ({ Name, Template }) => Name.toLowerCase() === name.toLowerCase() && (Name || Template?.Type),
      )
      return found && { id: found.ID, claim: claimFor(found.ID) }
    },
  },
  fields: { defaults: defaultDatacenter },
  claims: ({ id }) => [claimFor(id)],

  async read({ id, inputs: declared }, { api }) {
    const live = await findQuery(api, id, declared.datacenter)
    if (!live) return undefined
    const rest = fromWire<Inputs>(QUERY, shapeOf(inputs), {
      ...live,
      Template: live.Template?.Type ? live.Template : null,
    })
    return {
      inputs: {
        ...declared,
        ...fromWire<Inputs>(SERVICE, shapeOf(inputs), live.Service),
        ...rest,
        name: live.Name,
        storedToken: (rest.storedToken === HIDDEN_TOKEN && declared.storedToken) || rest.storedToken,
      },
      raw: live,
    }
  },

  async write({ desired, found }, { api }) {
    const { name, session, template, failover, datacenter } = desired.inputs
    if (!name && !template && !session) {
      throw new StackhandError('invalid_document', 'a query without a name needs a session, or has to be a template')
    }
    // An older Consul refuses a field that it does not know, even an empty one.
    const targets = failover.targets.length > 0 ? failover.targets : undefined
    const Service = toWire(SERVICE, shapeOf(inputs), { ...desired.inputs, failover: { ...failover, targets } })
    const body = { ...(toWire(QUERY, shapeOf(inputs), desired.inputs) as object), Name: name, Service }
    const query = { dc: datacenter }
    if (!found) return { id: (await api.send<ConsulQuery>({ method: 'POST', path: '/v1/query', body, query })).ID }
    await api.upsert(route`/v1/query/${found.raw.ID}`, body, query)
    return {}
  },

  async remove({ instance: { id, inputs } }, { api }) {
    await api.delete(route`/v1/query/${id}`, { dc: inputs.datacenter })
  },
})

async function findQuery(api: ReadApi, id: string, dc: string | undefined): Promise<ConsulQuery | undefined> {
  if (!uuid.safeParse(id).success) return undefined
  try {
    return (await api.find<ConsulQuery[]>(route`/v1/query/${id}`, { dc }, /^Query not found/))?.[0]
  } catch (error) {
    // An agent that forwards the call turns the 404 into a 500.
    if (isRefusal(error, /^(rpc error making call: )+Query not found\s*$/)) return undefined
    throw error
  }
}

function claimFor(id: string): Claim {
  return claimOn(`the Consul prepared query ${id}`, 'query', id.toLowerCase())
}
