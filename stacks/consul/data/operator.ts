import { z } from 'zod'
import { shapeOf } from '../../../core/input/shape.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { errorBody, isRefusal, route } from '../../provider/api.ts'
import { noCredential, uuid } from '../../provider/fields.ts'
import { defineDataSource } from '../../provider/resource.ts'
import { fromWire, goNames } from '../../provider/wire.ts'
import { confirmNoRoute, defaultDatacenter, placeFields } from '../place.ts'

const [text, yesOrNo, count] = [z.string().default(''), z.boolean().default(false), z.int().default(0)]

const health = z.object({
  healthy: yesOrNo,
  failureTolerance: count,
  servers: z.array(
    z.object({
      id: text,
      name: text,
      address: text,
      version: text,
      serfStatus: text,
      healthy: yesOrNo,
      leader: yesOrNo,
      voter: yesOrNo,
      lastContact: text,
      lastTerm: count,
      lastIndex: count,
      stableSince: text,
    }),
  ),
})

const members = z.array(
  z.object({
    id: text,
    name: text,
    address: text,
    port: count,
    datacenter: text,
    role: text,
    build: text,
    protocol: count,
    status: text,
    rtt: count.describe('In nanoseconds'),
  }),
)

export const getAutopilotHealth = defineDataSource({
  type: 'consul:index/getAutopilotHealth:getAutopilotHealth',
  description: "Reads the servers' health.",
  inputs: z.strictObject({ datacenter: placeFields.datacenter }),
  outputs: health,
  async read(inputs, context) {
    const { datacenter: dc } = await defaultDatacenter(inputs, context)
    // An unhealthy cluster gives its report with the status 429.
    const live = await context.api
      .get('/v1/operator/autopilot/health', { dc })
      .catch((error) =>
        isRefusal(error, 429) && errorBody(error.body).Servers ? errorBody(error.body) : Promise.reject(error),
      )
    return fromWire<z.output<typeof health>>(goNames(health, { id: 'ID' }), shapeOf(health), live)
  },
})

export const getNetworkAreaMembers = defineDataSource({
  type: 'consul:index/getNetworkAreaMembers:getNetworkAreaMembers',
  description: 'Lists the servers in a network area, on Consul Enterprise.',
  inputs: z.strictObject({ uuid, datacenter: placeFields.datacenter, token: noCredential }),
  outputs: z.object({ datacenter: z.string().optional(), members }),
  async read(inputs, context) {
    const { datacenter } = await defaultDatacenter(inputs, context)
    const live = await context.api
      .list(route`/v1/operator/area/${inputs.uuid}/members`, { dc: datacenter })
      .catch(async (error) => {
        await confirmNoRoute(context.api, error)
        throw new StackhandError(
          'unsupported',
          `Consul knows no network area ${inputs.uuid}; only Consul Enterprise has them`,
        )
      })
    const names = goNames(members, { id: 'ID', address: 'Addr', rtt: 'RTT' })
    return { datacenter, members: fromWire<z.output<typeof members>>(names, shapeOf(members), live) }
  },
})
