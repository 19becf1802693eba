import { describe, expect, test } from 'vitest'
import { forward, serveDouble } from '../doubles/http.ts'
import { keys, ops, token } from '../support/documents.ts'
import { consul, consulToken, fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const calls = []
let refusalOfTransactions = null
const address = await serveDouble((call) => {
  calls.push(`${call.method} ${call.url.pathname}`)
  return (call.url.pathname === '/v1/txn' && refusalOfTransactions) || forward(consul.address, call)
})
const s = fresh()
const rules = (more = '') => `key_prefix "${s}/" { policy = "write" }\n${more}`
const { SecretID, Policies } = await consulToken(rules())
const app = await startStackhand({ targets: { test: target({ consul: { address, token: SecretID } }) } })

/** More than the runner hands to the engine at once. */
const COUNT = 140
const values = Object.fromEntries(Array.from({ length: COUNT }, (_, n) => [`k${n}`, ['', 'ünï😀\n'][n] ?? `${n}`]))
const many = (options?) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, keys({ [`${s}/${name}`]: value }, options)]))
const old = { old: keys({ [`${s}/old`]: 'stays' }) }
const unwatched = { drift: false }

describe('a run with more resources than the engine gets at once', () => {
  const after = { dependsOn: ['${first}'] }

  test.each([
    ['write', { first: keys({ [`${fresh()}/forbidden`]: '1' }) }, 'target_refused'],
    [
      'input',
      { t: token(), first: keys({ [`${s}/first`]: { 'fn::select': [9, { 'fn::split': ['-', '${t.id}'] }] } }) },
      'invalid_document',
    ],
  ])('ends at a failed %s that the others wait for, and deletes nothing', async (what, failing, code) => {
    if (what === 'write') await app.apply(s, old, unwatched)
    expect(await app.fail({ stack: s, resources: { ...failing, ...many(after) } })).toMatchObject({ code })
    expect(await kv.under(`${s}/`)).toEqual({ old: 'stays' })
  })

  test('writes all in order, and then deletes', async () => {
    const last = keys({ [`${s}/last`]: '1' }, { dependsOn: ['${k0}', `\${k${COUNT - 1}}`] })
    await app.apply(s, { last, ...many() }, unwatched)
    expect(await kv.under(`${s}/`)).toEqual({ ...values, last: '1' })
    const [before, afterwards] = await Promise.all([kv.entry(`${s}/k${COUNT - 1}`), kv.entry(`${s}/last`)])
    expect(afterwards.CreateIndex).toBeGreaterThan(before.CreateIndex)
  })
})

describe('the keys of a large stack', () => {
  const check = async () => {
    calls.length = 0
    return ops(await app.check(s))
  }

  test('are read 64 at a time', async () => {
    expect(await check()).toEqual([])
    expect(calls.filter((call) => call === 'PUT /v1/txn')).toHaveLength(3)
    // It depends on others, and so is asked for after them.
    expect(calls.filter((call) => call.startsWith('GET /v1/kv/'))).toEqual([`GET /v1/kv/${s}/last`])
  })

  test('show an edit and a deletion, also through a gateway that refuses transactions', async () => {
    await Promise.all([kv.set(`${s}/k5`, 'by hand'), kv.delete(`${s}/k70`)])
    expect(await check()).toEqual(['update k5', 'update k70'])
    for (const status of [405, 200]) {
      refusalOfTransactions = { status, body: 'only GET is allowed' }
      expect(await check()).toEqual(['update k5', 'update k70'])
    }
    refusalOfTransactions = null
  })

  test('are not taken for missing when the token may not read one', async () => {
    const [{ ID, Name }] = Policies
    await consul.put(`/v1/acl/policy/${ID}`, { ID, Name, Rules: rules(`key "${s}/k9" { policy = "deny" }`) })
    expect(await app.fail({ stack: s, action: 'check' })).toMatchObject({ code: 'target_refused', resource: 'k9' })
  })
})
