// One Vault policy through Terraform's provider, beside OpenTofu with the same plugin; and what warm plugins cost.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { printTable } from '../cli/terminal.ts'
import { callJson, type Stoppable } from '../infra/sandbox/server-process.ts'
import type { SandboxVault } from '../infra/sandbox/vault.ts'
import { COMMAND } from '../infra/toolchain/build.js'
import { atLeast, atMost, inRounds, setting, timed, untilMachineIsQuiet, verdict } from './figures.ts'
import { residentMb } from './memory.ts'
import type { Rig } from './rig.ts'
import { keyResources, runToCallback } from './sides.ts'
import { startTofu } from './tofu.ts'

const ROUNDS = setting('ROUNDS', 11)
/** A worker lives long, so it is measured once Node has compiled its code. Each change is followed by ten checks. */
const WARM_UP = setting('WARM_UP', 20)
const MB_GOAL = 60

const rules = (round: number | string): string => `path "secret/data/${round}" { capabilities = ["read"] }`

/** For each provider, a resource whose plan starts its plugin. */
const STARTS = {
  vault: { type: 'vault_policy', properties: { name: 'unused', policy: rules(0) } },
  consul: { type: 'consul_config_entry', properties: { kind: 'service-defaults', name: 'unused' } },
  random: { type: 'random_pet' },
  tls: { type: 'tls_private_key', properties: { algorithm: 'ED25519' } },
}

/** A worker is ready before its runner and its parked engine have started. */
const settledMb = (worker: number): Promise<number> => untilMachineIsQuiet().then(() => residentMb(worker))

export async function benchProviders(rig: Rig): Promise<void> {
  const without = await workerWithoutProvidersMb(rig)
  const worker = await rig.startWorker()
  const memory = [['MEMORY', 'RESIDENT MB MORE', 'GOAL']]
  const schemas = Math.max(0, (await settledMb(worker)) - without) / Object.keys(STARTS).length
  // What any first request costs is no provider's.
  await runToCallback(rig, { stack: 'built-in', action: 'plan', resources: keyResources('unused', ['a']) })
  let before = await settledMb(worker)
  for (const [name, it] of Object.entries(STARTS)) {
    await runToCallback(rig, { stack: name, action: 'plan', resources: { it } })
    const now = await settledMb(worker)
    const more = now - before + schemas
    memory.push([`${name}, warm`, more.toFixed(0), verdict(`under ${MB_GOAL}`, more < MB_GOAL)])
    before = now
  }
  await compareTimes(rig, rig.sandbox.vault as SandboxVault)
  printTable([...memory, ['of each, its share of reading the schemas', schemas.toFixed(0)]])
}

async function workerWithoutProvidersMb({ sandbox, startNode }: Rig): Promise<number> {
  const config = JSON.parse(readFileSync(join(sandbox.folder, 'stackhand.yaml'), 'utf8'))
  const file = join(sandbox.folder, 'plain.yaml')
  writeFileSync(
    file,
    JSON.stringify(config, (key, value) => (key === 'providers' ? undefined : value)),
  )
  const args = [COMMAND, 'worker', '--config', file]
  const { pid, stop } = await startNode<{ pid: number } & Stoppable>('plain-worker', args, 'worker ready')
  return settledMb(pid).finally(stop)
}

async function compareTimes(rig: Rig, { address, token }: SandboxVault): Promise<void> {
  const tofu = await startTofu(join(rig.sandbox.folder, 'tofu'), 'vault', { VAULT_ADDR: address, VAULT_TOKEN: token })
  const apply = {
    ours: (policy: string) => {
      const resources = { it: { type: 'vault_policy', properties: { name: 'ours', policy } } }
      return runToCallback(rig, { stack: 'policy', resources })
    },
    tofu: (policy: string) => {
      tofu.declare({ vault_policy: { it: { name: 'tofu', policy } } })
      return tofu.run('apply', '-auto-approve')
    },
  }
  async function change(side: keyof typeof apply, round: number | string): Promise<number> {
    const ms = await timed(() => apply[side](rules(round)))
    const headers = { 'x-vault-token': token }
    const { data } = await callJson<{ data: { policy: string } }>(`${address}/v1/sys/policies/acl/${side}`, { headers })
    if (data.policy !== rules(round)) throw new Error(`${side} has not changed its policy`)
    return ms
  }
  async function check(): Promise<void> {
    if ((await runToCallback(rig, { stack: 'policy', action: 'check' })) > 0) throw new Error('the policy has drifted')
  }
  for (let round = 0; round < WARM_UP; round++) {
    await change('ours', `warm-${round}`)
    for (let count = 0; count < 10; count++) await check()
  }
  const changes = await inRounds(ROUNDS, {
    tofu: (round) => change('tofu', round),
    ours: (round) => change('ours', round),
  })
  const checks = await inRounds(ROUNDS, {
    tofu: () => timed(() => tofu.run('plan', '-refresh-only', '-detailed-exitcode')),
    ours: () => timed(check),
  })
  printTable([
    ['MEDIAN MS (RANGE)', 'OPENTOFU', 'STACKHAND', 'AGAINST OPENTOFU'],
    [
      'one vault_policy changes',
      changes.tofu.text,
      changes.ours.text,
      atMost(changes.ours.median / changes.tofu.median, 0.7),
    ],
    ['check', checks.tofu.text, checks.ours.text, atLeast(checks.tofu.median / checks.ours.median, 10)],
  ])
}
