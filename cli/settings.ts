import { existsSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { resolveConfig, type Sources } from '../core/config/resolve.ts'
import type { Config } from '../core/config/schema.ts'
import { decodeText } from '../core/input/decode.ts'
import { parseText } from '../core/input/parse.ts'
import { suggest } from '../core/input/suggest.ts'
import { badRequest, StackhandError } from '../core/util/errors.ts'
import { checkTemplates } from '../stacks/templates/check.ts'
import { registryFor } from '../stacks/terraform/provider.ts'
import { DEV_FILE, readEnvFile } from './env-file.ts'
import { readBytes } from './files.ts'
import { inFile } from './terminal.ts'

export type Env = Record<string, string | undefined>

export interface ConfigOption {
  config?: string
}

export const KEYS_FILE = 'stackhand.env'

export function configPath({ config }: ConfigOption): string {
  return config ?? (process.env.STACKHAND_CONFIG || 'stackhand.yaml')
}

/** The environment, over the keys file that is next to the config. */
export function environment(option: ConfigOption): Env {
  return { ...readEnvFile(join(dirname(configPath(option)), KEYS_FILE)), ...process.env }
}

/** Like `environment`, but with the Redis and key of a running `stackhand dev` if no other Redis is named. */
export function environmentOrDev(option: ConfigOption): Env {
  const env = environment(option)
  return env.STACKHAND_REDIS_URL ? env : { ...env, ...readEnvFile(DEV_FILE) }
}

export interface LoadedConfig {
  config: Config
  /** As the file has it, before anything is filled in. */
  written: unknown
  folder: string
  env: Env
}

/** `onRead` hears of each file before it is read. */
export function loadConfig(
  option: ConfigOption,
  credentials: Sources['credentials'],
  onRead: (path: string) => void = () => {},
): LoadedConfig {
  const path = configPath(option)
  if (!existsSync(path)) {
    throw new StackhandError('invalid_config', `there is no config file ${path}; "stackhand init" writes one`)
  }
  const folder = dirname(resolve(path))
  for (const file of [resolve(path), join(folder, KEYS_FILE)]) onRead(file)
  const read = (file: string): Buffer => {
    onRead(resolve(folder, file))
    return readBytes(resolve(folder, file))
  }
  const readFile = (file: string): string => decodeText(read(file))
  // A worker checks the templates again, with its plugins' schemas.
  const check: Sources['check'] = (config, problems) => checkTemplates(registryFor(config.providers), config, problems)
  const sources = { env: environment(option), readFile, readBytes: read, credentials, check }
  return inFile(path, () => {
    const parsed = parseText(decodeText(readBytes(path)), 'invalid_config')
    return { config: resolveConfig(parsed, sources), written: parsed.value, folder, env: sources.env }
  })
}

/** The target that is named, or else the only one. */
export function pickTarget({ targets }: Config, named: string | undefined): string {
  const names = Object.keys(targets)
  const name = named ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined) throw badRequest(`give --target; the choices are ${names.join(', ')}`)
  if (!names.includes(name)) throw badRequest(`unknown target "${name}"${suggest(name, names)}`)
  return name
}
