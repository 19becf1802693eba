import { Redactor } from '../../../core/crypto/secrets.ts'
import { hasCode, messageOf, StackhandError } from '../../../core/util/errors.ts'
import { forEachConcurrently } from '../../bulk.ts'
import { type SecretHandling, SideFiles } from '../draft.ts'
import { foldAttachments } from './attachments.ts'
import type { Conversion } from './conversion.ts'
import type { Converter } from './converter.ts'
import { writtenProperties } from './properties.ts'
import type { StateInstance } from './state.ts'

/** What becomes of each object in a state. An attachment is in neither map if its owner is taken. */
export interface Selection {
  taken: Map<StateInstance, Conversion>
  /** With the reason. */
  left: Map<StateInstance, string>
}

export interface Choices {
  secrets: SecretHandling
  /** Of the provider configurations whose resources are wanted. */
  alias?: string
}

export async function select(instances: StateInstance[], converter: Converter, choices: Choices): Promise<Selection> {
  const { taken, left }: Selection = { taken: new Map(), left: new Map() }
  const owners = foldAttachments(instances)
  const redactor = new Redactor()
  redactor.learn([converter.credentials, instances.map(({ sensitive }) => sensitive)])
  await forEachConcurrently(instances, async (instance) => {
    try {
      const refusal = instance.unsettled ?? whyOtherCluster(instance, choices)
      if (refusal) throw new StackhandError('unsupported', refusal)
      if (owners.has(instance)) return
      const conversion = await converter.convert(instance)
      // Only to learn whether it has a secret that may not be written.
      writtenProperties(conversion, { ...instance, ...choices, name: instance.type, files: new SideFiles('') })
      taken.set(instance, conversion)
    } catch (error) {
      // A result that lacks what the target could not be asked about would pass for the whole state.
      if (!(error instanceof StackhandError) || hasCode(error, 'target_unreachable')) throw error
      left.set(instance, redactor.clean(messageOf(error)))
    }
  })

  const blocks = Map.groupBy(instances, ({ block }) => block)
  function whyHeldBack(instance: StateInstance): string | undefined {
    const owner = owners.get(instance)
    if (owners.has(instance) && (!owner || left.has(owner))) return 'its token or role is not taken'
    const link = [...owners].find(([attachment, one]) => one === instance && left.has(attachment))?.[0]
    if (link) return `${link.address} is not taken, and is a part of it`
    const sibling = blocks.get(instance.block)?.find((other) => left.has(other))
    return sibling && `${sibling.address} is not taken, and Terraform lets go of all instances or of none`
  }
  for (let before = -1; left.size > before; ) {
    before = left.size
    for (const instance of instances) {
      const reason = !left.has(instance) && whyHeldBack(instance)
      if (reason) left.set(instance, reason)
    }
  }
  for (const instance of left.keys()) taken.delete(instance)
  return { taken, left }
}

/** A state does not say where a provider points, and a second configuration of one is usually for another cluster. */
function whyOtherCluster({ provider: { alias } }: StateInstance, choices: Choices): string | undefined {
  if (alias === choices.alias) return undefined
  if (alias === undefined) return 'its provider has no alias; import it without --alias'
  return `its provider has the alias ${alias}; import it with --alias, for the target that this points to`
}
