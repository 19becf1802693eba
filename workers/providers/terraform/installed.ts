import { existsSync, readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { ProviderConfig } from '../../../core/config/providers.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { pluginNameOf } from '../../../core/model/pulumi.ts'
import { messageOf, StackhandError } from '../../../core/util/errors.ts'
import { own } from '../../../core/util/json.ts'
import { rulesFor } from '../../../stacks/terraform/known-rules.ts'
import { attributesIn } from '../../../stacks/terraform/pattern.ts'
import type { Rules } from '../../../stacks/terraform/rules.ts'
import type { ProviderSchema } from '../../../stacks/terraform/schema.ts'
import { PluginProcess } from './process.ts'
import { readSchema, type WireSchemas } from './read-schema.ts'

const SCHEMA_TIMEOUT_MS = 120_000
const PLATFORM = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`

/** A provider whose program is on this machine. */
export interface Installed {
  program: string
  schema: ProviderSchema
  rules: Rules
}

/** Finds a provider's program, and runs it once for its schema. `dir` is relative to `folder`. */
export async function loadInstalled(name: string, config: ProviderConfig, folder: string): Promise<Installed> {
  try {
    const [program, rules] = [findProgram(config, folder), rulesFor(config)]
    const plugin = new PluginProcess(program, folder)
    const all = await plugin.call<WireSchemas>('schema', {}, SCHEMA_TIMEOUT_MS).finally(() => plugin.stop())
    checkTypes(name, config, Object.keys({ ...all.resources, ...all.dataSources }))
    const schema = readSchema(all, config.types && [...config.types, ...typesUsedBy(rules)])
    checkIdentities(config, schema)
    return { program, schema, rules }
  } catch (error) {
    throw new StackhandError('invalid_config', `providers.${name}: ${messageOf(error)}`)
  }
}

function findProgram({ source, version, dir }: ProviderConfig, folder: string): string {
  const [root, address] = [resolve(folder, dir), source.toLowerCase()]
  const list = (path: string): string[] => (existsSync(path) ? readdirSync(path).sort() : [])
  const homes = (address.split('/').length === 3 ? [''] : list(root)).map((host) => join(root, host, address))
  for (const place of homes.map((home) => join(home, version, PLATFORM))) {
    const file = list(place).find((one) => one.startsWith('terraform-provider-'))
    if (file) return join(place, file)
  }
  const others = homes.flatMap(list).filter((one) => one !== version)
  const advice = others.length > 0 ? `it has ${others.join(', ')}` : '"tofu init" fills such a folder'
  throw new Error(`${root} has no ${source} ${version} for ${PLATFORM}; ${advice}`)
}

function checkTypes(name: string, { types = [], identities }: ProviderConfig, known: string[]): void {
  const unknown = [...types, ...Object.keys(identities)].find((type) => !known.includes(type))
  if (unknown) throw new Error(`the provider has no type "${unknown}"${suggest(unknown, known)}`)
  const prefix = types.map(pluginNameOf).find((one) => one !== name)
  if (prefix) throw new Error(`it must be named ${prefix}, as its types are`)
}

function checkIdentities({ identities }: ProviderConfig, { resources }: ProviderSchema): void {
  for (const [type, pattern] of Object.entries(identities)) {
    const fields = own(resources, type)?.fields
    const usable = Object.entries(fields ?? {}).flatMap(([name, one]) =>
      (one.required || one.optional) && !one.sensitive && typeof one.type === 'string' ? name : [],
    )
    const wrong = fields && attributesIn(pattern).find((name) => !usable.includes(name))
    if (wrong) throw new Error(`identities.${type}: "${wrong}" is no plain property of it${suggest(wrong, usable)}`)
  }
}

function typesUsedBy({ witness, rawSource, identities }: Rules): string[] {
  const lookups = Object.values(identities).map(
    (one) => (one.kind === 'assigned' && one.byName?.source) || (one.kind === 'named' && one.bare?.resource),
  )
  return [witness?.source, rawSource, ...lookups].flatMap((type) => type || [])
}
