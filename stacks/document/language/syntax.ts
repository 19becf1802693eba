import { z } from 'zod'
import { refused } from '../../../core/input/shape.ts'
import { duration } from '../../../core/util/duration.ts'
import { parsePattern } from '../../../core/util/paths.ts'

const picksProvider = refused("is refused: the provider is built in, and its settings come from the target's config")
const unsupported = refused('is not supported')

const providerOptions = {
  provider: picksProvider,
  providers: picksProvider,
  version: picksProvider,
  pluginDownloadURL: picksProvider,
  envVarMappings: picksProvider,
  parent: refused('is not supported; use dependsOn'),
}

export const resourceName = z
  .string()
  .regex(
    /^(?!.*::)(?!:)[^\p{Cc}\p{Cs}]{1,200}(?<!:)$/u,
    'a name must be one line of up to 200 characters, without "::"',
  )

const propertyPaths = z
  .array(z.string().refine((text) => parsePattern(text), 'must be a property path such as keys[0].value'))
  .default([])

export const optionsSchema = z
  .strictObject({
    dependsOn: z.unknown().optional().describe('Resources to wait for, each written as ${name}'),
    protect: z.boolean().optional().describe('Refuse to delete or replace it'),
    import: z.string().min(1).optional().describe('The ID of an existing object to take over'),
    ignoreChanges: propertyPaths,
    retainOnDelete: z.boolean().default(false),
    deleteBeforeReplace: z.boolean().default(false),
    replaceOnChanges: propertyPaths,
    aliases: z.array(z.unknown()).default([]).describe('Earlier names, or URNs'),
    additionalSecretOutputs: propertyPaths,
    customTimeouts: z
      .strictObject({ create: duration.optional(), update: duration.optional(), delete: duration.optional() })
      .default({})
      .meta({ anyCase: true }),
    ...providerOptions,
    deletedWith: unsupported,
    hideDiffs: unsupported,
    replaceWith: unsupported,
    replacementTrigger: unsupported,
  })
  .meta({ anyCase: true })

export const declarationSchema = z
  .strictObject({
    type: z.string(),
    name: resourceName.optional().describe('Its name in the state, when that differs from its key'),
    forEach: z.unknown().optional().describe('A map, or a list of distinct texts. Each key gets its own instance'),
    when: z.unknown().optional().describe('The resource is part of the stack only if this is true'),
    properties: z.unknown().optional(),
    options: z.record(z.string(), z.unknown()).optional(),
    defaultProvider: picksProvider,
    get: z.unknown().optional(),
  })
  .meta({ anyCase: true })

/** The options of what is only read. */
export const readOptionsSchema = z
  .strictObject({ dependsOn: z.unknown().optional(), ...providerOptions })
  .meta({ anyCase: true })

export const invokeSchema = z
  .strictObject({
    function: z.string(),
    arguments: z.unknown().optional(),
    options: readOptionsSchema.optional(),
    return: z.string().optional(),
  })
  .meta({ anyCase: true })

export const loopSchema = z
  .strictObject({
    in: z.unknown().describe('The list or map to run over'),
    value: z.unknown().describe('What each item becomes'),
    key: z.unknown().optional().describe("Makes the result a map, with this as each item's key"),
    as: z
      .string()
      .regex(/^[a-zA-Z]\w*$/, "must be letters, digits or '_'")
      .default('each')
      .describe('The name of the item, for a loop inside another'),
  })
  .meta({ anyCase: true })
