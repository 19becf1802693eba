// Each of these is a quicker way to an answer, and has to give the answer of the plain way.
import * as fc from 'fast-check'
import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { generateCallbackSecret } from '../../cli/local.ts'
import { parseDuration } from '../../core/util/duration.ts'
import { canonicalJson, filterValues, sameJson } from '../../core/util/json.ts'
import { luaSource } from '../../store/redis/lua.ts'
import { signerFor } from '../../workers/outbox/webhook-sender.ts'

test('values are the same exactly if their canonical JSON is', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, null, 0, '0', Number.NaN),
      fc.sparseArray(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('a', 'toString', '__proto__'), tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  }))
  const agrees = (a, b) => sameJson(a, b) === (canonicalJson(a) === canonicalJson(b))
  fc.assert(fc.property(value, value, agrees), { numRuns: 20_000 })
})

test('a filtered map keeps __proto__ as a key', () => {
  expect(JSON.stringify(filterValues(JSON.parse('{"__proto__":{},"a":0}'), Boolean))).toBe('{"__proto__":{}}')
})

test.each(['ms', 's', 'm', 'h', 'd'])('a whole number of %s is read as one with a fraction is', (unit) => {
  for (const amount of [0, 7, 999_999]) expect(parseDuration(amount + unit)).toBe(parseDuration(`${amount}.0${unit}`))
})

test("a callback is signed as Standard Webhooks' library signs it", () => {
  const [secret, body] = [generateCallbackSecret(), '{"text":"grüß 🌍"}']
  expect(signerFor(secret)('msg_1', '1700000000', body)).toBe(new Webhook(secret).sign('msg_1', new Date(17e11), body))
})

test('a script has the functions and keys that it reaches, and no others', () => {
  const source = luaSource(`
local function inner() return call('GET', key.fence) end
local function unused()
  if now() then
    return inner(), key.audit
  end
end
local function outer(one)
  return inner()
end
return outer()`)
  expect(source.match(/(?<=^local function )\w+/gm)).toEqual(['run', 'inner', 'outer'])
  expect(source).toContain("local key = { fence = 'stackhand:fence' }")
})
