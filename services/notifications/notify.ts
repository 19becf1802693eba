import { type NotifyRoute, routesFor, takesRollouts } from '../../core/config/notify.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { unique } from '../../core/util/json.ts'
import type { Prepared } from '../../store/outbox/deliveries.ts'
import type { Notifier } from '../../store/outbox/notifier.ts'
import type { Store } from '../../store/store.ts'
import type { Channel } from './channel.ts'
import { routedRollout } from './routed-rollout.ts'

export function createNotifier(routes: NotifyRoute[], channels: Channel[]): Notifier {
  const addresses = (channel: Channel, type: string, about: Parameters<typeof routesFor>[2], among = routes) =>
    unique(routesFor(among, type, about).flatMap((route) => channel.addressIn(route) ?? []))
  return {
    receivers: (type, about) => Object.fromEntries(channels.map((one) => [one.key, addresses(one, type, about)])),
    aboutStack: (event) =>
      channels.flatMap((one) => addresses(one, event.type, event.data).map((to) => one.aboutStack(to, event))),
    aboutRequest(record, callbackUrl) {
      const type = `request.${record.status}`
      return channels.flatMap((channel) =>
        addresses(channel, type, record, routesOf(channel, record))
          .filter((to) => to !== callbackUrl)
          .map((to) => channel.aboutRequest(to, type, record)),
      )
    },
    aboutRollout(record, callbackUrl) {
      const type = `rollout.${record.status}`
      return channels.flatMap((channel) => {
        const types = channel.isForPeople ? [type, `request.${record.status}`] : [type]
        return unique(types.flatMap((one) => addresses(channel, one, record)))
          .filter((to) => to !== callbackUrl)
          .map((to) => channel.aboutRequest(to, type, routedRollout(record, routes, channel, to)))
      })
    },
  }

  /** Whoever hears of a rollout as a whole hears of its requests only when one needs a person for itself. */
  function routesOf({ isForPeople }: Channel, { rollout, action, status }: RequestRecord): NotifyRoute[] {
    const needsPerson = status === 'awaiting_promotion' || (status === 'awaiting_approval' && action === 'rollback')
    if (!rollout || needsPerson) return routes
    return isForPeople || action === 'plan' ? [] : routes.filter((route) => !takesRollouts(route))
  }
}

/** The messages that tell of an event of a stack, for the script that stores the event. */
export function messagesAbout(
  { deliveries, notifier }: Pick<Store, 'deliveries' | 'notifier'>,
  { id, name, target, owner, settings: { callbackUrl: url } }: StackRecord,
  type: string,
  details: object,
  audience = { routes: true, callback: true },
): Prepared[] {
  const data = { stack: name, target, owner, changes: [], ...details }
  const routed = Object.values(notifier.receivers(type, data)).flat()
  return deliveries.prepareAll([
    ...(audience.callback && url && !routed.includes(url) ? [{ url, type, data }] : []),
    ...(audience.routes ? notifier.aboutStack({ type, stackId: id, data }) : []),
  ])
}
