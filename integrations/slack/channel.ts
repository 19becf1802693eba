import type { Channel } from '../../services/notifications/channel.ts'
import { once, requestMessage } from './sync-tasks.ts'

export const slackChannel: Channel = {
  key: 'channels',
  isForPeople: true,
  addressIn: ({ slack }) => slack,
  aboutStack: (channel, event) => once({ kind: 'notice', channel, ...event }),
  aboutRequest: (channel, _, { id }) => requestMessage({ request: id, channel }),
}
