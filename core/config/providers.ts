import { z } from 'zod'
import type { Problems } from '../input/problems.ts'
import { suggest } from '../input/suggest.ts'
import { isPlainObject } from '../util/json.ts'

const providerName = z.string().regex(/^[a-z][a-z0-9]*$/, 'must be the word that its types begin with, such as vault')

const provider = z.strictObject({
  source: z
    .string()
    .regex(
      /^(\w[\w.:-]*\/)?\w[\w-]*\/\w[\w-]*$/,
      'must be NAMESPACE/NAME or HOST/NAMESPACE/NAME, such as hashicorp/vault',
    )
    .describe('Its address, as in `required_providers`. Without a host, any registry matches'),
  version: z
    .string()
    .regex(/^\d+\.\d+\.\d+([-+][\w.-]+)?$/, 'must be an exact version, such as 5.9.0')
    .describe('Its exact version'),
  dir: z
    .string()
    .min(1)
    .default('.terraform/providers')
    .describe('The folder that holds it as `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/`. Only workers read it'),
  types: z
    .array(z.string())
    .optional()
    .describe('The resources and data sources that may be used. Required, except for vault, consul, random and tls'),
  identities: z
    .record(
      z.string(),
      z
        .string()
        .regex(
          /^(assigned|local|[^{}]*(\{\w+(\|\w+|=[^{}]+)?\}[^{}]*)+)$/,
          'must be assigned, local, or an import ID with properties in braces, such as "{name}"',
        ),
    )
    .default({})
    .describe('For each type, its import ID with properties in braces, such as `"{name}"`, or `assigned` or `local`'),
})

export const providersSchema = z.record(providerName, provider).default({})

export const providerViewSchema = provider.omit({ dir: true }).extend({
  name: z.string(),
  schema: z.record(z.string(), z.unknown()).nullable().describe('Null until a worker has published it'),
})

export const providerSettings = z
  .record(providerName, z.record(z.string(), z.unknown()))
  .optional()
  .describe("Each Terraform provider's own settings, and optionally `cluster`")

export type ProviderConfig = z.output<typeof provider>
export type ProviderConfigs = Record<string, ProviderConfig>

export type KnownProvider = 'vault' | 'consul' | 'random' | 'tls'

/** Which of the providers this is for which stackhand knows what is safe, if any. */
export function knownProvider({ source }: Pick<ProviderConfig, 'source'>): KnownProvider | undefined {
  const [, name] = /(?:^|\/)(?:hashicorp|opentofu)\/(vault|consul|random|tls)$/.exec(String(source).toLowerCase()) ?? []
  return name as KnownProvider | undefined
}

/** The providers that a target can use, with their settings. Those that call no server need none. */
export function pluginSettings(providers: ProviderConfigs, target: { providers?: z.output<typeof providerSettings> }) {
  const local = Object.entries(providers).filter(([, one]) => ['random', 'tls'].includes(knownProvider(one) ?? ''))
  return { ...Object.fromEntries(local.map(([name]) => [name, {}])), ...target.providers }
}

export function checkProviders(
  { providers, targets }: { providers: ProviderConfigs; targets: Record<string, { providers?: object }> },
  problems: Problems,
): void {
  for (const [name, one] of Object.entries(providers)) {
    const known = knownProvider(one)
    if (known && known !== name) problems.add(['providers', name], `must be named ${known}, as its types are`)
    if (known || one.types) continue
    const why = 'some types take a credential, an address or a path on the worker, and a schema does not say which'
    problems.add(['providers', name, 'types'], `is required, to list the types that requests may use: ${why}`)
  }
  const names = Object.keys(providers)
  for (const [target, { providers: used }] of Object.entries(targets)) {
    for (const name of isPlainObject(used) ? Object.keys(used).filter((one) => !names.includes(one)) : []) {
      problems.add(['targets', target, 'providers', name], `is not listed under providers${suggest(name, names)}`)
    }
  }
}
