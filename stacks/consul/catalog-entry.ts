import { z } from 'zod'
import { listBy, noCredential, objectName, port, text, textSet } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import {
  type CatalogNode,
  type CatalogService,
  contentsOf,
  nodeClaim,
  readNode,
  registration,
  serviceClaim,
} from './catalog-api.ts'
import { defaultDatacenter, placeFields } from './place.ts'
import { confirmReadable } from './visibility.ts'

const service = z.strictObject({
  name: objectName,
  id: objectName.optional().describe('The name by default'),
  address: text,
  port: port.default(0),
  tags: textSet,
})

const inputs = z
  .strictObject({
    node: objectName.meta({ replaces: true }),
    address: z.string().min(1).meta({ replaces: true }),
    services: listBy(['name', 'id'], service).meta({ replaces: true }),
    datacenter: placeFields.datacenter,
    token: noCredential,
  })
  .refine(({ services }) => new Set(services.map(keyOf)).size === services.length, {
    path: ['services'],
    message: 'has two services with one ID',
  })

type Service = z.output<typeof service>

export const catalogEntry = defineResource({
  type: 'consul:index/catalogEntry:CatalogEntry',
  description:
    "A node with some services; `Node` and `Service` can do more. Others' services on the node are left alone, and keep the node when it is deleted. Import ID: the node's name.",
  inputs,
  identity: {
    kind: 'named',
    parseImportId: async (node) => ({ inputs: { node } }),
    locate: async ({ node }) => ({ id: node }),
  },
  fields: { defaults: defaultDatacenter },
  claims: ({ inputs }) => [
    nodeClaim(inputs, inputs.node),
    ...inputs.services.map((one) => serviceClaim(inputs, inputs.node, keyOf(one))),
  ],

  async read({ inputs }, context) {
    const { node } = inputs
    const raw = await readNode(context, inputs, node)
    if (!raw) return undefined
    const missing = inputs.services.filter((one) => !storedAs(raw, one)).map(({ name }) => name)
    await confirmReadable(context, inputs, 'service', missing)
    const own = inputs.services.flatMap((one) => storedAs(raw, one) ?? [])
    return {
      inputs: {
        ...inputs,
        address: raw.Node.Address,
        services: raw.Services.map(({ Service, ID, Address, Port, Tags }) => {
          return { name: Service, id: ID, address: Address, port: Port, tags: Tags ?? [] }
        }),
      },
      objects: [
        { claim: nodeClaim(inputs, node), mark: String(raw.Node.CreateIndex), importIds: [node] },
        ...own.map(({ ID, CreateIndex }) => ({
          claim: serviceClaim(inputs, node, ID),
          mark: String(CreateIndex),
          importIds: [node],
        })),
      ],
      raw,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const { ID, TaggedAddresses, Meta: NodeMeta } = found?.raw.Node ?? {}
    const node = { ...registration(inputs, inputs.node), Address: inputs.address, ID, TaggedAddresses, NodeMeta }
    await api.upsert('/v1/catalog/register', node)
    for (const { name, id = name, address, port, tags } of inputs.services) {
      await api.upsert('/v1/catalog/register', {
        ...node,
        Service: {
          ...(found && storedAs(found.raw, { name, id })),
          ID: id,
          Service: name,
          Address: address,
          Port: port,
          Tags: tags,
        },
      })
    }
  },

  async remove({ instance: { inputs }, live: { raw } }, { api, keeps, note }) {
    const [place, claim] = [registration(inputs, inputs.node), nodeClaim(inputs, inputs.node)]
    const going = inputs.services
      .flatMap((one) => storedAs(raw, one)?.ID ?? [])
      .filter((id) => !keeps(serviceClaim(inputs, inputs.node, id)))
    const theirs = (ids: string[]): string[] => ids.filter((id) => !going.includes(id))
    const seen = { services: raw.Services.map(({ ID }) => ID).sort(), checks: [] }
    const stays = keeps(claim) || theirs(seen.services).length > 0
    const { services, checks } = stays ? seen : await contentsOf(api, inputs, inputs.node)
    for (const ServiceID of going) await api.upsert('/v1/catalog/deregister', { ...place, ServiceID })
    if (keeps(claim)) return
    const others = theirs(services)
    if (others.length > 0) note(`${claim.title} stays, for the services ${others.join(', ')}`)
    else if (checks.length > 0) note(`${claim.title} stays, for the checks ${checks.join(', ')}`)
    else await api.upsert('/v1/catalog/deregister', place)
  },

  diff: {
    normalize(wanted, { inputs: live }, before) {
      const declared = [...wanted.services, ...before.services]
      const services = live.services.flatMap((now) => {
        const own = declared.find((one) => keyOf(one) === keyOf(now))
        return own ? { ...now, id: own.id ?? (now.name === own.name ? undefined : now.id) } : []
      })
      return { ...live, services }
    },
  },
  lifecycle: { overwrites: true, removesInPart: true },
})

/** Consul ignores case in a service's ID. */
function keyOf({ name, id = name }: Pick<Service, 'name' | 'id'>): string {
  return id.toLowerCase()
}

function storedAs({ Services }: CatalogNode, declared: Pick<Service, 'name' | 'id'>): CatalogService | undefined {
  return Services.find(({ ID }) => ID.toLowerCase() === keyOf(declared))
}
