import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ensureProgram } from '../toolchain/ensure.js'
import { type SandboxConsul, startConsul } from './consul.ts'
import { type SandboxNomad, startNomad } from './nomad.ts'
import { type SandboxRedis, startRedis } from './redis.ts'
import type { Stoppable } from './server-process.ts'
import { nomadSettingsFor, type SandboxVault, startVault, trustNomad } from './vault.ts'

export interface Sandbox extends Stoppable {
  /** Removed, with all that is in it, when the sandbox stops. */
  folder: string
  redis: SandboxRedis
  consul: SandboxConsul
  nomad: SandboxNomad
  vault?: SandboxVault
}

/** Redis, Consul, Nomad and, if asked for, Vault on free loopback ports, installed first if need be. */
export async function startSandbox({ withVault = false } = {}): Promise<Sandbox> {
  for (const program of ['pulumi', 'redis', 'consul', 'nomad'] as const) await ensureProgram(program)
  const folder = mkdtempSync(join(tmpdir(), 'stackhand-'))
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  // For an exit that does not wait for `stop`. The servers end with this process by themselves.
  const removeAtExit = (): void => {
    try {
      removeFolder()
    } catch {
      console.error(`${folder} is still in use by tasks that are stopping; remove it afterwards`)
    }
  }
  process.once('exit', removeAtExit)
  const started: Stoppable[] = []
  const kept = <Server extends Stoppable>(server: Server): Server => {
    started.push(server)
    return server
  }
  const stop = async (): Promise<void> => {
    await Promise.all(started.map((server) => server.stop()))
    process.off('exit', removeAtExit)
    removeFolder()
  }
  try {
    const redis = kept(await startRedis(join(folder, 'redis')))
    const consul = kept(await startConsul(join(folder, 'consul')))
    const vault = withVault ? kept(await startVault(join(folder, 'vault'))) : undefined
    const nomad = kept(await startNomad(join(folder, 'nomad'), consul.address, vault && nomadSettingsFor(vault)))
    if (vault) await trustNomad(vault, nomad.address)
    return { folder, redis, consul, nomad, vault, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
