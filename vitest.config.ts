import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/cluster.ts',
    setupFiles: 'test/support/each-file.ts',
    // Loading the product again for each file would take minutes in all.
    isolate: false,
    maxWorkers: 3,
    // These only end a test that hangs; no test asserts a time.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000, interval: 150 } },
  },
})
