import { PROJECT } from '../../core/model/pulumi.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Lease } from '../../store/redis/database.ts'

/** The right to replace one stack's state. It ends when a later lease on the stack takes its own. */
export interface StateWriter {
  publish(checkpoint: string): Promise<void>
  /** Leaves a note that outlives the state. */
  noteRemoval(note: string): Promise<void>
  remove(): Promise<void>
  close(): Promise<void>
}

export abstract class StateBackend {
  /** Where it is, for messages. */
  abstract readonly title: string
  protected prepared: string | undefined
  /** Makes the backend if need be, and fails if it cannot be written. Gives the ID that tells it from any other. */
  abstract prepare(): Promise<string>
  /** The ID that it has now, without making anything. */
  abstract id(): Promise<string | undefined>
  abstract list(): Promise<string[]>
  /** For each stack, or for `only` these, a text that changes whenever its state does. It is empty where there is none. */
  abstract versions(only?: string[]): Promise<Record<string, string>>
  /** See `notices.ts`. */
  abstract notices(): Promise<string[]>
  abstract forgetOldNotices(): Promise<void>
  abstract read(stack: string): Promise<string | undefined>
  /** The note of the last removal of a stack of this name. */
  abstract removal(stack: string): Promise<string | undefined>
  abstract forgetRemovals(before: Date): Promise<void>
  /** Shuts out every earlier holder. Read only after this. `confirm` must throw if the lease is lost. */
  abstract takeOver(lease: Lease, confirm: () => Promise<unknown>): Promise<StateWriter>
  /** The first half of `takeOver`, where that costs less alone. It is enough for a holder that only reads. */
  shutOut?(lease: Lease): Promise<void>
  close(): void {}

  /** Fails unless it is still the one that was prepared, which an empty mount point or a new bucket is not. */
  async confirm(): Promise<void> {
    if (this.prepared === undefined) return
    const id = await this.id()
    if (id === this.prepared) return
    throw backendUnavailable(id === undefined ? 'it is missing or not mounted' : 'another has taken its place')
  }
}

/** Pulumi's own layout, so that the stock CLI can read it, and our own files. */
export const LAYOUT = {
  stacks: `.pulumi/stacks/${PROJECT}/`,
  meta: '.pulumi/meta.yaml',
  id: '.stackhand-backend',
  removals: '.stackhand-removed/',
  notices: '.stackhand-recent/',
}

export const META = 'version: 1\n'

export function stacksAmong(fileNames: string[]): string[] {
  return fileNames.flatMap((name) => /^([^/]+)\.json$/.exec(name)?.[1] ?? []).sort()
}

/** A request waits this out, as it does an outage of Redis. */
export function backendUnavailable(reason: string): StackhandError {
  return new StackhandError('unavailable', `the state backend cannot be used: ${reason}`)
}
