import type { Config } from '../../../core/config/schema.ts'
import { pluginNameOf } from '../../../core/model/pulumi.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { filterValues, own } from '../../../core/util/json.ts'
import { packageOf } from '../../../stacks/provider/resource.ts'
import { COVERED, rulesFor } from '../../../stacks/terraform/known-rules.ts'
import { PluginType } from '../../../stacks/terraform/plugin-type.ts'
import { registryFor } from '../../../stacks/terraform/provider.ts'
import { rulesOfType } from '../../../stacks/terraform/rules.ts'
import { openPlugins } from '../../../workers/providers/terraform/plugins.ts'
import { convertToBuiltIn } from './built-in.ts'
import type { Conversion } from './conversion.ts'
import { convertWithPlugin } from './plugin.ts'
import type { StateInstance } from './state.ts'

export interface Converter {
  /** Throws, with the reason, if the object cannot be taken. */
  convert(instance: StateInstance): Promise<Conversion>
  /** The target's credentials, to be kept out of what a provider says. */
  credentials: unknown[]
  close(): Promise<void>
}

/** Converts to a built-in type where there is one, and otherwise asks the target's plugin. It only reads. */
export async function openConverter(config: Config, folder: string, target: string): Promise<Converter> {
  const targets = filterValues(config.targets, (_, name) => name === target)
  // The marks that a digest is for are not kept.
  const plugins = await openPlugins({ providers: config.providers, targets }, folder, () => '')
  const [registry, connections] = [registryFor(config.providers, plugins.schemas), plugins.connect(target)]

  async function convert(instance: StateInstance): Promise<Conversion> {
    if (own(COVERED, instance.type)) return convertToBuiltIn(instance)
    const resource = registry.resource(instance.type)
    if (!resource) throw new StackhandError('unsupported', registry.whyNot(instance.type, 'resource'))
    const name = pluginNameOf(instance.type)
    const [provider, schema] = [own(config.providers, name), own(plugins.schemas, name)]
    const api = connections.get(packageOf(resource))?.client
    if (!provider || !schema || !api)
      throw new StackhandError('unsupported', `the target "${target}" has no settings under providers.${name}`)
    const { source } = instance.provider
    if (source && withoutHost(provider.source) !== withoutHost(source))
      throw new StackhandError('unsupported', `its provider is ${source}, not ${provider.source}`)
    return convertWithPlugin(instance, {
      resource,
      type: new PluginType(resource.type, schema, rulesOfType(rulesFor(provider), resource.type)),
      api,
    })
  }
  return { convert, credentials: [...connections.values()].flatMap(({ secrets }) => secrets), close: plugins.close }
}

function withoutHost(source: string): string {
  return source.split('/').slice(-2).join('/').toLowerCase()
}
