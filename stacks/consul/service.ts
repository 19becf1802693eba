import { z } from 'zod'
import { StackhandError } from '../../core/util/errors.ts'
import { flag, listBy, objectName, port, text, textMap, textSet } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import { type CatalogCheck, readNodeAndChecks, registration, serviceClaim } from './catalog-api.ts'
import { defaultPlace, placeFields } from './place.ts'
import { check, fromCatalog, toCatalog } from './service-check.ts'
import { confirmReadable } from './visibility.ts'

/** Only a node that runs a Consul agent has this check. */
const MEMBER_CHECK = 'serfHealth'

export const service = defineResource({
  type: 'consul:index/service:Service',
  description: 'A service on a catalog node that runs no Consul agent. Import ID: `NODE/SERVICE_ID`.',
  inputs: z.strictObject({
    name: objectName.optional().meta({ replaces: true, sticky: true }),
    node: objectName.meta({ replaces: true }),
    serviceId: objectName.optional().meta({ replaces: true }).describe('The name by default'),
    address: text.describe("The node's address by default"),
    port: port.default(0),
    tags: textSet,
    meta: textMap,
    weights: z.strictObject({ passing: z.int().min(1).default(1), warning: z.int().min(0).default(1) }).prefault({}),
    enableTagOverride: flag,
    checks: listBy('checkId', check),
    external: z.boolean().optional().describe('Does nothing'),
    ...placeFields,
  }),
  outputs: z.object({ address: z.string() }),
  identity: {
    kind: 'named',
    autoname: 'name',
    importId: ({ id, inputs }) => `${inputs.node}/${id}`,
    async parseImportId(importId) {
      const [, node, serviceId] = /^([^/]+)\/(.+)$/s.exec(importId) ?? []
      if (!serviceId)
        throw new StackhandError('invalid_document', `"${importId}" is not a service's ID, which is NODE/SERVICE_ID`)
      return { id: serviceId, inputs: { node, serviceId } }
    },
    locate: async ({ serviceId = '' }) => ({ id: serviceId }),
  },
  fields: {
    derived: (inputs) => (inputs?.address ? [] : ['address']),
    defaults: async (inputs, context) => ({ ...(await defaultPlace(inputs, context)), serviceId: inputs.name }),
  },
  claims: ({ id, inputs }) => [serviceClaim(inputs, inputs.node, id)],

  async read({ id, inputs }, context) {
    const [node, all] = await readNodeAndChecks(context, inputs)
    const live = node?.Services.find(({ ID }) => ID.toLowerCase() === id.toLowerCase())
    if (node && !live) await confirmReadable(context, inputs, 'service', [inputs.name ?? id])
    if (!node || !live) return undefined
    const checks = all.filter(({ ServiceID }) => ServiceID === live.ID)
    const declared = new Map(inputs.checks.map((one) => [one.checkId, one]))
    const importIds = [`${inputs.node}/${id}`, id]
    return {
      inputs: {
        ...inputs,
        name: live.Service,
        address: live.Address,
        port: live.Port,
        tags: live.Tags ?? [],
        meta: live.Meta ?? {},
        weights: { passing: live.Weights.Passing, warning: live.Weights.Warning },
        enableTagOverride: live.EnableTagOverride,
        checks: checks.map((one) => fromCatalog(one, declared.get(one.CheckID))),
      },
      outputs: { address: live.Address || node.Node.Address },
      objects: [{ claim: serviceClaim(inputs, inputs.node, id), mark: String(live.CreateIndex), importIds }],
      raw: checks,
    }
  },

  async write({ desired: { id, inputs }, found, previous }, context) {
    const { api, note, holds, keeps } = context
    const [node, all] = await readNodeAndChecks(context, inputs)
    if (!node) {
      const advice = 'declare it as a consul:Node and refer to its name'
      throw new StackhandError('not_found', `the Consul node "${inputs.node}" does not exist; ${advice}`)
    }
    if (all.some(({ CheckID }) => CheckID === MEMBER_CHECK)) {
      note(`node "${inputs.node}" runs a Consul agent, which soon removes any service that it did not register itself`)
    }
    const wanted = new Set(inputs.checks.map(({ checkId }) => checkId))
    // A check's ID is unique on its node, so registering it would take it from the service that has it.
    const isOthers = ({ ServiceID }: CatalogCheck): boolean => {
      const claim = serviceClaim(inputs, inputs.node, ServiceID)
      return ServiceID.toLowerCase() !== id.toLowerCase() && (!holds(claim) || keeps(claim))
    }
    const taken = all.find((one) => wanted.has(one.CheckID) && isOthers(one))
    if (taken) {
      const owner = taken.ServiceID ? `the service "${taken.ServiceID}"` : 'the node itself'
      throw new StackhandError(
        'already_exists',
        `the check "${taken.CheckID}" belongs to ${owner}; pick another checkId`,
      )
    }

    const checks = inputs.checks.map((one) => {
      const sameStatus = previous?.inputs.checks.find(({ checkId }) => checkId === one.checkId)?.status === one.status
      return toCatalog(one, id, sameStatus ? found?.raw.find(({ CheckID }) => CheckID === one.checkId) : undefined)
    })
    await api.upsert('/v1/catalog/register', {
      ...registration(inputs, inputs.node),
      Address: node.Node.Address,
      SkipNodeUpdate: true,
      Service: {
        ID: id,
        Service: inputs.name,
        Address: inputs.address,
        Port: inputs.port,
        Tags: inputs.tags,
        Meta: inputs.meta,
        Weights: { Passing: inputs.weights.passing, Warning: inputs.weights.warning },
        EnableTagOverride: inputs.enableTagOverride,
      },
      Checks: checks.map((one) => ({ ...one, Node: inputs.node })),
    })
    for (const { CheckID } of found?.raw.filter((one) => !wanted.has(one.CheckID)) ?? []) {
      await api.upsert('/v1/catalog/deregister', { ...registration(inputs, inputs.node), CheckID })
    }
    return { outputs: { address: inputs.address || node.Node.Address } }
  },

  async remove({ instance: { id, inputs } }, { api }) {
    await api.upsert('/v1/catalog/deregister', { ...registration(inputs, inputs.node), ServiceID: id })
  },
})
