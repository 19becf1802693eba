import type { NotifyRoute } from '../../core/config/notify.ts'
import { HIDDEN } from '../../core/crypto/secrets.ts'
import { evaluateBody, MUST_GIVE } from '../../core/model/message-body.ts'
import { firstLine, forCel } from '../../core/model/policy.ts'
import { type CallbackEvent, detailsOf, linkOf, titleOf } from '../../core/render/event.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { toJson } from './mapping.ts'

/** Whether a route's message is more than the plain callback. */
export function isCustom({ headers, body }: NotifyRoute): boolean {
  return headers !== undefined || body !== undefined
}

/** A stored message names its route by its place among these, so that only workers need the route's credentials. */
export function customRoutesTo(url: string | undefined, routes: NotifyRoute[]): NotifyRoute[] {
  return routes.filter((route) => route.url === url && isCustom(route))
}

/** The JSON that a route sends for an event. */
export function renderBody(
  { body, secrets = {} }: Pick<NotifyRoute, 'body' | 'secrets'>,
  event: CallbackEvent,
  publicUrl: string | undefined,
): string {
  if (body === undefined) return JSON.stringify(event)
  try {
    const value = toJson(
      evaluateBody(body, {
        eventType: event.type,
        timestamp: event.timestamp ?? '',
        data: forCel(event.data),
        link: linkOf(event, publicUrl),
        secrets,
        get title() {
          return describe(event, titleOf)
        },
        get details() {
          return describe(event, detailsOf)
        },
      }),
    )
    if (typeof value !== 'object' || value === null) throw new Error(`it ${MUST_GIVE}`)
    return JSON.stringify(value)
  } catch (error) {
    // CEL's errors quote the values that they are about.
    const why = Object.values(secrets).reduce((text, secret) => text.replaceAll(secret, HIDDEN), firstLine(error))
    throw new StackhandError('invalid_config', `the notify route's body failed on this ${event.type}: ${why}`)
  }
}

/** An event that was written by hand, for a preview, may be too bare for this. That matters only to a body which asks. */
function describe(event: CallbackEvent, render: (event: CallbackEvent) => string): string {
  try {
    return render(event)
  } catch {
    throw new Error('"title" and "details" need a whole callback, and its data lacks some fields')
  }
}
