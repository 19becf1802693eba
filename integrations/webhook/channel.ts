import type { NotifyRoute } from '../../core/config/notify.ts'
import type { Channel } from '../../services/notifications/channel.ts'
import { customRoutesTo, isCustom } from './message.ts'
import { hashOf } from './payload.ts'

/** These say how a stack is now, so a late one would leave its receiver with the wrong idea. */
const STATES = ['stack.drifted', 'stack.in_sync']

/** A route's `url` gets the same signed callback as a request's own, unless the route has headers or a body. */
export function webhookChannel(routes: NotifyRoute[]): Channel {
  const placeOf = (route: NotifyRoute): number => customRoutesTo(route.url, routes).indexOf(route)
  const addressIn = (route: NotifyRoute) => (isCustom(route) ? `${placeOf(route)} ${route.url}` : route.url)
  function receiverAt(address: string): { url: string; route?: number } {
    const custom = routes.find((route) => isCustom(route) && addressIn(route) === address)
    return custom?.url ? { url: custom.url, route: placeOf(custom) } : { url: address }
  }
  return {
    key: 'urls',
    addressIn,
    aboutStack(address, { type, data }) {
      const to = receiverAt(address)
      const isOrdered = to.route !== undefined && STATES.includes(type)
      return { ...to, type, data, ...(isOrdered && { series: hashOf(`${data.stack} ${address}`) }) }
    },
    aboutRequest: (address, type, data) => ({ ...receiverAt(address), type, data }),
  }
}
