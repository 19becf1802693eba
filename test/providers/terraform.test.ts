import { describe, expect, test } from 'vitest'
import { ops } from '../support/documents.ts'
import { fresh } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'
import { ownVault, pluginTarget, providersNamed } from '../support/terraform.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'consul', 'random', 'tls')])
const app = await startStackhand({ providers, targets: { test: pluginTarget(vault) } })

const rules = (capability) => `path "secret/data/shop/*" { capabilities = ["${capability}"] }`
const policy = (name, capability = 'read', options?) => ({
  type: 'vault_policy',
  properties: { name, policy: rules(capability) },
  options,
})
const livePolicy = async (name) => (await vault.get(`sys/policies/acl/${name}`))?.policy

describe.concurrent('a Terraform provider', () => {
  test('creates, updates, repairs and deletes an object', async () => {
    const s = fresh()
    const made = await app.apply(s, { p: policy(s) }, { outputs: { name: '${p.name}', id: '${p.id}' } })
    expect(made).toMatchObject({ changes: [{ op: 'create', type: 'vault_policy' }], outputs: { name: s, id: s } })
    expect(await livePolicy(s)).toBe(rules('read'))
    expect(ops(await app.plan(s, { p: policy(s) }))).toEqual([])

    const { changes } = await app.apply(s, { p: policy(s, 'list') })
    expect(changes).toMatchObject([
      { op: 'update', diff: [{ path: 'policy', from: rules('read'), to: rules('list') }] },
    ])
    expect(await livePolicy(s)).toBe(rules('list'))

    await vault.delete(`sys/policies/acl/${s}`)
    expect(ops(await app.check(s))).toEqual(['create p'])
    expect((await app.call('POST', `/v1/stacks/${s}/repair`, {}, { prefer: 'wait=100' })).body.status).toBe('succeeded')
    expect(await livePolicy(s)).toBe(rules('list'))

    await app.destroy(s)
    expect(await livePolicy(s)).toBeUndefined()
  })

  test("never overwrites someone else's object, and lets only one stack import it", async () => {
    const [s, other] = [fresh(), fresh()]
    await vault.put(`sys/policies/acl/${s}`, { policy: rules('list') })
    const refusal = await app.fail({ stack: s, resources: { p: policy(s) } })
    expect(refusal).toMatchObject({ code: 'already_exists', message: expect.stringContaining(`import: "${s}"`) })
    expect(await livePolicy(s)).toBe(rules('list'))

    expect(ops(await app.apply(s, { p: policy(s, 'read', { import: s }) }))).toEqual(['import p'])
    expect(await livePolicy(s)).toBe(rules('read'))
    const shouted = { p: policy(s.toUpperCase(), 'read', { import: s.toUpperCase() }) }
    expect((await app.fail({ stack: other, resources: shouted })).code).toBe('claimed')

    await app.succeed({ stack: s, action: 'release' })
    expect(await livePolicy(s)).toBe(rules('read'))
    const { changes } = await app.apply(other, { p: policy(s, 'read', { import: s }) })
    expect(changes).toMatchObject([{ op: 'import', diff: [] }])
  })
})
