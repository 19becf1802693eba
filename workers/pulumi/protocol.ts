import type { Properties } from '../../core/util/json.ts'

export interface ResourceCall {
  urn: string
}

/** What the engine asks of a provider. */
export interface Provider<Call = ResourceCall> {
  check(call: Call): Promise<Properties>
  diff(call: Call): Promise<{ changes: boolean; replace: boolean; deleteFirst: boolean; fields?: string[] }>
  create(call: Call): Promise<{ id: string; outputs: Properties }>
  update(call: Call): Promise<Properties>
  delete(call: Call): Promise<void>
}

/** What a runner asks of its worker, which alone has the credentials and the gate. */
export interface Host extends Omit<Provider, 'check'> {
  /** A resource's inputs, asked for once all that it depends on is done. */
  inputs(call: ResourceCall): Promise<Properties>
}

/** One resource of the inline program. */
export interface Registration {
  urn: string
  type: string
  name: string
  /** URNs, all earlier in the list. */
  after: string[]
  protect: boolean
  retainOnDelete: boolean
}

export interface EngineJob {
  checkpoint: string
  /** The key of the secrets in it, in base64. */
  key: string
  registrations: Registration[]
}

export interface EngineResult {
  /** Missing if the runner died. */
  checkpoint?: string
  error?: string
}

export interface HostCall extends ResourceCall {
  id: number
  method: keyof Host
}

export interface HostReply {
  id: number
  result?: unknown
  failed?: true
}

export type ToRunner = { type: 'park' } | ({ type: 'run' } & EngineJob) | { type: 'replies'; replies: HostReply[] }

export type FromRunner =
  | { type: 'ready'; version: string }
  | { type: 'calls'; calls: HostCall[] }
  | ({ type: 'done'; rss: number } & EngineResult)

/** A write to the channel costs more than a message, so those of one turn of the event loop share one. */
export function inBatches<Message>(write: (messages: Message[]) => void): (message: Message) => void {
  const unsent: Message[] = []
  return (message) => {
    if (unsent.push(message) === 1) setImmediate(() => write(unsent.splice(0)))
  }
}
