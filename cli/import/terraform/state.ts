import { z } from 'zod'
import { badRequest } from '../../../core/util/errors.ts'
import { isPlainObject, mapTexts, own, type Properties, parseExactly, unique } from '../../../core/util/json.ts'
import { child, formatPath, type Path } from '../../../core/util/paths.ts'
import { asTerraformEncodes } from './embedded.ts'

const IDENTIFIER = String.raw`[\p{L}_][\p{L}\p{N}_-]*`
const KEY = String.raw`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`

// These go into the `removed` blocks as they are, so nothing else may pass.
const identifier = z.string().regex(new RegExp(`^${IDENTIFIER}$`, 'u'), 'is not a name that Terraform allows')
const MODULE = String.raw`module\.${IDENTIFIER}(?:${KEY})?`
const PROVIDER = new RegExp(String.raw`^(?:${MODULE}\.)*provider(?:\["([^"]+)"\]|\.[\w-]+)(?:\.(.+))?$`, 'u')
const moduleAddress = z.string().regex(new RegExp(`^${MODULE}(?:\\.${MODULE})*$`, 'u'), "is not a module's address")

/** A shorter text may turn up elsewhere by chance. */
export const SHORTEST_GENERATED = 8

/** The secrets that resources generate. Older states do not mark them, nor the places to which they were passed. */
const GENERATED_SECRETS: Record<string, string[]> = {
  consul_acl_token: ['secret_id'],
  nomad_acl_token: ['secret_id'],
  random_bytes: ['base64', 'hex'],
  random_password: ['result'],
  vault_approle_auth_backend_role_secret_id: ['secret_id'],
  vault_token: ['client_token'],
}

/** Keys and passwords are often made with `random_id` or `random_string`, and are at least this long. */
const SHORTEST_KEY = 16

const instanceSchema = z.object({
  index_key: z.union([z.string(), z.number()]).optional(),
  // OpenTofu names the provider here if its configuration has `for_each`.
  provider: z.string().optional(),
  status: z.string().optional(),
  deposed: z.string().optional(),
  schema_version: z.int().default(0),
  attributes: z.record(z.string(), z.unknown()).optional(),
  sensitive_attributes: z.array(z.array(z.object({ value: z.unknown() }))).nullish(),
  dependencies: z.array(z.string()).nullish(),
})

const stateSchema = z.object({
  lineage: z.string().default(''),
  outputs: z.record(z.string(), z.unknown()).nullish(),
  resources: z
    .array(
      z.object({
        module: moduleAddress.optional(),
        mode: z.enum(['managed', 'data', 'ephemeral']),
        type: identifier,
        name: identifier,
        provider: z.string().default(''),
        instances: z.array(instanceSchema),
      }),
    )
    .nullable(),
})

/** One object that Terraform manages. */
export interface StateInstance {
  /** Such as `module.app["a"].vault_policy.read["x"]`. */
  address: string
  /** The same without keys, as `removed` blocks and dependencies have it. */
  block: string
  module: string
  type: string
  /** Terraform 0.12 stores no source. */
  provider: { source: string | undefined; alias: string | undefined }
  version: number
  attributes: Properties
  /** The texts in it that Terraform hides. */
  sensitive: string[]
  dependencies: string[]
  /** Why Terraform is not done with it, if it is not. */
  unsettled: string | undefined
}

export interface TerraformState {
  lineage: string
  outputs: string[]
  instances: StateInstance[]
}

/** Reads a state of format 4. No error quotes a value, since any may be secret. */
export function parseState(text: string): TerraformState {
  const parsed = stateSchema.safeParse(parseJson(text))
  if (!parsed.success) {
    const [{ path = [], message = '' } = {}] = parsed.error.issues
    throw badRequest(`this is not a state as Terraform writes it: ${formatPath(path as Path)}: ${message}`)
  }
  const { lineage, outputs, resources } = parsed.data
  const managed = (resources ?? []).filter(({ mode }) => mode === 'managed')
  const instances = managed.flatMap(({ module = '', type, name, provider, instances }) =>
    instances.map((instance): StateInstance => {
      const { index_key: key, attributes = {} } = instance
      const local = [module, type, name].filter(Boolean).join('.')
      const [, source, alias] = PROVIDER.exec(instance.provider ?? provider) ?? []
      return {
        address: key === undefined ? local : `${local}[${JSON.stringify(key)}]`,
        block: withoutKeys(local),
        module,
        type,
        provider: { source, alias },
        version: instance.schema_version,
        attributes,
        sensitive: (instance.sensitive_attributes ?? []).flatMap((path) => textsIn(valueAt(attributes, path))),
        dependencies: instance.dependencies ?? [],
        unsettled: whyUnsettled(instance),
      }
    }),
  )
  markPassedSecrets(instances, Object.values(outputs ?? {}))
  return { lineage, outputs: Object.keys(outputs ?? {}), instances }
}

/** What is secret in one place of a state is so in every text that holds it. */
function markPassedSecrets(instances: StateInstance[], outputs: unknown[]): void {
  const secrets = [
    ...instances.flatMap(({ type, attributes }) =>
      (own(GENERATED_SECRETS, type) ?? []).map((name) => attributes[name]),
    ),
    ...outputs.map((output) => child(output, 'sensitive') === true && child(output, 'value')),
  ].filter((text): text is string => typeof text === 'string' && text.length >= SHORTEST_GENERATED)
  const spellings = secrets.flatMap(spellingsOf)
  const hidden = instances.flatMap(({ sensitive }) => sensitive)
  for (const { type, attributes, sensitive } of instances) {
    // A random text that went into a secret may be that secret's only unknown part.
    const isInSecret = (text: string): boolean =>
      /^random_(string|id|uuid\d?)$/.test(type) &&
      text.length >= SHORTEST_GENERATED &&
      (Number(attributes.byte_length ?? attributes.length) >= SHORTEST_KEY ||
        hidden.some((secret) => secret.includes(text)))
    sensitive.push(
      ...textsIn(attributes).filter((text) => isInSecret(text) || spellings.some((one) => text.includes(one))),
    )
  }
}

/** A text as it is, and as `jsonencode`, `urlencode` and `base64encode` give it. */
function spellingsOf(text: string): string[] {
  const quoted = JSON.stringify(text).slice(1, -1)
  const inUrl = String(new URLSearchParams([['', text]]))
    .slice(1)
    .replaceAll('*', '%2A')
    .replaceAll('%7E', '~')
  return unique([text, quoted, asTerraformEncodes(quoted), inUrl, Buffer.from(text).toString('base64')])
}

export function withoutKeys(address: string): string {
  return address.replace(new RegExp(KEY, 'g'), '')
}

export function textsIn(value: unknown): string[] {
  const texts: string[] = []
  mapTexts(value, (text) => text && texts.push(text))
  return texts
}

function parseJson(text: string): Properties {
  const pull = 'give what "tofu state pull" or "terraform state pull" prints'
  let value: unknown
  try {
    value = parseExactly(text, (digits) => digits)
  } catch {
    throw badRequest(`this is ${text.trim() ? 'not JSON, or is cut short' : 'empty'}; ${pull}`)
  }
  if (!isPlainObject(value)) throw badRequest(`this is not a state; ${pull}`)
  if ('encrypted_data' in value) throw badRequest(`this state is encrypted; ${pull}`)
  if ('format_version' in value) throw badRequest(`this is the output of "show -json"; ${pull}`)
  if ('backend' in value) throw badRequest(`this file only says where the state is kept; ${pull}`)
  if (typeof value.version !== 'number')
    throw badRequest(`this is not a state, since it has no version number; ${pull}`)
  if (value.version !== 4)
    throw badRequest(`this state has format ${value.version}, and only 4 is read, which Terraform writes since 0.12`)
  return value
}

/** A step is an attribute's name, or a key with its type. One into a set leads nowhere, and so takes the whole set. */
function valueAt(value: unknown, [step, ...rest]: { value?: unknown }[]): unknown {
  if (!step) return value
  const key = child(step.value, 'value') ?? step.value
  const inner = typeof key === 'string' || typeof key === 'number' ? child(value, key) : undefined
  return inner === undefined ? value : valueAt(inner, rest)
}

function whyUnsettled({ status, deposed, attributes }: z.output<typeof instanceSchema>): string | undefined {
  if (deposed) return 'Terraform has yet to delete an object that it has replaced; apply there first'
  if (status === 'tainted') return 'it is tainted; apply or untaint it in Terraform first'
  return attributes ? undefined : 'its attributes are in the form of Terraform 0.11; refresh the state first'
}
