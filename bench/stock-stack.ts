import { mkdirSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import pulumi from '@pulumi/pulumi'
import automation from '@pulumi/pulumi/automation/index.js'
import { BLANK_BLOCKS } from '../core/config/target.ts'
import { PROJECT } from '../core/model/pulumi.ts'
import { ensureProgram } from '../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../infra/toolchain/offline.js'
import type { Target } from '../workers/providers/target.ts'
import { stockProvider } from './stock-provider.ts'
import { serveStockProvider } from './stock-server.ts'

export class StockResource extends pulumi.CustomResource {}

export interface StockPulumi {
  env: Record<string, string>
  /** `createOrSelectStack`, as the Automation API's docs call it. This Pulumi refreshes only without a program. */
  stack(stackName: string, program?: automation.PulumiFn): Promise<automation.Stack>
  stop(): void
}

/** Pulumi with nothing tuned, on a file backend in `folder`, with a passphrase. */
export async function startStockPulumi(
  target: Target,
  folder: string,
  passphrase: string,
  { refresh = false } = {},
): Promise<StockPulumi> {
  const provider = await serveStockProvider(stockProvider(target, refresh))
  const backend = join(folder, 'state')
  const workDir = join(folder, 'work')
  mkdirSync(workDir, { recursive: true })
  mkdirSync(backend, { recursive: true })
  // The SDK looks for the CLI on this process's own PATH.
  const bin = dirname(await ensureProgram('pulumi'))
  if (!process.env.PATH?.startsWith(bin)) process.env.PATH = [bin, process.env.PATH].join(delimiter)
  const env = {
    ...OFFLINE_ENV,
    PULUMI_HOME: join(folder, 'home'),
    PULUMI_BACKEND_URL: `file://${backend}`,
    PULUMI_CONFIG_PASSPHRASE: passphrase,
    PULUMI_DEBUG_PROVIDERS: Object.keys(BLANK_BLOCKS)
      .map((name) => `${name}:${provider.port}`)
      .join(','),
  }
  return {
    env,
    stack: (stackName, program) =>
      program
        ? automation.LocalWorkspace.createOrSelectStack(
            { stackName, projectName: PROJECT, program },
            { envVars: env, workDir },
          )
        : automation.LocalWorkspace.selectStack(
            { stackName, workDir },
            { envVars: env, projectSettings: { name: PROJECT, runtime: 'nodejs' } },
          ),
    stop: provider.close,
  }
}
