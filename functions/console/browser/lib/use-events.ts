import { useEffect, useState } from 'preact/hooks'
import type { RequestEvent } from '../../../../core/model/record.ts'
import { route } from './api.ts'
import { LIVE_MS } from './use-resource.ts'

const TYPES: RequestEvent['type'][] = ['status', 'plan', 'step', 'log', 'approval']
/** A large change sends thousands of events, which are drawn together. */
const BATCH_MS = 40

/** A request's progress, from its start and as it happens. */
export function useEvents(id: string | undefined): RequestEvent[] {
  const [state, setState] = useState({ id, events: [] as RequestEvent[] })
  useEffect(() => (id === undefined ? undefined : follow(id, (events) => setState({ id, events }))), [id])
  return state.id === id ? state.events : []
}

/** A browser has six connections for all its tabs, so one that is out of view lets go of its stream. */
function follow(id: string, show: (events: RequestEvent[]) => void): () => void {
  const events: RequestEvent[] = []
  let source: EventSource | undefined
  let drawing: ReturnType<typeof setTimeout> | undefined
  let hasEnded = false

  function take({ data }: MessageEvent<string>): void {
    events.push(JSON.parse(data))
    drawing ??= setTimeout(() => {
      drawing = undefined
      show([...events])
    }, BATCH_MS)
  }

  function keepUp(): void {
    const isWanted = !document.hidden && !hasEnded
    if (!isWanted) source?.close()
    if (!isWanted || (source && source.readyState !== EventSource.CLOSED)) return
    source = new EventSource(route`/v1/requests/${id}/events?after=${events.length}`)
    for (const type of TYPES) source.addEventListener(type, take)
    source.addEventListener('request', () => {
      hasEnded = true
      keepUp()
    })
  }

  keepUp()
  // An EventSource gives up for good on an error status, such as a proxy's during a deployment.
  const timer = setInterval(keepUp, LIVE_MS)
  return () => {
    clearInterval(timer)
    clearTimeout(drawing)
    source?.close()
  }
}
