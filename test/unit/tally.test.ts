import { expect, test } from 'vitest'
import { tally } from '../../core/lifecycle/tally.ts'
import { ops } from '../support/documents.ts'

const changes = (...steps) =>
  steps.map((step) => step.split(' ')).map(([op, name]) => ({ op, name, type: 'a', diff: [] }))
const plan = (...steps) => ({ type: 'plan', changes: changes(...steps) })
const step = (name, state) => ({ type: 'step', name, state })

test.each([
  ['was done', 'done', [], [], ['replace t', 'update j']],
  ['was cut off, and is no longer planned', 'started', [], [], ['replace t', 'update j']],
  ['has left only its old object to delete', 'started', ['delete t'], [], ['replace t', 'update j']],
  ['was finished by the next attempt', 'started', ['update t'], ['update t'], ['replace t', 'update j']],
  ['has yet to be made', 'started', ['replace t'], [], ['update j']],
])("a change that waits tells of a killed attempt's replacement that %s", (_, state, planned, taken, expected) => {
  const events = [plan('replace t', 'update j', 'update k'), step('t', state), plan(...planned, 'update j', 'update k')]
  const soFar = tally(events, changes(...taken, 'update j'), 'waiting')
  expect([ops(soFar), soFar.unfinished]).toEqual([expected, []])
})
