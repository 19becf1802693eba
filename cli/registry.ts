import { existsSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { type ProviderConfigs, providersSchema } from '../core/config/providers.ts'
import { decodeText } from '../core/input/decode.ts'
import { parseText } from '../core/input/parse.ts'
import { Problems } from '../core/input/problems.ts'
import { validate } from '../core/input/validate.ts'
import { messageOf } from '../core/util/errors.ts'
import { child } from '../core/util/paths.ts'
import type { ProviderView } from '../services/provider-schemas.ts'
import type { Registry } from '../stacks/provider/registry.ts'
import { registryFor, type Schemas, WITH_ANY_PROVIDER } from '../stacks/terraform/provider.ts'
import { connectClient } from './connect.ts'
import { DEV_FILE } from './env-file.ts'
import { readBytes } from './files.ts'
import { type ConfigOption, configPath } from './settings.ts'
import { inFile, printAside } from './terminal.ts'

/** The built-in types, with those of the plugins that the config on this machine lists, if there is one. */
export async function localRegistry(options: ConfigOption): Promise<Registry> {
  const path = configPath(options)
  const configs = options.config || existsSync(path) ? providersIn(path) : {}
  if (Object.keys(configs).length === 0) return WITH_ANY_PROVIDER
  const { loadInstalled } = await import('../workers/providers/terraform/installed.ts')
  const schemas: Schemas = {}
  for (const [name, config] of Object.entries(configs)) {
    try {
      schemas[name] = (await loadInstalled(name, config, dirname(resolve(path)))).schema
    } catch (error) {
      printAside(`note: ${messageOf(error)}`)
    }
  }
  return registryFor(configs, schemas)
}

/** The server's types if there is a server to ask and no `--config`, and otherwise the local ones. */
export async function usualRegistry(options: ConfigOption): Promise<Registry> {
  const hasServer = (process.env.STACKHAND_URL && process.env.STACKHAND_TOKEN) || existsSync(DEV_FILE)
  if (options.config || !hasServer) return localRegistry(options)
  const { items } = await connectClient().get<{ items: ProviderView[] }>('/v1/providers')
  for (const { name } of items.filter(({ schema }) => !schema))
    printAside(`note: no worker has published the types of ${name} yet`)
  const byName = <Value>(pick: (view: ProviderView) => Value) =>
    Object.fromEntries(items.map((one) => [one.name, pick(one)]))
  return registryFor(
    byName((view) => ({ ...view, dir: '' })),
    byName(({ schema }) => schema ?? undefined),
  )
}

/** Only this section is read, so that nothing needs the variables and files that the rest names. */
function providersIn(path: string): ProviderConfigs {
  return inFile(path, () => {
    const { value, lineOf } = parseText(decodeText(readBytes(path)), 'invalid_config')
    const problems = new Problems(lineOf)
    const configs = validate(providersSchema, child(value, 'providers') ?? {}, problems, ['providers'])
    problems.throwIfAny('invalid_config')
    return configs
  })
}
