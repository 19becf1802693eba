import { z } from 'zod'
import type { ProviderConfig, ProviderConfigs } from '../../core/config/providers.ts'
import { pluginNameOf } from '../../core/model/pulumi.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { own } from '../../core/util/json.ts'
import { BUILT_IN } from '../built-in.ts'
import type { Provider, Registry } from '../provider/registry.ts'
import { defineResource, PLUGIN_PACKAGE, packageOf } from '../provider/resource.ts'
import { pluginDataSource } from './data-source.ts'
import { COVERED, KNOWN_RULES, rulesFor } from './known-rules.ts'
import { PluginType } from './plugin-type.ts'
import { pluginResource } from './resource.ts'
import { type Rules, rulesOfType } from './rules.ts'
import type { ProviderSchema } from './schema.ts'

export type Schemas = Record<string, ProviderSchema | undefined>

/** The built-in types with those of the config's providers. A provider whose schema is not at hand gets stand-ins. */
export function registryFor(configs: ProviderConfigs, schemas: Schemas = {}): Registry {
  const providers = Object.entries(configs).map(([name, config]) => [
    PLUGIN_PACKAGE + name,
    pluginProvider(name, config, own(schemas, name)),
  ])
  return BUILT_IN.with(Object.fromEntries(providers), {
    resources: [],
    refusal: (type, kind) => refusalIn(knownRulesOf(type), type, kind) ?? notConfigured(type),
  })
}

/** For where there is no config: any name that a Terraform provider could have is left for the server to check. */
export const WITH_ANY_PROVIDER = BUILT_IN.with(
  {},
  {
    resources: [],
    refusal: (type, kind) => refusalIn(knownRulesOf(type), type, kind),
    standIn: (type) => (/^[a-z][a-z0-9]*_\w+$/.test(type) ? standIn(type) : undefined),
  },
)

function pluginProvider(name: string, config: ProviderConfig, schema: ProviderSchema | undefined): Provider {
  const rules = rulesFor(config)
  const refusal: NonNullable<Provider['refusal']> = (type, kind) =>
    refusalIn(rules, type, kind) ??
    (config.types?.includes(type) === false ? `it is not among the config's providers.${name}.types` : undefined)
  if (!schema) return { resources: [], refusal, standIn }
  const usable = (kind: 'resource' | 'dataSource') =>
    Object.entries(schema[`${kind}s`]).filter(
      ([type]) => packageOf({ type }) === PLUGIN_PACKAGE + name && !refusal(type, kind),
    )
  return {
    resources: usable('resource').map(([type]) =>
      pluginResource(new PluginType(type, schema, rulesOfType(rules, type))),
    ),
    dataSources: usable('dataSource').map(([type, one]) => pluginDataSource(type, one, rulesOfType(rules, type))),
    refusal,
  }
}

function refusalIn(rules: Rules | undefined, type: string, kind: 'resource' | 'dataSource'): string | undefined {
  if (kind === 'dataSource') return own(rules?.refusedDataSources, type)
  const builtIn = own(COVERED, type)
  return builtIn ? `use the built-in "${builtIn}", which manages the same objects` : own(rules?.refusedResources, type)
}

function knownRulesOf(type: string): Rules | undefined {
  return own<Rules>(KNOWN_RULES, pluginNameOf(type))
}

function notConfigured(type: string): string | undefined {
  const [, name] = /^([a-z][a-z0-9]*)_\w+$/.exec(type) ?? []
  return name && `stackhand's config has no "${name}" under providers`
}

/** Any of its properties may be sensitive. */
const ANYTHING = z.record(z.string(), z.unknown().meta({ secret: true }))

/** Takes any properties, and leaves them to a worker that has the plugin. */
function standIn(type: string): ReturnType<NonNullable<Provider['standIn']>> {
  const refuse = (): never => {
    throw new StackhandError('invalid_config', `${type} needs ${packageOf({ type })}, which the target lacks`)
  }
  const described = { type, description: '', inputs: ANYTHING, outputs: ANYTHING, isStandIn: true, read: refuse }
  const resource = defineResource({
    ...described,
    identity: { kind: 'assigned' },
    claims: refuse,
    write: refuse,
    remove: refuse,
  })
  return { resource, dataSource: described }
}
