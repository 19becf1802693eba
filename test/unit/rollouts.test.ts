import { expect, test } from 'vitest'
import { inWaves } from '../../core/lifecycle/rollout-order.ts'
import { slugOf } from '../../stacks/templates/template.ts'
import { groupPlans } from '../../workers/rollout/groups.ts'

const waves = (reads, sizes) =>
  inWaves(
    Object.entries(reads).map(([stack, its]) => ({ stack, reads: its })),
    sizes,
  ).map(({ stack, wave, upstreams }) => [stack, wave, ...upstreams].join(' '))

test('waves go by name with upstreams first, and the rest are the last', () => {
  expect(waves({ d: [], c: [], b: [], a: ['d'] }, [1, 2])).toEqual(['d 1', 'a 2 d', 'b 2', 'c 3'])
  expect(waves({ a: [], b: [] }, [])).toEqual(['a 1', 'b 1'])
  expect(waves({ a: [], b: [] }, [5, 5])).toEqual(['a 1', 'b 1'])
})

test('no stack of a cycle waits for a later one', () => {
  expect(waves({ a: ['b'], b: ['a'] }, [1])).toEqual(['b 1', 'a 2 b'])
})

function grouped(values) {
  const changeTo = (to) => [{ op: 'update', type: 'consul:Keys', name: 'k', diff: [{ path: 'value', to }] }]
  const plans = Object.entries(values).map(([stack, to]) => ({ stack, changes: changeTo(to), settings: [], notes: [] }))
  return groupPlans(plans).groups.map(({ stacks, changes }) => `${stacks}: ${changes[0].diff[0].to}`)
}

test("diffs are one if they are the same, or differ only in their stack's name", () => {
  expect(grouped({ a: 'a', b: 'a', c: 'other' })).toEqual(['a,b: a', 'c: other'])
  expect(grouped({ a: 'data/a', b: 'data/b', c: 'data/d' })).toEqual(['a,b: data/{stack}', 'c: data/d'])
  expect(grouped({ 'x.a': slugOf('x.a'), 'x.b': slugOf('x.b') })).toEqual(['x.a,x.b: {slug}'])
})

test('a value that looks like a placeholder hides in no group', () => {
  expect(grouped({ a: 'a', b: '{stack}' })).toEqual(['a: a', 'b: {stack}'])
})
