import { describe, expect, test } from 'vitest'
import { resolveConfig } from '../../core/config/resolve.ts'
import { Problems } from '../../core/input/problems.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { UNKNOWN } from '../../stacks/provider/values.ts'
import { fillPattern } from '../../stacks/terraform/pattern.ts'
import { registryFor } from '../../stacks/terraform/provider.ts'
import { propose, toConfig } from '../../stacks/terraform/values.ts'
import { errorIn } from '../../workers/providers/terraform/diagnostics.ts'
import { loadInstalled } from '../../workers/providers/terraform/installed.ts'
import { pack, unpack } from '../../workers/providers/terraform/msgpack.ts'

const vault = { source: 'hashicorp/vault', version: '5.9.0' }
const postgresql = { source: 'cyrilgdn/postgresql', version: '1.26.0' }
const configWith = (providers, settings = {}) =>
  resolveConfig(
    { value: { providers, targets: { a: { providers: settings } } } },
    { readFile: () => '', credentials: true },
  )

describe('the config', () => {
  test.for([
    [{ vault: { ...vault, version: '~> 5.0' } }, {}, 'must be an exact version'],
    [{ vault: { ...vault, source: '../../bin' } }, {}, 'must be NAMESPACE/NAME'],
    [{ secrets: vault }, {}, 'must be named vault'],
    [{ postgresql }, {}, 'providers.postgresql.types: is required'],
    [{ vault: { ...vault, identities: { vault_namespace: 'path' } } }, {}, 'must be assigned, local, or an import ID'],
    [{ vault }, { valut: {} }, 'did you mean "vault"'],
  ])('refuses %j', ([providers, settings, message]) => {
    expect(() => configWith(providers, settings)).toThrow(message)
  })

  test('says where it has looked for a plugin', async () => {
    await expect(loadInstalled('vault', configWith({ vault }).providers.vault, '/nowhere')).rejects.toThrow(
      'providers.vault: /nowhere/.terraform/providers has no hashicorp/vault 5.9.0',
    )
  })
})

test('before a schema is published, intake takes any properties, but no refused type', () => {
  const registry = registryFor(
    configWith({ vault, postgresql: { ...postgresql, types: ['postgresql_role'] } }).providers,
  )
  const problemsOf = (type) => {
    const problems = new Problems()
    const r = { type, properties: { any: { thing: 1 } }, options: { ignoreChanges: ['any.thing'] } }
    validateRequest(registry, { stack: 'a', resources: { r }, outputs: { o: '${r.other[0]}' } }, problems)
    return problems.count > 0 ? problems.toError().message : undefined
  }
  expect(['vault_policy', 'postgresql_role'].map(problemsOf)).toEqual([undefined, undefined])
  expect(problemsOf('postgresql_server')).toContain("not among the config's providers.postgresql.types")
  expect(problemsOf('vault_audit')).toContain("on Vault's host")
  expect(problemsOf('nomad_job')).toContain('use the built-in "nomad:Job"')
})

test('a pattern takes defaults and alternatives, and ignores outer slashes', () => {
  expect(fillPattern('auth/{backend=approle}/role/{name}', { name: 'web' })).toBe('auth/approle/role/web')
  expect([{ type: 'jwt' }, { type: 'jwt', path: '/ci/' }].map((one) => fillPattern('{path|type}', one))).toEqual([
    'jwt',
    'ci',
  ])
  expect(() => fillPattern('{name}', {})).toThrow('name is required')
})

describe('values', () => {
  const port = { number: { type: 'number', required: true }, id: { type: 'string', computed: true } }
  const fields = {
    anything: { type: 'dynamic', optional: true },
    tags: { type: ['set', 'string'], optional: true, computed: true },
    password: { type: 'string', optional: true, writeOnly: true },
    ports: { fields: port, nesting: 'set', isBlock: true },
    named: { fields: port, nesting: 'map', optional: true },
  }

  test('come back from MessagePack as they went, with sets in one order', () => {
    const config = toConfig(fields, {
      anything: { a: [1, 'b'] },
      tags: ['b', 'a'],
      named: { web: { number: UNKNOWN } },
    })
    expect(unpack(fields, pack(fields, config))).toEqual({
      anything: { type: ['object', { a: ['tuple', ['number', 'string']] }], value: { a: [1, 'b'] } },
      tags: ['a', 'b'],
      password: null,
      ports: [],
      named: { web: { number: UNKNOWN, id: null } },
    })
  })

  test('are proposed with what was computed for the same item, and without what is write-only', () => {
    const prior = { tags: ['a'], ports: [{ number: 1, id: 'one' }], named: { web: { number: 1, id: 'web' } } }
    const config = toConfig(fields, {
      password: 'p',
      ports: [{ number: 2 }, { number: 1 }],
      named: { web: { number: 2 } },
    })
    expect(propose(fields, prior, config)).toEqual({
      anything: null,
      tags: ['a'],
      password: null,
      ports: [
        { number: 2, id: null },
        { number: 1, id: 'one' },
      ],
      named: { web: { number: 2, id: 'web' } },
    })
  })
})

test.for([
  ['Code: 403. Errors: permission denied', 'target_refused'],
  ['Code: 503. Errors: Vault is sealed', 'target_unreachable'],
  ['Get "http://127.0.0.1:1/v1/a": dial tcp 127.0.0.1:1: connect: connection refused', 'target_unreachable'],
  ['Unexpected response code: 500 (invalid config entry kind)', 'target_rejected'],
  ['expected length to be at least 1', 'invalid_document'],
])("a provider's error %j is %s", ([summary, code]) => {
  expect(errorIn('it', { diagnostics: [{ severity: 1, summary }] }, 'invalid_document').code).toBe(code)
})
