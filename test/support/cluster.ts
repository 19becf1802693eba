import { startSandbox } from '../../infra/sandbox/sandbox.ts'
import { buildInstrumented } from './build.ts'
import { buildSnapshot } from './snapshot.ts'

/** One Nomad and one Consul for all tests, which keep apart by their names. Each test file has its own Redis. */
export default async function setup(project) {
  buildSnapshot()
  const [{ nomad, consul, folder, stop }] = await Promise.all([startSandbox(), buildInstrumented()])
  project.provide('nomad', { address: nomad.address, token: nomad.token })
  project.provide('consul', { address: consul.address, token: consul.token })
  project.provide('sandboxFolder', folder)
  return stop
}
