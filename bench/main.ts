import { availableParallelism, cpus } from 'node:os'
import { print } from '../cli/terminal.ts'
import { suggest } from '../core/input/suggest.ts'
import { benchChanges } from './changes.ts'
import { benchChecks } from './checks.ts'
import { benchDrift } from './drift.ts'
import { benchIntake } from './intake.ts'
import { benchLists } from './lists.ts'
import { benchMemory } from './memory.ts'
import { benchProviders } from './providers.ts'
import { type Rig, withRig } from './rig.ts'
import { benchRollouts } from './rollouts.ts'
import { benchSizes } from './sizes.ts'
import { benchStorage } from './storage.ts'
import { benchThroughput } from './throughput.ts'
import { benchWaiting } from './waiting.ts'

const PARTS: Record<string, (rig: Rig) => Promise<void>> = {
  changes: benchChanges,
  checks: benchChecks,
  providers: benchProviders,
  sizes: benchSizes,
  throughput: benchThroughput,
  rollouts: benchRollouts,
  intake: benchIntake,
  memory: benchMemory,
  waiting: benchWaiting,
  drift: benchDrift,
  lists: benchLists,
  storage: benchStorage,
}

const named = process.argv.slice(2)
print(`On ${availableParallelism()} cores (${cpus()[0]?.model}), Node ${process.version}`)
for (const name of named.length > 0 ? named : Object.keys(PARTS)) {
  const part = PARTS[name]
  if (!part) throw new Error(`there is no benchmark "${name}"${suggest(name, Object.keys(PARTS))}`)
  print('')
  await withRig(part, part === benchProviders)
}
