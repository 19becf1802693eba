import { replaceSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { fieldsOf, shapeOf } from '../../core/input/shape.ts'
import { fromToken, isPluginType, PROJECT, SECRET_SIGNATURE, SIGNATURE_KEY, tokenOf } from '../../core/model/pulumi.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { isPlainObject, mapChildren, mapValues, type Properties, unique } from '../../core/util/json.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import { packageOf } from '../../stacks/provider/resource.ts'
import { Secret, toMarked } from '../../stacks/provider/values.ts'
import type { StateCipher } from './cipher.ts'
import { addressOf, inDependencyOrder, type ResourceState } from './entry.ts'
import { SCRATCH_SECRETS, SCRATCH_STACK } from './scratch-stack.ts'

/** A resource as Pulumi's checkpoint format, version 3, has it. */
interface StoredResource {
  urn: string
  type: string
  custom: boolean
  id?: string
  inputs?: Properties
  outputs?: Properties
  parent?: string
  provider?: string
  dependencies?: string[]
  propertyDependencies?: Record<string, string[]>
  protect?: boolean
  retainOnDelete?: boolean
  importID?: string
  delete?: boolean
  pendingReplacement?: boolean
  initErrors?: string[]
}

export interface StackState {
  entries: ResourceState[]
  outputs?: WithSecrets
  /** What stackhand knows of the stack beyond its resources, sealed. */
  sidecar?: string
}

const ROOT_TYPE = 'pulumi:pulumi:Stack'
const PROVIDER_ID = '00000000-0000-4000-8000-000000000000'

export function urnOf(stack: string, address: string): string {
  return `urn:pulumi:${stack}::${PROJECT}::${address.replace(/^.*?(?=::)/, tokenOf)}`
}

export function addressIn(urn: string): string {
  return fromToken(urn.split('::').slice(2).join('::'))
}

/** Pulumi has a resource's inputs among its outputs. A plugin's are kept apart, so that its state opens without its schema. */
export function pulumiOutputs(type: string, inputs: Properties, outputs: Properties): Properties {
  return isPluginType(type) ? outputs : { ...inputs, ...outputs }
}

export function pulumiPackageOf({ type }: { type: string }): string {
  return packageOf({ type: tokenOf(type) })
}

/** Without a name, it is the engine's private copy. */
export function encodeCheckpoint(
  name: string | undefined,
  { entries, outputs, sidecar }: StackState,
  cipher: StateCipher,
): string {
  const [stack, isScratch] = [name ?? SCRATCH_STACK, name === undefined]
  const encrypted = (marked: WithSecrets): Properties =>
    replaceSecrets(marked, (secret) => ({
      [SIGNATURE_KEY]: SECRET_SIGNATURE,
      ciphertext: cipher.encrypt(JSON.stringify(secret)),
    }))
  const root: StoredResource = {
    urn: urnOf(stack, `${ROOT_TYPE}::${PROJECT}-${stack}`),
    type: ROOT_TYPE,
    custom: false,
    inputs: sidecar === undefined ? undefined : { stackhand: sidecar },
    outputs: outputs && encrypted(outputs),
  }
  const providerUrn = (kind: string): string => urnOf(stack, `pulumi:providers:${kind}::default`)
  const providers = unique(entries.map(pulumiPackageOf)).map((kind): StoredResource => {
    return { urn: providerUrn(kind), type: `pulumi:providers:${kind}`, custom: true, id: PROVIDER_ID }
  })
  const resources = inDependencyOrder(entries).map((entry): StoredResource => {
    const inputs = encrypted(entry.inputs)
    const dependencies = entry.dependencies.map((address) => urnOf(stack, address))
    return {
      urn: urnOf(stack, addressOf(entry)),
      type: tokenOf(entry.type),
      custom: true,
      id: entry.id,
      inputs,
      outputs: {
        ...pulumiOutputs(entry.type, inputs, encrypted(entry.outputs)),
        __veiled: entry.veiled,
        __hadSecrets: entry.hadSecrets,
      },
      parent: root.urn,
      provider: `${providerUrn(pulumiPackageOf(entry))}::${PROVIDER_ID}`,
      dependencies,
      // Without these the engine would not ask which dependents must go before a delete-first replacement.
      propertyDependencies: isScratch && dependencies.length > 0 ? mapValues(inputs, () => dependencies) : undefined,
      protect: entry.protect || undefined,
      retainOnDelete: entry.retainOnDelete || undefined,
      importID: entry.importId,
      delete: entry.condemned || undefined,
      initErrors: entry.unfinished ? ['its last write did not finish'] : undefined,
    }
  })
  const latest = {
    manifest: { time: new Date().toISOString(), magic: '', version: '' },
    secrets_providers: isScratch
      ? { type: 'cloud', state: SCRATCH_SECRETS }
      : { type: 'passphrase', state: { salt: cipher.saltState } },
    resources: [root, ...providers, ...resources],
  }
  return JSON.stringify({ version: 3, checkpoint: { stack: `organization/${PROJECT}/${stack}`, latest } })
}

export function decodeCheckpoint(json: string, cipher: StateCipher, registry: Registry): StackState {
  const resources = storedResources(json)
  const open = (value: unknown): unknown => {
    if (!isPlainObject(value) || value[SIGNATURE_KEY] !== SECRET_SIGNATURE) return mapChildren(value, open)
    return new Secret(open(JSON.parse(cipher.decrypt(String(value.ciphertext)))))
  }
  const marked = (values: Properties = {}): WithSecrets => toMarked(open(values) as Properties)
  const entries = resources
    .filter(({ type, pendingReplacement }) => !type.startsWith('pulumi:') && !pendingReplacement)
    .map((stored): ResourceState => {
      const type = fromToken(stored.type)
      const { __veiled, __hadSecrets, ...all } = stored.outputs ?? {}
      const fields = isPluginType(type) ? Object.keys(all) : fieldsOf(shapeOf(registry.resourceOf(stored).outputs))
      const outputs = Object.entries(all).filter(([field]) => fields.includes(field))
      return {
        type,
        name: addressIn(stored.urn).slice(type.length + 2),
        id: stored.id ?? '',
        inputs: marked(stored.inputs),
        outputs: marked(Object.fromEntries(outputs)),
        dependencies: (stored.dependencies ?? []).map(addressIn),
        protect: stored.protect ?? false,
        retainOnDelete: stored.retainOnDelete ?? false,
        importId: stored.importID,
        veiled: __veiled as string[] | undefined,
        hadSecrets: __hadSecrets as boolean | undefined,
        condemned: stored.delete,
        unfinished: stored.initErrors?.length ? true : undefined,
      }
    })
  const root = resources.find(({ type }) => type === ROOT_TYPE)
  return { entries, outputs: marked(root?.outputs), sidecar: root?.inputs?.stackhand as string | undefined }
}

function storedResources(json: string): StoredResource[] {
  let file: { version?: number; checkpoint?: { latest?: { resources?: StoredResource[] } } } | null = null
  try {
    file = JSON.parse(json)
  } catch {
    // Reported below, without the parser's quotation from the file.
  }
  if (!file?.checkpoint || ![3, 4].includes(file.version ?? 0)) {
    throw new StackhandError(
      'state_unreadable',
      'the state is damaged, or is not a Pulumi checkpoint of version 3 or 4',
    )
  }
  return file.checkpoint.latest?.resources ?? []
}
