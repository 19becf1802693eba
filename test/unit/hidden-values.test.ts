import { expect, test } from 'vitest'
import { Problems } from '../../core/input/problems.ts'
import { HIDDEN_VALUE } from '../../core/model/request.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { withSecretsHidden } from '../../stacks/document/hidden-values.ts'
import { WITH_ANY_PROVIDER } from '../../stacks/terraform/provider.ts'
import { keys } from '../support/documents.ts'

const variable = (items, rest = {}) => ({ type: 'nomad:Variable', properties: { path: 'app', items }, ...rest })
const whole = (document) => ({ variables: {}, resources: {}, outputs: {}, ...document })
const hidden = (document) => withSecretsHidden(WITH_ANY_PROVIDER, whole(document))

test.each([
  ['marked', { variables: { a: { 'FN::Secret': 'pw1' } } }],
  ['marked, in an output', { outputs: { a: { 'fn::secret': { pw1: 1 } } } }],
  ['in secret config', { config: { a: { type: 'string', secret: true, value: 'pw1' } } }],
  ['in a secret property', { resources: { v: variable({ a: 'pw1' }) } }],
  [
    'in one that is spelled otherwise',
    { resources: { v: { Type: 'nomad:Variable', Properties: { Items: { a: 'pw1' } } } } },
  ],
  ['beside a reference', { variables: { h: 'db' }, resources: { v: variable({ a: 'u:pw1@${h}' }) } }],
  [
    'two variables away',
    { variables: { a: 'pw1', b: { 'fn::toBase64': '${a}' } }, resources: { v: variable({ a: '${b}' }) } },
  ],
  [
    'in plain config that a secret names',
    { config: { a: { type: 'object', value: { b: 'pw1' } } }, resources: { v: variable('${a}') } },
  ],
  ['what a loop runs over', { resources: { v: variable({ a: '${each.value}' }, { forEach: { one: 'pw1' } }) } }],
  ['in additionalSecretOutputs', { resources: { k: keys({ a: 'pw1' }, { additionalSecretOutputs: ['keys'] }) } }],
  ['in a type without a schema', { resources: { r: { type: 'postgresql_role', properties: { password: 'pw1' } } } }],
  ['pasted elsewhere too', { variables: { a: { 'fn::secret': 'pw1234' } }, resources: { k: keys({ a: 'x pw1234' }) } }],
])('an export hides a secret that is %s', (_, document) => {
  expect(JSON.stringify(hidden(document))).not.toContain('pw1')
})

test('a document that only refers to secrets is exported whole', () => {
  const document = whole({
    variables: { password: { 'fn::namedSecret': 'db' }, image: 'web:1' },
    resources: {
      other: { type: 'pulumi:pulumi:StackReference', properties: { name: 'db' } },
      v: variable({ a: '${password}', b: { 'fn::namedSecret': 'api' } }),
      k: keys({ image: '${image}' }),
    },
  })
  expect(hidden(document)).toEqual(document)
})

test.each([
  { resources: { v: variable({ a: HIDDEN_VALUE }) } },
  ...['string', 'object'].map((type) => ({
    resources: {},
    config: { a: { type, secret: true, value: HIDDEN_VALUE } },
  })),
])('what stands for a secret is refused in %j', (document) => {
  const problems = new Problems()
  validateRequest(WITH_ANY_PROVIDER, { stack: 'shop', ...document }, problems)
  expect(problems.count).toBe(1)
})
