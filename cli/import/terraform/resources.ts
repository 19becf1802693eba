import { shortType } from '../../../core/model/pulumi.ts'
import type { Properties } from '../../../core/util/json.ts'
import { imported, type SecretHandling, type SideFiles, validName } from '../draft.ts'
import type { Conversion } from './conversion.ts'
import { writtenProperties } from './properties.ts'
import { referencesTo } from './references.ts'
import { type StateInstance, withoutKeys } from './state.ts'

const LONGEST_NAME = 150

/** The `resources` of the request, in the order of `instances`. */
export function resourcesOf(
  instances: StateInstance[],
  taken: Map<StateInstance, Conversion>,
  files: SideFiles,
  secrets: SecretHandling,
): Properties {
  const names = namesOf(instances.filter((instance) => taken.has(instance)))
  const blocks = Map.groupBy(names.keys(), ({ block }) => block)
  const resources = [...names].map(([instance, name]) => {
    const conversion = taken.get(instance) as Conversion
    const dependencies = instance.dependencies
      .flatMap((block) => (block === instance.block ? [] : (blocks.get(block) ?? [])))
      .filter((other) => !isInOtherInstance(instance.module, other.module))
      .map((other) => ({
        name: names.get(other) as string,
        instance: other,
        conversion: taken.get(other) as Conversion,
      }))
    const properties = writtenProperties(conversion, {
      name,
      sensitive: instance.sensitive,
      references: referencesTo(dependencies),
      // Another provider's ID may be a path, which a longer text can hold without meaning that object.
      embedded: referencesTo(dependencies.filter((other) => /^(random|tls)_/.test(other.instance.type))),
      files,
      secrets,
    })
    const declared = imported(shortType(conversion.resource.type), conversion.importId, properties)
    const dependsOn = dependencies.map((other) => `\${${other.name}}`)
    return [
      name,
      dependsOn.length > 0 ? { ...declared, options: { ...(declared.options as object), dependsOn } } : declared,
    ]
  })
  return Object.fromEntries(resources)
}

/** The blocks that make Terraform forget these resources, and leave their objects. */
export function removedBlocks(blocks: string[], stack: string): string {
  const head = `# The stackhand stack "${stack}" takes these over. Delete their resource blocks, add this file, and apply.\n`
  return (
    head +
    blocks.map((block) => `\nremoved {\n  from = ${block}\n  lifecycle {\n    destroy = false\n  }\n}\n`).join('')
  )
}

/** `app-a-vault_policy-read` for `module.app["a"].vault_policy.read`. A hash keeps look-alikes apart. */
function namesOf(instances: StateInstance[]): Map<StateInstance, string> {
  const readable = ({ address }: StateInstance): string =>
    address
      .replace(/(^|\.)module\./g, '$1')
      .normalize()
      .replace(/[^\p{L}\p{N}_]+/gu, '-')
      .replace(/^-|-$/g, '')
      .slice(0, LONGEST_NAME)
  const alike = Map.groupBy(instances, readable)
  return new Map(
    instances.map((one) => [
      one,
      alike.get(readable(one))?.length === 1 ? readable(one) : validName(readable(one), one.address),
    ]),
  )
}

/** A state names dependencies without keys, but what is in one instance of a module does not depend on another's. */
function isInOtherInstance(module: string, other: string): boolean {
  const stepsOf = (address: string): string[] =>
    address.match(/module\.[^.[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?/g) ?? []
  const [ours, theirs] = [stepsOf(module), stepsOf(other)]
  const at = ours.findIndex((step, index) => step !== theirs[index])
  return at >= 0 && withoutKeys(ours[at] ?? '') === withoutKeys(theirs[at] ?? '')
}
