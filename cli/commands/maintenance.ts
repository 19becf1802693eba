import { Keyring } from '../../core/crypto/keyring.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { withStore } from '../../store/maintenance/inspect.ts'
import { restoreSnapshot, snapshot } from '../../store/maintenance/snapshot.ts'
import type { Store } from '../../store/store.ts'
import { opensAnyState, rebuild } from '../../workers/maintenance/rebuild.ts'
import { rotateKey } from '../../workers/maintenance/rotate-key.ts'
import { StateCipher } from '../../workers/state/cipher.ts'
import { openBackend } from '../../workers/state/open-backend.ts'
import type { Storage } from '../../workers/state/published.ts'
import { openBackup, writeBackup } from '../backup-file.ts'
import { refuseToLoseHistory } from '../backup-history.ts'
import { type ConfigOption, environmentOrDev, loadConfig } from '../settings.ts'
import { EXIT, print, printAside } from '../terminal.ts'

export async function backup(file: string, options: ConfigOption): Promise<void> {
  const env = environmentOrDev(options)
  await withStore(env.STACKHAND_REDIS_URL, new Keyring(env.STACKHAND_KEY), async ({ db, installation }) => {
    // After Redis was lost, a scheduled backup must not replace the last good one.
    if (await installation.isEmpty()) throw new StackhandError('not_found', 'this Redis holds nothing to back up')
    await installation.verify()
    await refuseToLoseHistory(file, db)
    await writeBackup(file, db.keyring, await installation.keysInUse(), snapshot(db.redis))
  })
  print(`wrote ${file}; it is of use only with STACKHAND_KEY and the state backend, so back those up too`)
}

export function restore(file: string, options: ConfigOption): Promise<void> {
  return withStorage(options, async (store, storage) => {
    const { keyring } = store.db
    const { header, batches } = await openBackup(file, keyring)
    await opensAnyState(store, storage)
    const failed = await restoreSnapshot(store, unique([...header.keys, keyring.id]), batches)
    print(`restored the backup of ${header.createdAt}`)
    for (const id of failed) print(`${id} had not ended then, and is now failed`)
    await rebuildAndReport(store, storage)
  })
}

export function rebuildStacks(options: ConfigOption): Promise<void> {
  return withStorage(options, async (store, storage) => {
    const { installation, db } = store
    if (!(await opensAnyState(store, storage))) {
      throw new StackhandError('not_found', `there is no stack in ${storage.backend.title}; check state.backend`)
    }
    // The states have proved the key, so a process that met the empty Redis with another one has no say.
    if (await installation.isEmpty()) await installation.stamp(db.keyring.all.map(({ id }) => id))
    await installation.verify()
    await rebuildAndReport(store, storage)
    if ((await store.tokens.list()).length === 0) print('there are no tokens; "stackhand token create" makes them')
  })
}

export function rotate(options: ConfigOption): Promise<void> {
  return withStorage(options, async (store, storage) => {
    const { id, all } = store.db.keyring
    if (all.length === 1) {
      const advice = 'make one with "openssl rand -base64 32", and restart everything with STACKHAND_KEY=NEW,OLD first'
      throw new StackhandError('invalid_config', `STACKHAND_KEY holds only one key; ${advice}`)
    }
    const { states, values } = await rotateKey(store, storage)
    print(`${states} states and ${values} values in Redis are now encrypted with the key ${id}; the others can go`)
  })
}

async function withStorage(
  options: ConfigOption,
  action: (store: Store, storage: Storage) => Promise<void>,
): Promise<void> {
  const env = environmentOrDev(options)
  const { config, folder } = loadConfig(options, [])
  const keyring = new Keyring(env.STACKHAND_KEY)
  const backend = await openBackend(config.state.backend, folder, env)
  await withStore(env.STACKHAND_REDIS_URL, keyring, async (store) =>
    action(store, { backend, cipher: await StateCipher.derive(keyring, store.cache), registry: BUILT_IN }),
  ).finally(() => backend.close())
}

async function rebuildAndReport(store: Store, storage: Storage): Promise<void> {
  const { restored, unchanged, problems } = await rebuild(store, storage)
  print(`stacks in ${storage.backend.title}: ${restored.length} restored, ${unchanged.length} already as in Redis`)
  for (const problem of problems) printAside(`error: ${problem}`)
  if (problems.length > 0) process.exitCode = EXIT.failed
}
