import { streamSSE } from 'hono/streaming'
import type { RequestRecord } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { awaitRecord } from '../../services/requests/progress.ts'
import { followRequest, getRequest } from '../../services/use-cases.ts'
import type { Queued } from '../../store/requests/admission.ts'
import type { Call } from './route.ts'

const LONGEST_WAIT_S = 600
const HEARTBEAT_MS = 15_000
const LAST_ID = 'end'

/** The record, once it is settled if the caller sent `Prefer: wait=N`. */
export function recordWhenReady(call: Call, id = call.id): Promise<RequestRecord> {
  return getRequest(call, id, preferredWait(call))
}

export function preferredWait({ http }: Call): { seconds: number; signal: AbortSignal } | undefined {
  const asked = /(?:^|[,;])\s*wait\s*=\s*"?(\d+)/i.exec(http.req.header('prefer') ?? '')?.[1]
  const seconds = Math.min(Number(asked ?? 0), LONGEST_WAIT_S)
  if (asked !== undefined) http.header('preference-applied', `wait=${seconds}`)
  // The signal is made when it is first asked for.
  return seconds > 0 ? { seconds, signal: http.req.raw.signal } : undefined
}

/** The answer to a call that has queued a request. */
export async function accepted(call: Call, { id, record: known }: Queued): Promise<Response> {
  call.http.header('location', `/v1/requests/${id}`)
  const record = known ? awaitRecord(call, known, preferredWait(call)) : recordWhenReady(call, id)
  return call.http.json(await record, 202)
}

/** Server-sent events from where the caller left off. The last one, `request`, holds the final record. */
export async function streamProgress(call: Call, { after }: { after?: string }): Promise<Response> {
  const { http, id } = call
  const eventsAfter = await followRequest(call, id)
  const last = http.req.header('last-event-id') || after || '0'
  // This is how a browser's EventSource is told not to reconnect.
  if (last === LAST_ID) return http.body(null, 204)
  if (!/^\d{1,9}$/.test(last)) throw new StackhandError('bad_request', 'Last-Event-ID must be the ID of an event')

  http.header('x-accel-buffering', 'no')
  return streamSSE(http, async (stream) => {
    const gone = new AbortController()
    stream.onAbort(() => gone.abort())
    const heartbeat = setInterval(() => void stream.write(': still here\n\n'), HEARTBEAT_MS)
    try {
      for await (const [number, event] of eventsAfter(Number(last), gone.signal)) {
        await stream.writeSSE({ id: String(number), event: event.type, data: JSON.stringify(event) })
      }
      if (gone.signal.aborted) return
      await stream.writeSSE({ id: LAST_ID, event: 'request', data: JSON.stringify(await getRequest(call, id)) })
    } catch {
      // The stream ends without its last event, and the caller resumes or learns that they are signed out.
    } finally {
      clearInterval(heartbeat)
    }
  })
}
