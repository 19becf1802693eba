import { z } from 'zod'
import { EVENTS, routesFor } from '../../core/config/notify.ts'
import type { Config } from '../../core/config/schema.ts'
import { HIDDEN } from '../../core/crypto/secrets.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { CallbackEvent } from '../../core/render/event.ts'
import { printable } from '../../core/render/text.ts'
import { badRequest, messageOf } from '../../core/util/errors.ts'
import { mapValues } from '../../core/util/json.ts'
import { renderBody } from '../../integrations/webhook/message.ts'
import { parseBody } from '../../integrations/webhook/payload.ts'
import { readBytes } from '../files.ts'
import { EXIT, inFile, paint, print, printJson } from '../terminal.ts'

const subject = z.looseObject({ stack: z.string(), target: z.string(), action: z.string().optional() })
const callback = z.looseObject({
  type: z.string(),
  data: z.union([subject, z.looseObject({ stacks: z.array(subject) })]),
})

interface Preview {
  /** Its place under `notify`. */
  route: number
  to: string
  headers?: Record<string, string>
  body?: unknown
  error?: string
}

/** Shows what each notify route would send for a callback. It needs no secret, and shows none. */
export function previewMessages(config: Config, file: string, asJson = false): void {
  const event = inFile(file, () => readEvent(file))
  const results = routesFor(config.notify, event.type, event.data).map((route): Preview => {
    // A receiver's path is often its secret.
    const to = route.slack ? `Slack's channel ${route.slack}` : (URL.parse(String(route.url))?.origin ?? 'its URL')
    const about = { route: config.notify.indexOf(route), to }
    if (route.slack) return about
    const [headers, secrets] = [route.headers, route.secrets].map((values) => mapValues(values ?? {}, () => HIDDEN))
    try {
      return { ...about, headers, body: JSON.parse(renderBody({ ...route, secrets }, event, config.publicUrl)) }
    } catch (error) {
      return { ...about, error: messageOf(error) }
    }
  })
  if (results.some(({ error }) => error)) process.exitCode = EXIT.failed
  if (asJson) printJson({ results })
  else if (results.length > 0) results.forEach(printPreview)
  else print(printable(`no route takes this ${event.type}; compare its events, stacks, targets and actions`))
}

function printPreview({ route, to, headers = {}, body, error }: Preview): void {
  if (error) print(`${paint('removed', `notify[${route}]`)} fails: ${printable(error)}`)
  else print(`${paint('added', `notify[${route}]`)} would send to ${to}`)
  for (const [name, value] of Object.entries(headers)) print(`  ${name}: ${value}`)
  if (body) print(printable(JSON.stringify(body, null, 2).replace(/^/gm, '  ')))
}

function readEvent(file: string): CallbackEvent {
  const { data: event } = callback.safeParse(parseBody(readBytes(file)))
  if (!event) throw badRequest('it must be a callback, with a "type" and a "data" that has "stack" and "target"')
  if (!EVENTS.includes(event.type)) throw badRequest(`there is no event "${event.type}"${suggest(event.type, EVENTS)}`)
  return event as CallbackEvent
}
