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
  /** Only the messages of a route with its own format are kept in order. */
  function seriesOf(stack: string, address: string): { series?: string } {
    return receiverAt(address).route === undefined ? {} : { series: hashOf(`${stack} ${address}`) }
  }
  return {
    key: 'urls',
    addressIn,
    aboutStack(address, { type, data }) {
      return { ...receiverAt(address), type, data, ...(STATES.includes(type) && seriesOf(data.stack, address)) }
    },
    aboutRequest(address, type, data) {
      // A stack's end is also the end of its drift.
      const isGone = type === 'request.succeeded' && 'stack' in data && data.action === 'destroy'
      return { ...receiverAt(address), type, data, ...(isGone && seriesOf(data.stack, address)) }
    },
  }
}
