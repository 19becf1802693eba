import { generateKey } from 'openpgp'
import { describe, expect, test } from 'vitest'
import { ops, token } from '../support/documents.ts'
import { consul, consulToken, fresh, nomad } from '../support/servers.ts'
import { QUIET, startStackhand, target } from '../support/stackhand.ts'
import { ownVault, providersNamed } from '../support/terraform.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'consul')])
const management = () => nomad.put('/v1/acl/token', { Type: 'management' })
const [forNomad, inHeader, forConsul, forPlugin] = await Promise.all([
  management(),
  management(),
  consulToken('acl = "write"'),
  consulToken('acl = "write"'),
])
const targets = (secrets = {}) => ({
  test: target({
    ...QUIET,
    nomad: { secretId: secrets.nomad ?? forNomad.SecretID },
    consul: { token: secrets.consul ?? forConsul.SecretID },
    providers: {
      vault: { address: vault.address, token: secrets.vault ?? vault.token },
      consul: { address: consul.address, token: forPlugin.SecretID },
    },
  }),
  headed: {
    ...QUIET,
    nomad: { address: nomad.address, headers: [{ name: 'Authorization', value: `Bearer ${inHeader.SecretID}` }] },
  },
})
const app = await startStackhand({ providers, targets: targets() })
const { publicKey } = await generateKey({ userIDs: [{ name: 'test' }] })

const on = { target: 'test' }
const reading = (name, given) => ({ outputs: { it: { 'fn::invoke': { function: name, arguments: given } } } })
const one = (declaration) => ({ resources: { it: declaration } })
const secretOf = ({ AccessorID }, more = {}) =>
  reading('consul:getAclTokenSecretId', { accessorId: AccessorID, ...more })
const byPlugin = ({ AccessorID }) => reading('consul_acl_token_secret_id', { accessor_id: AccessorID })
const refusal = (words) => ({ code: 'forbidden', message: expect.stringMatching(`target's own credential.*${words}`) })

describe.concurrent("the target's own token is not read", () => {
  test.for([
    ["by Consul's data source", secretOf(forConsul)],
    ['in upper case', secretOf({ AccessorID: forConsul.AccessorID.toUpperCase() })],
    ['encrypted to a PGP key', secretOf(forConsul, { pgpKey: publicKey })],
    ["by Terraform's data source", byPlugin(forPlugin)],
    ['from the settings of another provider', secretOf(forPlugin)],
    ["by Nomad's data source", reading('nomad:getAclToken', { accessorId: forNomad.AccessorID })],
    ['from a header', { ...reading('nomad:getAclToken', { accessorId: inHeader.AccessorID }), target: 'headed' }],
    ['by a get', one({ type: 'nomad:AclToken', get: { id: forNomad.AccessorID } })],
  ])('%s', async ([, request]) => {
    expect(await app.fail({ ...on, stack: fresh(), resources: {}, ...request })).toMatchObject(refusal('read'))
  })

  test('while any other is', async () => {
    const [s, other] = [fresh(), await consul.put('/v1/acl/token', {})]
    await app.apply(s, {}, { ...on, ...byPlugin(other) })
    expect((await app.get(`/v1/stacks/${s}/outputs?reveal=true`)).it.secret_id).toBe(other.SecretID)
  })
})

test("the target's own token is not imported", async () => {
  const { accessor } = await vault.get('auth/token/lookup-self')
  const importing = (type, properties, id) =>
    app.fail({ ...on, stack: fresh(), ...one({ type, properties, options: { import: id } }) })
  expect(
    await Promise.all([
      importing('nomad:AclToken', { type: 'management' }, forNomad.AccessorID),
      importing('consul:AclToken', {}, forConsul.AccessorID),
      importing('vault_token', {}, accessor),
    ]),
  ).toMatchObject([refusal('imported'), refusal('imported'), { message: expect.stringContaining("target's own") }])
})

test('a token that a stack has made, and that the target then uses, is neither changed nor deleted', async () => {
  const s = fresh()
  const resources = {
    nomad: token({ type: 'management', policies: [] }),
    consul: { type: 'consul:AclToken', properties: { policies: [forConsul.Policies[0].ID] } },
    vault: { type: 'vault_token', properties: { policies: ['root'], no_parent: true, ttl: '1h' } },
  }
  const outputs = { nomad: '${nomad.secretId}', consul: '${consul.id}', vault: '${vault.client_token}' }
  await app.apply(s, resources, { ...on, outputs })
  const made = await app.get(`/v1/stacks/${s}/outputs?reveal=true`)
  const { SecretID } = await consul.get(`/v1/acl/token/${made.consul}`)
  await app.restartWorker({ targets: targets({ ...made, consul: SecretID }) })

  expect(ops(await app.apply(s, resources))).toEqual([])
  for (const name of Object.keys(resources)) {
    const { [name]: _, ...others } = resources
    for (const request of [{ resources: others }, { resources, replace: [name] }])
      expect(await app.fail({ stack: s, ...request })).toMatchObject({ ...refusal('deleted'), resource: name })
  }
  const powerless = { ...resources, consul: { type: 'consul:AclToken' } }
  expect(await app.fail({ stack: s, resources: powerless })).toMatchObject(refusal('changed'))
  expect(await app.fail({ stack: s, action: 'destroy' })).toMatchObject(refusal('deleted'))
  await consul.put(`/v1/acl/token/${made.consul}`, { Description: 'by hand', Policies: forConsul.Policies })
  expect(ops(await app.check(s))).toEqual(['update consul'])
  await app.succeed({ stack: s, action: 'release' })
  expect((await vault.put('auth/token/lookup', { token: made.vault })).policies).toEqual(['root'])
})
