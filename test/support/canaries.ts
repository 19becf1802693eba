import { job, jobFile, keys } from './documents.ts'
import { nomad } from './servers.ts'

/** A job that deploys with a canary, and a key that follows it. */
export const canaryStack = (s, version, { count = 1, healthyAfter = undefined, ...rest } = {}) => ({
  stack: s,
  variables: { version, other: 'a' },
  resources: {
    j: job(jobFile(s, { count, healthyAfter, update: 'canary = 1', task: 'env { V = "${version}" }' })),
    k: keys({ [`${s}/version`]: '${version}', [`${s}/other`]: '${other}' }, { dependsOn: ['${j}'] }),
  },
  ...rest,
})

/** The job versions that Nomad means to keep running. */
export async function versionsRunning(s) {
  const allocations = await nomad.get(`/v1/job/${s}/allocations`)
  return allocations.flatMap(({ DesiredStatus, JobVersion }) => (DesiredStatus === 'run' ? JobVersion : [])).sort()
}
