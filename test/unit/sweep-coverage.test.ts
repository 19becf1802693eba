import { expect, test } from 'vitest'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { CONSUL_FIELDS } from '../providers/sweep/consul-fields.ts'
import { CPLN_FIELDS } from '../providers/sweep/cpln-fields.ts'
import { KUBERNETES_FIELDS } from '../providers/sweep/kubernetes-fields.ts'
import { NOMAD_FIELDS } from '../providers/sweep/nomad-fields.ts'

// The sweeps themselves run in the conformance files, on the servers that those start.
test('every type has a sweep of its fields', () => {
  const kinds = [...NOMAD_FIELDS, ...CONSUL_FIELDS, ...KUBERNETES_FIELDS, ...CPLN_FIELDS]
  const swept = new Set(kinds.map(({ type }) => BUILT_IN.resource(type)))
  expect(BUILT_IN.resources.filter((resource) => !swept.has(resource)).map(({ type }) => type)).toEqual([])
})
