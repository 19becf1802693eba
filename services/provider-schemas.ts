import type { ProviderConfig, ProviderConfigs } from '../core/config/providers.ts'
import type { Registry } from '../stacks/provider/registry.ts'
import { registryFor, type Schemas } from '../stacks/terraform/provider.ts'
import type { ProviderSchema } from '../stacks/terraform/schema.ts'
import type { Store } from '../store/store.ts'
import type { Caller } from './access/caller.ts'

// Only workers run plugins. They publish each schema, so that intake can check a document wherever it runs.

/** Workers may be away for weeks where they scale to zero. */
const KEPT_MS = 90 * 86_400_000

function subjectOf({ source, version, types }: ProviderConfig): string {
  return JSON.stringify(['provider schema', source, version, types?.toSorted()])
}

export async function publishSchemas({ cache }: Store, configs: ProviderConfigs, schemas: Schemas): Promise<void> {
  for (const [name, config] of Object.entries(configs)) {
    if (schemas[name]) await cache.set(subjectOf(config), JSON.stringify(schemas[name]), KEPT_MS)
  }
}

async function publishedSchemas({ cache }: Store, configs: ProviderConfigs): Promise<Schemas> {
  const each = Object.entries(configs).map(async ([name, config]) => {
    const text = await cache.get(subjectOf(config))
    return text ? [[name, JSON.parse(text)]] : []
  })
  return Object.fromEntries((await Promise.all(each)).flat())
}

export interface ProviderView extends Omit<ProviderConfig, 'dir'> {
  name: string
  schema: ProviderSchema | null
}

export async function listProviders({ config: { providers }, store }: Caller): Promise<ProviderView[]> {
  const schemas = await publishedSchemas(store, providers)
  return Object.entries(providers).map(([name, { dir: _, ...rest }]) => ({
    name,
    ...rest,
    schema: schemas[name] ?? null,
  }))
}

/** Gives the registry for intake. It asks Redis only while a schema is missing, since that of one version never changes. */
export function publishedRegistry(configs: ProviderConfigs): (store: () => Store) => Promise<Registry> {
  const schemas: Schemas = {}
  let registry = registryFor(configs)
  return async (store) => {
    const missing = Object.entries(configs).filter(([name]) => !Object.hasOwn(schemas, name))
    const found = missing.length > 0 ? await publishedSchemas(store(), Object.fromEntries(missing)) : {}
    if (Object.keys(found).length > 0) registry = registryFor(configs, Object.assign(schemas, found))
    return registry
  }
}
