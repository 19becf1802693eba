import type { Config } from '../core/config/schema.ts'
import { hasCode, messageOf } from '../core/util/errors.ts'
import { isRefusal } from '../stacks/provider/api.ts'
import type { Finding } from '../workers/providers/host.ts'
import { Target } from '../workers/providers/target.ts'
import { type ConfigOption, loadConfig } from './settings.ts'

/** Connects to one target, and needs the credentials of no other. */
export function openTarget(options: ConfigOption, name: string): Target {
  const { config, folder } = loadConfig(options, [name])
  return new Target(name, config.targets[name] as Config['targets'][string], folder)
}

/** Says how one block of a target answers, or throws what is wrong and how to fix it. */
export async function checkCluster(target: Target, kind: string): Promise<Finding> {
  const { client, host } = target.connection(kind)
  const { token, address, check } = host.doctor
  const block = `targets.${target.name}.${kind}`
  try {
    return await check(client, `${block}.${token}`)
  } catch (error) {
    if (isRefusal(error, /ACL support disabled/)) return 'answers, with ACLs off'
    const fix = hasCode(error, 'target_refused')
      ? `Put a valid token in ${block}.${token}`
      : `Check ${block}.${address}`
    throw new Error(`${messageOf(error)}. ${fix}`)
  }
}
