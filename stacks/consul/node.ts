import { z } from 'zod'
import { StackhandError } from '../../core/util/errors.ts'
import { noCredential, objectName, textMap } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { contentsOf, nodeClaim, readNode, registration } from './catalog-api.ts'
import { defaultDatacenter, placeFields } from './place.ts'

export const node = defineResource({
  type: 'consul:index/node:Node',
  description: 'A node in the catalog, for services that run no Consul agent. Import ID: its name.',
  inputs: z.strictObject({
    name: objectName.optional().meta({ replaces: true, sticky: true }),
    address: z.string().min(1).meta({ replaces: true }).describe('Its services survive a change'),
    meta: textMap,
    datacenter: placeFields.datacenter,
    partition: placeFields.partition,
    token: noCredential,
  }),
  identity: byName,
  fields: { defaults: defaultDatacenter },
  claims: ({ id, inputs }) => [nodeClaim(inputs, id)],

  async read({ id, inputs }, context) {
    const raw = await readNode(context, inputs, id)
    if (!raw) return undefined
    return {
      inputs: { ...inputs, name: id, address: raw.Node.Address, meta: raw.Node.Meta ?? {} },
      objects: [{ claim: nodeClaim(inputs, id), mark: String(raw.Node.CreateIndex), importIds: [id] }],
      raw,
    }
  },

  async write({ desired: { id, inputs }, found }, { api }) {
    await api.upsert('/v1/catalog/register', {
      ...registration(inputs, id),
      ID: found?.raw.Node.ID,
      TaggedAddresses: found?.raw.Node.TaggedAddresses,
      Address: inputs.address,
      NodeMeta: inputs.meta,
    })
  },

  async remove({ instance: { id, inputs }, successor }, { api }) {
    const claim = nodeClaim(inputs, id)
    // Deregistering takes every service with it, so a successor of the same name is registered over the old node.
    if (successor && nodeClaim(successor.inputs, successor.id).key === claim.key) return
    const { services, checks } = await contentsOf(api, inputs, id)
    const [kind, names] = services.length > 0 ? ['services', services] : ['checks', checks]
    if (names.length > 0) {
      const message = `${claim.title} still has the ${kind} ${names.join(', ')}, which would be deleted with it`
      throw new StackhandError('in_use', `${message}; deregister them first, or release the node`)
    }
    await api.upsert('/v1/catalog/deregister', registration(inputs, id))
  },

  lifecycle: { overwrites: true },
})
