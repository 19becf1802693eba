import { realpathSync, statSync } from 'node:fs'
import { StackhandError } from '../../core/util/errors.ts'
import manifest from '../../package.json' with { type: 'json' }
import { BUILT_IN } from '../../stacks/built-in.ts'
import type { Cache } from '../../store/admin/cache.ts'
import { decodeCheckpoint, urnOf } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import { SCRATCH_STACK } from '../state/scratch-stack.ts'
import type { Host } from './protocol.ts'
import { isNamed, RunnerPool } from './runner-pool.ts'
import { engineJob, toWire } from './wire.ts'

const PROBE = { type: BUILT_IN.resources[0]?.type ?? '', name: 'probe' }
const REGISTRATION = {
  ...PROBE,
  urn: urnOf(SCRATCH_STACK, addressOf(PROBE)),
  after: [],
  protect: false,
  retainOnDelete: false,
}

const refuse = (): Promise<never> => Promise.reject(new Error('refused by the test'))
const REFUSING: Host = { inputs: refuse, create: refuse, diff: refuse, update: refuse, delete: refuse }

/** A pool for a Pulumi that has passed the test, now or when a worker last started with this very program. */
export async function testedPool(pulumi: string, cipher: StateCipher, cache: Cache): Promise<RunnerPool> {
  const { size, mtimeMs } = statSync(pulumi)
  const subject = JSON.stringify(['engine', manifest.version, realpathSync(pulumi), size, mtimeMs, isNamed()])
  const pool = new RunnerPool(pulumi, await cache.get(subject))
  if (pool.version) return pool
  await testEngine(pool, cipher).catch((error) => pool.close().then(() => Promise.reject(error)))
  await cache.set(subject, pool.version)
  return pool
}

/** Tries what we rely on in an engine with one made-up resource, touching no target. */
export async function testEngine(pool: RunnerPool, cipher: StateCipher): Promise<void> {
  const stored = await storesSecret(pool, cipher)
  if (isNamed()) await survivesFailingInput(pool, cipher, stored)
}

async function storesSecret(pool: RunnerPool, cipher: StateCipher): Promise<ResourceState> {
  const inputs = toWire({ values: { probe: 'kept' }, secrets: ['probe'] })
  const host = { ...REFUSING, inputs: async () => inputs, create: async () => ({ id: 'probe', outputs: inputs }) }
  const { checkpoint, error } = await pool.run(engineJob([], [REGISTRATION], cipher), host)
  const stored = checkpoint && !error ? decodeCheckpoint(checkpoint, cipher, BUILT_IN).entries[0] : undefined
  if (stored?.inputs.values.probe === 'kept' && stored.inputs.secrets.length === 1) return stored
  throw unusable(error ?? 'It did not store a secret as expected.')
}

/** A resource whose input fails is never registered, and must not be taken for one that has left the program. */
async function survivesFailingInput(pool: RunnerPool, cipher: StateCipher, stored: ResourceState): Promise<void> {
  let deletes = false
  const host = {
    ...REFUSING,
    async delete(): Promise<void> {
      deletes = true
    },
  }
  const { error } = await pool.run(engineJob([stored], [REGISTRATION], cipher), host)
  if (deletes) throw unusable('After a failing input, it asked to delete the resource.')
  if (error === undefined) throw unusable('It took a program with a failing input for a success.')
}

function unusable(finding: string): StackhandError {
  const advice = isNamed() ? '; unset STACKHAND_PULUMI to use the version that is tested' : ''
  return new StackhandError('engine_failed', `This Pulumi CLI cannot be used${advice}. ${finding}`)
}
