import { z } from 'zod'
import { duration, parseDuration } from '../../../core/util/duration.ts'
import { route } from '../../provider/api.ts'
import { objectName, textMap } from '../../provider/fields.ts'
import { defineListing } from '../../provider/listing.ts'
import type { CatalogCheck, CatalogNode, CatalogService } from '../catalog-api.ts'
import { placeFields } from '../place.ts'
import { confirmReadable } from '../visibility.ts'
import { node, nodeFields } from './node.ts'
import { queryOf } from './query-options.ts'
import { confirmInCatalog } from './vanished.ts'

interface Health {
  Node: CatalogNode['Node'] & { Datacenter: string }
  Service: CatalogService
  Checks: (CatalogCheck & { Node: string; ServiceName: string; ServiceTags: string[] | null })[]
}

const [text, names] = [z.string(), z.array(z.string())]

const result = z.object({
  nodes: z.array(node.extend({ datacenter: text })),
  services: z.array(
    z.object({ id: text, name: text, address: text, port: z.int(), tags: names, meta: z.record(text, text) }),
  ),
  checks: z.array(
    z.object({
      id: text,
      name: text,
      node: text,
      status: text,
      notes: text,
      output: text,
      serviceId: text,
      serviceName: text,
      serviceTags: names,
    }),
  ),
})

export const getServiceHealth = defineListing({
  type: 'consul:index/getServiceHealth:getServiceHealth',
  description: "Lists a service's instances with their checks.",
  inputs: z.strictObject({
    name: objectName,
    passing: z.boolean().default(true).describe('Only the healthy ones'),
    waitFor: duration
      .refine((limit) => !(parseDuration(limit) > parseDuration('15m')), 'cannot be more than 15m')
      .optional()
      .describe('With `passing`, how long to wait for there to be one'),
    tag: z.string().optional(),
    filter: z.string().optional().meta({ code: true }).describe("An expression in Consul's filter language"),
    near: objectName.optional().describe('A node to sort by distance from'),
    nodeMeta: textMap,
    datacenter: placeFields.datacenter,
  }),
  outputs: z.object({ datacenter: text, results: z.array(result) }),

  async read({ name, passing, waitFor: limit, tag, filter, ...options }, context) {
    const query = await queryOf(options, context)
    const narrowed = { ...query, tag: tag || undefined, filter, passing: passing || undefined }
    const look = (): Promise<Health[]> => context.api.list(route`/v1/health/service/${name}`, narrowed)
    const some = async (): Promise<Health[] | undefined> =>
      look().then((found) => (found.length > 0 ? found : undefined))
    let all = await look()
    if (all.length === 0) {
      const place = { datacenter: query.dc, namespace: context.api.settings.namespace }
      await confirmReadable(context, place, 'service', [name])
      if (passing && limit) all = await context.waitFor(`a healthy instance of the service "${name}"`, some, limit)
    }
    return { datacenter: query.dc, results: all.map(resultOf) }
  },
  namesIn: ({ results }) => results.flatMap(({ nodes }) => nodes.map(({ name }) => name)),
  confirmGone: confirmInCatalog('node'),
})

function resultOf({ Node, Service, Checks }: Health): z.output<typeof result> {
  const { ID: id, Service: name, Address: address, Port: port } = Service
  return {
    nodes: [{ ...nodeFields(Node), datacenter: Node.Datacenter }],
    services: [{ id, name, address, port, tags: Service.Tags ?? [], meta: Service.Meta ?? {} }],
    checks: Checks.map((check) => ({
      id: check.CheckID,
      name: check.Name,
      node: check.Node,
      status: check.Status,
      notes: check.Notes,
      output: check.Output,
      serviceId: check.ServiceID,
      serviceName: check.ServiceName,
      serviceTags: check.ServiceTags ?? [],
    })),
  }
}
