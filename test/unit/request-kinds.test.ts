import { expect, test } from 'vitest'
import { decodeRequest, traitsOf } from '../../core/model/request-kinds.ts'

const repair = { stackId: 'stk', revision: 1 }
const STORED = {
  document: { action: 'apply', document: { variables: {}, resources: {}, outputs: {} } },
  template: { action: 'apply', template: { name: 'web', parameters: {} } },
  set: { action: 'apply', set: {} },
  settings: { action: 'apply', ttl: '1h' },
  repair: { action: 'apply', repair: { ...repair, isAutomatic: false } },
  remediate: { action: 'apply', repair: { ...repair, isAutomatic: true } },
  follow: { action: 'apply', repair: { ...repair, isAutomatic: true, follows: true } },
  rollback: { action: 'rollback' },
  autoRollback: { action: 'rollback', restores: true },
  destroy: { action: 'destroy' },
  expiry: { action: 'destroy', expiry: { id: 'stk', at: '2030-01-01T00:00:00Z' } },
  release: { action: 'release' },
  check: { action: 'check' },
  restart: { action: 'restart', operation: {} },
  scale: { action: 'scale', operation: { count: 1 } },
  dispatch: { action: 'dispatch', operation: {} },
  overrideEnd: { action: 'scale', operation: { count: null }, endsOverride: 'req' },
}

const kindsWhere = (holds) => Object.keys(STORED).filter((kind) => holds(traitsOf(STORED[kind])))

test.each(Object.entries(STORED))('the stored form of %s is decoded as that', (kind, request) => {
  expect(decodeRequest(request).kind).toBe(kind)
})

test('only these kinds are exempt from freezes, permissions and review', () => {
  expect(kindsWhere(({ heldByFreeze }) => !heldByFreeze)).toEqual(['settings', 'release', 'check'])
  expect(kindsWhere(({ isAutomatic }) => isAutomatic)).toEqual([
    'remediate',
    'follow',
    'autoRollback',
    'expiry',
    'overrideEnd',
  ])
  expect(kindsWhere(({ isReviewed }) => !isReviewed)).toEqual(['expiry', 'overrideEnd'])
})

test('a plan takes the permission of what it tries out, and writes nothing', () => {
  expect(traitsOf({ action: 'plan', planOf: 'destroy' })).toMatchObject({
    permission: 'destroy',
    writes: false,
    heldByFreeze: false,
    supersedes: 'never',
  })
})
