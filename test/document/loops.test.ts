import { describe, expect, test } from 'vitest'
import { keys, ops, token } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'

const policy = [{ name: 'closed', when: `resources.exists(r, r.name == 'allow["closed"]')`, deny: 'not that one' }]
const app = await startStackhand({ policy, limits: { resources: 10 } })

const allow = (s, forEach, more = {}) => ({ ...keys({ [`${s}/\${each.key}`]: '${each.value}' }), forEach, ...more })

describe.concurrent('the instances of a loop', () => {
  test('come and go by their keys, and are resources to drift, release, import and policy', async () => {
    const s = fresh()
    const odd = 'a "b".c'
    const made = await app.apply(
      s,
      { allow: allow(s, ['db', 'cache', odd]) },
      { outputs: { urn: '${allow["db"].urn}' } },
    )
    expect(ops(made)).toEqual(['create allow["a \\"b\\".c"]', 'create allow["cache"]', 'create allow["db"]'])
    expect(made.outputs.urn).toBe(`urn:pulumi:${s}::stackhand::consul:index/keys:Keys::allow["db"]`)
    expect(ops(await app.apply(s, { allow: allow(s, ['db', odd]) }))).toEqual(['delete allow["cache"]'])
    expect(await kv.under(`${s}/`)).toEqual({ db: 'db', [odd]: odd })

    await kv.set(`${s}/db`, 'edited')
    expect(ops(await app.check(s))).toEqual(['update allow["db"]'])
    await app.succeed({ stack: s, action: 'release', resources: ['allow["db"]'] })
    expect([(await app.check(s)).changes, await kv.get(`${s}/db`)]).toEqual([[], 'edited'])

    const other = fresh()
    const taken = await app.apply(other, { allow: allow(s, ['db'], { options: { import: `${s}/\${each.key}` } }) })
    expect([ops(taken), await kv.get(`${s}/db`)]).toEqual([['import allow["db"]'], 'db'])
    expect(await app.fail({ stack: other, resources: { allow: allow(s, ['closed']) } })).toMatchObject({
      code: 'policy_denied',
    })
  })

  test('wait for each other, and a new key never inherits the token of one that went', async () => {
    const s = fresh()
    const of = (names) => ({
      token: { ...token(), forEach: names },
      ids: { ...keys({ [`${s}/\${each.key}`]: '${token[each.key].id}' }), forEach: names },
    })
    const outputs = { ids: { 'fn::forEach': { in: '${token}', key: '${each.key}', value: '${each.value.id}' } } }
    const first = (await app.apply(s, of(['a', 'b']), { outputs })).outputs.ids
    expect(await kv.under(`${s}/`)).toEqual(first)
    const { resources } = await app.get(`/v1/stacks/${s}`)
    expect(resources.find(({ name }) => name === 'ids["b"]').dependsOn).toEqual(['token["b"]'])

    const second = await app.apply(s, of(['a', 'c']), { outputs })
    expect(ops(second)).toEqual(['create ids["c"]', 'create token["c"]', 'delete ids["b"]', 'delete token["b"]'])
    const living = (await nomad.get('/v1/acl/tokens')).map(({ AccessorID }) => AccessorID)
    expect([first.a, first.b, second.outputs.ids.c].map((id) => living.includes(id))).toEqual([true, false, true])

    const renewed = await app.succeed({ stack: s, replace: ['token["a"]'] })
    expect(ops(renewed)).toEqual(['replace token["a"]', 'update ids["a"]'])
    expect(await kv.under(`${s}/`)).toEqual({ a: renewed.outputs.ids.a, c: second.outputs.ids.c })
    await app.destroy(s)
  })

  test('may follow a data source, within the limits, but nothing that the change has yet to make', async () => {
    const [s, source] = [fresh(), fresh()]
    await kv.set(`${source}/a`, '1')
    const variables = { found: { 'fn::consul:getKeyPrefix': { pathPrefix: `${source}/` } } }
    const request = { stack: s, variables, resources: { allow: allow(s, '${found.subkeys}') } }
    await app.succeed(request)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1' })
    await Promise.all([...'bcdefghijk'].map((key) => kv.set(`${source}/${key}`, '2')))
    expect((await app.check(s)).changes).toEqual([])
    expect((await app.fail(request)).message).toContain('limits.resources')

    const listed = {
      type: 'consul:Keys',
      properties: { keys: { 'fn::forEach': { in: '${split}', value: { path: `${s}/x` } } } },
    }
    for (const late of [allow(s, ['${t.id}']), allow(s, ['a'], { when: '${t.id}' }), listed]) {
      const unknown = {
        stack: s,
        variables: { split: { 'fn::split': ['-', '${t.id}'] } },
        resources: { t: token(), late },
      }
      expect((await app.fail(unknown)).message).toContain('must be known when the plan is made')
    }
    expect(await kv.under(`${s}/`)).toEqual({ a: '1' })
  })

  test('take over the object of a plain resource, and follow `when` as it is set', async () => {
    const s = fresh()
    await app.apply(s, { allow: keys({ [`${s}/db`]: 'db' }) })
    const rest = { config: { extra: true }, outputs: { extra: '${more.keys[0].path}' } }
    const resources = { allow: allow(s, ['db']), more: { ...keys({ [`${s}/more`]: '1' }), when: '${extra}' } }
    expect(ops(await app.apply(s, resources, rest))).toEqual(['create more', 'update allow["db"]'])
    const off = await app.succeed({ stack: s, set: { extra: 'false' } })
    expect([ops(off), off.outputs, await kv.under(`${s}/`)]).toEqual([['delete more'], { extra: null }, { db: 'db' }])
  })
})
