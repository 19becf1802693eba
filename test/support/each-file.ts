import { afterAll } from 'vitest'
import { cleanUpFile } from './clean-up.ts'
import { stopOwnJobs } from './servers.ts'

afterAll(async () => {
  await cleanUpFile()
  await stopOwnJobs()
  // An untuned Pulumi leaves this on, which slows every promise of the files that follow.
  globalThis.asyncLocalStorage?.disable()
})
