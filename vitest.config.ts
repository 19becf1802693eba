import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'
import { QUICK_START } from './test/support/snapshot.ts'

/** Small files that take minutes. Vitest goes by size, and would leave them to run alone at the end. */
const SLOW = /(install|conformance-\w+|console|steps|chaos)\.test\.ts$/

class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId))
  }
}

const SHARED = {
  // Loading the product again for each file would take minutes in all.
  isolate: false,
  // Files also wait, for leases and deployments, so it takes more of them than cores to keep those busy.
  maxWorkers: 4,
  setupFiles: 'test/support/each-file.ts',
  // These only end a test that hangs; no test asserts a time.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 90_000, interval: 150 } },
}

export default defineConfig({
  test: {
    sequence: { sequencer: SlowFirst },
    projects: [
      { test: { ...SHARED, name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      {
        test: {
          ...SHARED,
          name: 'servers',
          include: ['test/**/*.test.ts'],
          exclude: ['test/unit/**'],
          globalSetup: 'test/support/cluster.ts',
          execArgv: [QUICK_START],
        },
      },
    ],
  },
})
