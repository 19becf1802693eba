import { own, unique } from '../../../core/util/json.ts'
import type { StateInstance } from './state.ts'

/** Terraform's types for one link of a Consul token or role. To us, the link is an item in the owner's list. */
const ATTACHMENTS: Record<string, { type: string; id: string; item: string; list: string }> = {
  consul_acl_role_policy_attachment: { type: 'consul_acl_role', id: 'role_id', item: 'policy', list: 'policies' },
  consul_acl_token_policy_attachment: { type: 'consul_acl_token', id: 'token_id', item: 'policy', list: 'policies' },
  consul_acl_token_role_attachment: { type: 'consul_acl_token', id: 'token_id', item: 'role', list: 'roles' },
}

/** Adds each attachment to its owner. Gives the owners by attachment, with nothing where the state has none. */
export function foldAttachments(instances: StateInstance[]): Map<StateInstance, StateInstance | undefined> {
  const owners = new Map<StateInstance, StateInstance | undefined>()
  for (const attachment of instances) {
    const link = own(ATTACHMENTS, attachment.type)
    if (!link) continue
    const { [link.id]: id, [link.item]: item } = attachment.attributes
    const owner = instances.find(({ type, attributes }) => type === link.type && attributes.id === id)
    owners.set(attachment, owner)
    if (!owner) continue
    // A state that has been refreshed since lists the link already, and a role does so by its ID.
    const linked = instances.find(
      ({ type, attributes }) => type === `consul_acl_${link.item}` && attributes.name === item,
    )
    const listed: unknown[] = [owner.attributes[link.list] ?? []].flat()
    if (!listed.includes(linked?.attributes.id)) owner.attributes[link.list] = unique([...listed, item])
    owner.dependencies = unique([...owner.dependencies, ...attachment.dependencies]).filter(
      (one) => one !== owner.block,
    )
  }
  return owners
}
