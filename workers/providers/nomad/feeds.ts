import { setTimeout as sleep } from 'node:timers/promises'
import { hasCode } from '../../../core/util/errors.ts'
import { unique } from '../../../core/util/json.ts'
import { type FeedKind, followList, listed, type WatchContext } from '../feed.ts'
import type { ProgressContext } from '../host.ts'

interface Event {
  Key: string
  Namespace: string
  Payload: {
    Deployment?: { JobID: string }
    Allocation?: { JobID: string; ClientStatus: string; DesiredStatus: string }
    Evaluation?: { JobID: string; Status: string; TriggeredBy: string }
  }
}

interface Batch {
  Index?: number
  Events?: Event[]
}

interface JobStub {
  ID: string
  Namespace: string
  JobModifyIndex: number
  Status: string
  JobSummary?: { Summary?: Record<string, { Running: number; Failed: number }> | null } | null
}

const TOPICS = ['Job', 'Deployment', 'Allocation', 'Evaluation']
const EVERYWHERE = { namespace: '*' }
/** Nomad may take a minute to refuse a stream, so after this long without one, a blocking query stands in for it. */
const STAND_IN_MS = 1000

/** The event stream has only jobs without a management token, so the rest is followed by blocking queries. */
export const NOMAD_FEEDS: Record<string, FeedKind> = {
  job: {
    scopeLength: 1,
    // A stream covers the namespaces that there were when it was opened.
    coverageOf: (names) => unique(names.map(([namespace = '']) => namespace)).sort(),
    covers: (namespaces, [namespace = '']) => namespaces.includes(namespace),
    async follow(context) {
      const wasServed = await followEvents(context).catch((error) =>
        hasCode(error, 'target_refused') ? false : Promise.reject(error),
      )
      if (!wasServed) await followJobs(context)
    },
  },
  namespace: listed('/v1/namespaces', ['Name']),
  variable: listed('/v1/vars', ['Namespace', 'Path'], EVERYWHERE),
  volume: listed('/v1/volumes', ['Namespace', 'ID'], { ...EVERYWHERE, type: 'csi' }),
  'node-pool': listed('/v1/node/pools', ['Name']),
  'acl-policy': listed('/v1/acl/policies', ['Name']),
  'acl-role': listed('/v1/acl/roles', ['ID']),
  'acl-token': listed('/v1/acl/tokens', ['AccessorID']),
  'acl-auth-method': listed('/v1/acl/auth-methods', ['Name']),
  'acl-binding-rule': listed('/v1/acl/binding-rules', ['ID']),
}

/** Says whether there was a stream. It begins with a heartbeat, and Nomad may refuse one by sending nothing at all. */
async function followEvents(context: WatchContext): Promise<boolean> {
  const { client, memory, signal, coverage } = context
  const query = { topic: TOPICS, namespace: coverage.length === 1 ? coverage[0] : '*', index: memory.position }
  let wasOpen = false
  const stopStandIn = standInForEvents(context)
  const onItem = ({ Index, Events = [] }: Batch): void => {
    // The stream does not go on from where a list left off.
    if (!wasOpen && memory.marks) context.missed()
    ;[wasOpen, memory.marks] = [true, undefined]
    stopStandIn()
    context.listening()
    for (const event of Events) {
      const job = jobToCheck(event)
      if (job !== undefined) context.changed(event.Namespace, job)
    }
    if (Index) memory.position = String(Index + 1)
  }
  try {
    await client.stream('/v1/event/stream', query, signal, onItem)
    return wasOpen
  } finally {
    stopStandIn()
    // Nomad does not say when a position has left its buffer.
    if (wasOpen && !signal.aborted) context.missed()
  }
}

/** Gives the call that ends it. Whether the watch has failed is for the stream to say. */
function standInForEvents(context: WatchContext): () => void {
  const stop = new AbortController()
  const signal = AbortSignal.any([context.signal, stop.signal])
  sleep(STAND_IN_MS, undefined, { signal })
    .then(() => followJobs({ ...context, signal }))
    .catch(() => {})
  return () => stop.abort()
}

/** Tells of all that happens to the jobs of one namespace, for the requests that wait for them. */
export function followProgress({ client, scope, signal, listening, changed }: ProgressContext): Promise<void> {
  const [, region, namespace] = scope
  const query = { topic: TOPICS, namespace, region: region || undefined }
  return client.stream<Batch>('/v1/event/stream', query, signal, ({ Events = [] }) => {
    listening()
    for (const { Key, Payload } of Events)
      changed((Payload.Allocation ?? Payload.Evaluation ?? Payload.Deployment)?.JobID ?? Key)
  })
}

/** Of the many events of allocations, only an unasked end can be drift. Whether it is, the scheduler may decide later. */
function jobToCheck({ Key, Payload: { Deployment, Allocation, Evaluation } }: Event): string | undefined {
  if (Allocation) {
    const hasEnded = Allocation.DesiredStatus === 'run' && ['failed', 'complete'].includes(Allocation.ClientStatus)
    return hasEnded ? Allocation.JobID : undefined
  }
  if (Evaluation) {
    const hasDecided = Evaluation.Status === 'complete' && Evaluation.TriggeredBy !== 'queued-allocs'
    return hasDecided ? Evaluation.JobID : undefined
  }
  return Deployment?.JobID ?? Key
}

/** For a token that may read the jobs of some namespaces only, and so gets no stream of all. */
function followJobs(context: WatchContext): Promise<never> {
  // A list does not go on from where a stream left off.
  if (!context.memory.marks) context.missed()
  return followList<JobStub[] | null>(context, '/v1/jobs', EVERYWHERE, (jobs) =>
    (jobs ?? []).map(({ ID, Namespace, JobModifyIndex, Status, JobSummary }) => {
      const counts = Object.values(JobSummary?.Summary ?? {}).map(({ Running, Failed }) => `${Running}/${Failed}`)
      return [[Namespace, ID], `${JobModifyIndex} ${Status} ${counts}`]
    }),
  )
}
