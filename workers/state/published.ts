import { hash } from 'node:crypto'
import type { Revision, StackRecord } from '../../core/model/stack.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { Database } from '../../store/redis/database.ts'
import type { LeftObjects } from '../../store/stacks/claims.ts'
import type { Publisher } from '../../store/stacks/publications.ts'
import type { StateBackend } from './backend.ts'
import { decodeCheckpoint, encodeCheckpoint } from './checkpoint.ts'
import type { StateCipher } from './cipher.ts'
import type { ResourceState } from './entry.ts'

export interface Storage {
  backend: StateBackend
  cipher: StateCipher
  registry: Registry
}

/** Kept with the Pulumi state, so that a stack outlives the loss of Redis. */
export interface Sidecar {
  stack: StackRecord
  revision?: Revision
  /** The keys of its claims. */
  claims: string[]
  /** What it may take back without an import. */
  left?: LeftObjects
  /** Missing in format 1. */
  by?: Publisher
}

export interface Published {
  entries: ResourceState[]
  /** Missing from a state that stackhand did not write. */
  sidecar?: Sidecar
  /** Of the stored text. */
  digest: string
}

export async function readPublished(
  name: string,
  { backend, cipher, registry }: Storage,
  db: Database,
): Promise<Published | undefined> {
  const json = await backend.read(name)
  if (json === undefined) return undefined
  const { entries, sidecar } = decodeCheckpoint(json, cipher, registry)
  return {
    entries,
    sidecar: sidecar ? db.open<Sidecar>(sidecar, sidecarPlace(name)) : undefined,
    digest: digestOf(json),
  }
}

/** Whether the backend still has the state with this digest, or still has none. */
export async function isStillPublished(
  name: string,
  backend: StateBackend,
  digest: string | undefined,
): Promise<boolean> {
  const json = await backend.read(name)
  return (json === undefined ? undefined : digestOf(json)) === digest
}

export function encodePublished(entries: ResourceState[], sidecar: Sidecar, cipher: StateCipher, db: Database): string {
  const { name, outputs } = sidecar.stack
  return encodeCheckpoint(name, { entries, outputs, sidecar: db.seal(sidecar, sidecarPlace(name)) }, cipher)
}

/** How many publications a state is ahead of the stack's record; below 0 if it is an old copy. */
export function serialsAhead({ stack }: Sidecar, record: StackRecord): number {
  return (stack.serial ?? 0) - (record.serial ?? 0)
}

function digestOf(json: string): string {
  return hash('sha256', json)
}

function sidecarPlace(stack: string): string {
  return `the state of ${stack}`
}
