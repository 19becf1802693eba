import { z } from 'zod'
import { messageOf, StackhandError } from '../../../core/util/errors.ts'
import { existing } from '../../provider/api.ts'
import { objectName, uuid } from '../../provider/fields.ts'
import { refusalToRead } from '../../provider/own-credential.ts'
import { defineDataSource, type ReadContext } from '../../provider/resource.ts'
import { findAcl, findAclByName, type Link } from '../acl/api.ts'
import { type ConsulGrants, fromGrants, grants } from '../acl/grants.ts'
import type { ConsulPolicy } from '../acl-policy.ts'
import type { ConsulRole } from '../acl-role.ts'
import type { ConsulToken } from '../acl-token.ts'
import { defaultTenancy, type Place, tenancyFields } from '../place.ts'

const links = z.array(z.object({ id: z.string(), name: z.string() }))

const granted = z.object({
  policies: links,
  serviceIdentities: grants.shape.serviceIdentities,
  nodeIdentities: grants.shape.nodeIdentities,
  templatedPolicies: z.array(
    z.object({
      templateName: z.string(),
      templateVariables: z.array(z.object({ name: z.string() })),
      datacenters: z.array(z.string()),
    }),
  ),
})

export const getAclPolicy = defineDataSource({
  type: 'consul:index/getAclPolicy:getAclPolicy',
  description: 'Reads an ACL policy.',
  inputs: z.strictObject({ name: objectName, ...tenancyFields }),
  outputs: z.object({ id: z.string(), description: z.string(), rules: z.string(), datacenters: z.array(z.string()) }),
  async read(inputs, context) {
    const live = await byName<ConsulPolicy>('policy', inputs, context)
    return { id: live.ID, description: live.Description, rules: live.Rules, datacenters: live.Datacenters ?? [] }
  },
})

export const getAclRole = defineDataSource({
  type: 'consul:index/getAclRole:getAclRole',
  description: 'Reads an ACL role.',
  inputs: z.strictObject({ name: objectName, ...tenancyFields }),
  outputs: granted.extend({ id: z.string(), description: z.string() }),
  async read(inputs, context) {
    const live = await byName<ConsulRole>('role', inputs, context)
    return { id: live.ID, description: live.Description, ...grantedBy(live) }
  },
})

export const getAclToken = defineDataSource({
  type: 'consul:index/getAclToken:getAclToken',
  description: 'Reads an ACL token, without its secret.',
  inputs: z.strictObject({ accessorId: uuid, ...tenancyFields }),
  outputs: granted.extend({
    id: z.string(),
    description: z.string(),
    local: z.boolean(),
    roles: links,
    expirationTime: z.string(),
  }),
  async read(inputs, context) {
    const live = await readToken(inputs, context)
    const { AccessorID: id, Description: description, Local: local, ExpirationTime: expirationTime = '' } = live
    return { id, description, local, expirationTime, roles: linksOf(live.Roles), ...grantedBy(live) }
  },
})

export const getAclTokenSecretId = defineDataSource({
  type: 'consul:index/getAclTokenSecretId:getAclTokenSecretId',
  description: "Reads an ACL token's secret, unless it is the target's own.",
  inputs: z.strictObject({
    accessorId: uuid,
    pgpKey: z
      .string()
      .refine(
        (key) => !key.startsWith('keybase:'),
        'is refused: a request names no address to call; give the key itself',
      )
      .optional()
      .describe('A public key, armored or in base64. The secret is then given only encrypted to it'),
    ...tenancyFields,
  }),
  outputs: z.object({
    id: z.string(),
    secretId: z.string().meta({ secret: true }),
    encryptedSecretId: z.string().meta({ secret: true }).describe('In base64, and different each time'),
  }),
  async read(inputs, context) {
    const { AccessorID: id, SecretID } = await readToken(inputs, context)
    if (SecretID === '<hidden>') {
      throw new StackhandError(
        'target_refused',
        'Consul shows secrets only to a token with acl = "write", which the target\'s lacks',
      )
    }
    // Once it is encrypted, nothing else could tell.
    if (context.isCredential?.(SecretID)) throw refusalToRead()
    if (inputs.pgpKey === undefined) return { id, secretId: SecretID, encryptedSecretId: '' }
    return { id, secretId: '', encryptedSecretId: await encryptTo(inputs.pgpKey, SecretID) }
  },
})

async function byName<Found>(
  kind: 'policy' | 'role',
  inputs: Place & { name: string },
  context: ReadContext,
): Promise<Found> {
  const place = { ...(await defaultTenancy(inputs, context)), ...inputs }
  const id = (await findAclByName(context.api, kind, place))?.id ?? ''
  return existing(await findAcl<Found>(context.api, kind, place, id), `Consul ACL ${kind} "${inputs.name}"`)
}

async function readToken(inputs: Place & { accessorId: string }, context: ReadContext): Promise<ConsulToken> {
  const place = { ...(await defaultTenancy(inputs, context)), ...inputs }
  const found = await findAcl<ConsulToken>(context.api, 'token', place, inputs.accessorId)
  return existing(found, `Consul ACL token ${inputs.accessorId}`)
}

function grantedBy(live: ConsulGrants): z.output<typeof granted> {
  const rest = fromGrants(live)
  const templatedPolicies = rest.templatedPolicies.map((one) => {
    return { ...one, templateVariables: one.templateVariables.name ? [one.templateVariables] : [] }
  })
  return { ...rest, policies: linksOf(live.Policies), templatedPolicies }
}

function linksOf(found: Link[] | null | undefined): z.output<typeof links> {
  return (found ?? []).map(({ ID, Name }) => ({ id: ID, name: Name }))
}

async function encryptTo(key: string, secret: string): Promise<string> {
  const { createMessage, encrypt, readKey } = await import('openpgp')
  try {
    const encryptionKeys = await (key.includes('-----BEGIN')
      ? readKey({ armoredKey: key })
      : readKey({ binaryKey: Buffer.from(key, 'base64') }))
    const message = await createMessage({ binary: Buffer.from(secret) })
    return Buffer.from(await encrypt({ message, encryptionKeys, format: 'binary' })).toString('base64')
  } catch (error) {
    throw new StackhandError('invalid_document', `pgpKey is not a public key that can encrypt: ${messageOf(error)}`)
  }
}
