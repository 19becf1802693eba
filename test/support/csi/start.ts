import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { inject, vi } from 'vitest'
import { nomad } from '../servers.ts'

const folder = () => join(inject('sandboxFolder'), 'storage')

export const PLUGINS = ['files', 'more-files']

/** Has the shared Nomad run our plugin under each name, if it does not yet, and waits until they are healthy. */
export async function startCsiPlugins() {
  mkdirSync(folder(), { recursive: true })
  const task = (ID) => ({
    Name: ID,
    Driver: 'raw_exec',
    Config: { command: process.execPath, args: [join(import.meta.dirname, 'plugin.ts'), folder()] },
    CSIPluginConfig: { ID, Type: 'monolith', MountDir: '/csi', HealthTimeout: 120e9 },
    Resources: { CPU: 20, MemoryMB: 256 },
  })
  const TaskGroups = PLUGINS.map((id) => ({ Name: id, Tasks: [task(id)] }))
  await nomad.put('/v1/jobs', { Job: { ID: 'csi', Type: 'system', TaskGroups } })
  const isHealthy = ({ ControllersHealthy, NodesHealthy }) => ControllersHealthy > 0 && NodesHealthy > 0
  await vi.waitUntil(
    async () => (await nomad.get('/v1/plugins?type=csi')).filter(isHealthy).length === PLUGINS.length,
    {
      timeout: 120_000,
      interval: 100,
    },
  )
}

/** What the plugin knows of a piece of storage, if it has it. */
export function storage(externalId) {
  const file = join(folder(), `${externalId}.json`)
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined
}
