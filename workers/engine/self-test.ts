import { realpathSync, statSync } from 'node:fs'
import { StackhandError } from '../../core/errors.ts'
import type { Memos } from '../../core/store/memos.ts'
import manifest from '../../package.json' with { type: 'json' }
import { RESOURCES } from '../../stacks/catalog.ts'
import { decodeCheckpoint, urnOf } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import { addressOf } from '../state/entry.ts'
import { type Host, SCRATCH_STACK } from './protocol.ts'
import { RunnerPool } from './runner-pool.ts'
import { engineJob, toWire } from './wire.ts'

/** A pool for a Pulumi that has passed the test, now or when a worker last started with this very program. */
export async function testedPool(pulumi: string, cipher: StateCipher, memos: Memos): Promise<RunnerPool> {
  const { size, mtimeMs } = statSync(pulumi)
  const subject = JSON.stringify(['engine', manifest.version, realpathSync(pulumi), size, mtimeMs])
  const pool = new RunnerPool(pulumi, await memos.get(subject))
  if (pool.version) return pool
  await testEngine(pool, cipher).catch((error) => pool.close().then(() => Promise.reject(error)))
  await memos.set(subject, pool.version)
  return pool
}

/**
 * Has the engine store one made-up resource with a secret, touching no target. This proves all that we rely on in
 * whichever Pulumi is installed, and leaves a runner warm.
 */
export async function testEngine(pool: RunnerPool, cipher: StateCipher): Promise<void> {
  const resource = { type: RESOURCES[0]?.type ?? '', name: 'probe' }
  const inputs = toWire({ values: { probe: 'kept' }, secrets: ['probe'] })
  const unexpected = (): Promise<never> => Promise.reject(new Error('the engine asked for more than a create'))
  const host: Host = {
    inputs: async () => inputs,
    create: async () => ({ id: 'probe', outputs: inputs }),
    diff: unexpected,
    update: unexpected,
    delete: unexpected,
  }
  const urn = urnOf(SCRATCH_STACK, addressOf(resource))
  const registration = { ...resource, urn, fields: ['probe'], after: [], protect: false, retainOnDelete: false }
  const { checkpoint, error } = await pool.run(engineJob([], [registration], cipher), host)
  const stored = checkpoint && !error ? decodeCheckpoint(checkpoint, cipher).entries[0]?.inputs : undefined
  if (stored?.values.probe !== 'kept' || stored.secrets.length !== 1) {
    const advice = 'This Pulumi CLI cannot be used; stackhand is tested with 3.125'
    throw new StackhandError('engine_failed', `${advice}. ${error ?? 'It did not store a secret as expected.'}`)
  }
}
