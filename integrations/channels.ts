import type { Config } from '../core/config/schema.ts'
import { createNotifier } from '../services/notifications/notify.ts'
import type { Notifier } from '../store/outbox/notifier.ts'
import { slackChannel } from './slack/channel.ts'
import { webhookChannel } from './webhook/channel.ts'

export const notifierFor = ({ notify }: Config): Notifier =>
  createNotifier(notify, [webhookChannel(notify), slackChannel])
