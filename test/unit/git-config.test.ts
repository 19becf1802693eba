import { expect, test } from 'vitest'
import { gitHooksOf, sourcesOf } from '../../core/config/hooks.ts'
import { resolveConfig } from '../../core/config/resolve.ts'
import { isAuthor } from '../../core/model/identity.ts'

const repositories = (stack) => ({ 'example/infra': { role: 'operator', stacks: [{ path: 'a.yaml', stack }] } })
const code = {
  host: 'gitea',
  apiUrl: 'https://git.example.com/api/v1',
  token: { env: 'GIT_TOKEN' },
  webhookSecret: { env: 'GIT_SECRET' },
  repositories: repositories('shop'),
}
const load = (config, sources = {}) =>
  resolveConfig({ value: { targets: { test: {} }, ...config } }, { readFile: () => '', credentials: false, ...sources })

test('a sender named gitlab stands beside a git host, whose token only workers need', () => {
  const gitlab = { scheme: 'gitlab', secret: 'x'.repeat(16), role: 'operator', request: '{"stack": "a"}' }
  const { hooks } = load({ hooks: { gitlab, code } }, { env: { GIT_SECRET: 'secret' } })
  expect(Object.keys(sourcesOf(hooks))).toEqual(['gitlab'])
  expect(gitHooksOf(hooks)).toMatchObject({
    code: { pollInterval: '5m', repositories: { 'example/infra': { branch: 'main' } } },
  })
  expect(() => load({ hooks: { code } }, { env: {}, credentials: ['test'] })).toThrow('GIT_TOKEN is not set')
})

test.each([
  [{ hooks: { code: { ...code, host: 'gitae' } } }, 'did you mean "gitea"'],
  [{ hooks: { code: { ...code, host: undefined } } }, 'hooks.code.host: is required'],
  [{ hooks: { code: { ...code, apiUrl: 'http://git.example.com/api/v1' } } }, 'must be an https URL'],
  [{ hooks: { code: { ...code, pollInterval: '0' } } }, 'must be at least 1s'],
  [{ hooks: { code: { ...code, repositories: { 'a/b/c': { role: 'operator' } } } } }, 'must be OWNER/NAME'],
  [{ hooks: { 'My Code': code } }, 'lower-case letters'],
  [{ hooks: { code, other: code } }, 'is fed by another entry too'],
  [{ hooks: { code }, people: { one: { accounts: { cod: 1 } } } }, 'there is no git host "cod"'],
  [{ hooks: { code }, people: { one: { accounts: { code: 1 } }, two: { accounts: { code: 1 } } } }, 'is "one"\'s too'],
])('mistake %#: is named', (config, message) => {
  expect(() => load(config)).toThrow(message)
})

test('an ID says nothing about another host', () => {
  const lab = { ...code, host: 'gitlab', repositories: repositories('other') }
  const { people } = load({ hooks: { code, lab }, people: { one: { github: 7, accounts: { code: 8, lab: 'Nine' } } } })
  const matches = (hook) =>
    ['7', '8', 'nine'].filter((id) =>
      isAuthor('one', { name: `${hook}:example/infra`, roles: [], authors: [id] }, people),
    )
  expect({ github: matches('github'), code: matches('code'), lab: matches('lab') }).toEqual({
    github: ['7'],
    code: ['8'],
    lab: ['nine'],
  })
})
