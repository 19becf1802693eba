import { describe, expect, test } from 'vitest'
import { Access } from '../../core/access/access.ts'
import { resolveConfig } from '../../core/config/resolve.ts'
import { Problems } from '../../core/input/problems.ts'
import { wordsOf } from '../../integrations/slack/webhook/words.ts'
import { intentOf } from '../../services/requests/intent.ts'
import { templateView } from '../../services/stacks/views.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { analyzeDocument } from '../../stacks/document/analyze.ts'
import { checkTemplates } from '../../stacks/templates/check.ts'
import { droppedValues } from '../../stacks/templates/dropped-values.ts'
import { withoutSecrets } from '../../stacks/templates/parameter-schema.ts'
import { describeParameter, fromForm, givenInForm, onField } from '../../stacks/templates/parameter-text.ts'
import { parseTemplate } from '../../stacks/templates/template.ts'
import { inputsIn, problemsOf } from '../support/analysis.ts'

const template = (parameters, resources = '{}') => `parameters: ${parameters}\nresources: ${resources}`

function configWith(entry, files = {}) {
  const readFile = (path) => files[path] ?? expect.unreachable(`there is no ${path}`)
  const sources = { readFile, readBytes: (path) => Buffer.from(readFile(path)), credentials: false }
  const check = checkTemplates.bind(null, BUILT_IN)
  return resolveConfig({ value: { targets: { t: {} }, templates: { t: entry } } }, { ...sources, check })
}

/** What a developer in the team "shop" gets for a request, on a stack whose last revision is `base`. */
function send(entry, request, base?, files?) {
  const [config, problems] = [configWith(entry, files), new Problems()]
  const access = new Access({ name: 'dev', roles: ['requester'], groups: ['shop'] }, config)
  const asker = { access, config, place: { stack: 's', target: 't' } }
  const intent = intentOf(BUILT_IN, { stack: 's', action: 'apply', ...request }, base, asker, problems)
  problems.throwIfAny()
  return JSON.parse(JSON.stringify(intent))
}
const create = (entry, parameters = {}, files?) =>
  send(entry, { template: { name: 't', parameters } }, undefined, files)
const upgrade = (base, entry, set = {}) => send(entry, { set, upgrade: true }, base)

describe('lists, maps and objects', () => {
  const source = template(`{
    names: { type: list, of: name, max: 2, default: [] },
    env: { type: map, of: text, default: {} },
    teams: { type: list, of: team, default: [] },
    ports: { type: list, default: [], of: { type: object, fields: { to: { type: integer, max: 99 }, open: { type: boolean, default: false } } } } }`)

  test('are checked member by member, and may come as text', () => {
    const { template, document } = create(source, {
      names: '[db, 007]',
      env: 'A: 1.10\nsecret: a $b',
      ports: [{ to: '8' }],
    })
    const env = { A: '1.10', secret: 'a $b' }
    expect(template.parameters).toEqual({ names: ['db', '007'], env, teams: [], ports: [{ to: 8, open: false }] })
    expect(document.variables.parameters.env).toEqual({ ...env, secret: 'a $$b' })
  })

  test.each([
    [{ names: 'db' }, 'parameters.names: must be a list, such as [a, b]'],
    [{ names: '[db' }, 'parameters.names: cannot be read: not valid YAML or JSON'],
    [{ names: ['a', 'b c'] }, 'parameters.names[1]: must be one word'],
    [{ names: ['a', 'b', 'c'] }, 'must have at most 2 items'],
    [{ env: ['a'] }, 'parameters.env: must be a map'],
    [{ env: { A: '${x}' } }, 'parameters.env.A: cannot hold "${"'],
    [{ env: { A: { 'fn::namedSecret': 'db' } } }, 'parameters.env.A: must be one value'],
    [{ env: { 'fn::namedSecret': 'db' } }, 'each key must be one word'],
    [{ env: { '../a': 'b' } }, 'each key must be one word'],
    [{ teams: ['shop', 'bank'] }, 'parameters.teams[1]: must be one of your teams'],
    [{ ports: [{}] }, 'parameters.ports[0].to: is required'],
    [{ ports: [{ to: 100 }] }, 'must be at most 99'],
    [{ ports: [{ to: 1, opne: true }] }, 'did you mean "open"?'],
  ])('%j is refused', (values, message) => {
    expect(problemsOf(() => create(source, values))).toEqual([expect.stringContaining(message)])
  })

  test('may be fixed by the config', () => {
    expect(create({ source, fixed: { names: ['a'] } }).document.variables.parameters.names).toEqual(['a'])
    expect(problemsOf(() => configWith({ source, fixed: { names: ['a b'] } }))[0]).toContain('fixed.names[0]: must be')
  })

  test('are described, and typed into a form or a Slack command', () => {
    const { names, env, ports } = parseTemplate({ source, fixed: {} }).parameters
    expect(describeParameter(ports)).toEqual(['list of {to: integer ..99, open?: boolean}', '[]', ''])
    expect([fromForm(names, 'a, b\r\n\nc\n'), fromForm(env, 'A=x, y=z\nB = '), fromForm(names, '[a]')]).toEqual([
      '["a","b","c"]',
      '{"A": "x, y=z", "B": ""}',
      '[a]',
    ])
    expect([givenInForm(names, '[]'), givenInForm(names, 'a')]).toEqual([undefined, '["a"]'])
    expect(onField({ path: 'parameters.ports[1].to', message: 'm' })).toEqual({
      path: 'parameters.ports',
      message: 'item 2.to: m',
    })
    expect(wordsOf('set s names=[a, b] env={ A: “x y”, B: [1] } --reason r')).toMatchObject({
      values: { names: '[a, b]', env: '{ A: "x y", B: [1] }' },
      options: { reason: 'r' },
    })
  })
})

describe('a template is refused', () => {
  const keys = (list, more = '') => `{ k: { type: consul:Keys, ${more} properties: { keys: ${list} } } }`
  const looped = (path, over = '${parameters.p}') =>
    keys(`{ fn::forEach: { in: "${over}", value: { path: "${path}", value: "\${each.value}" } } }`)
  const instances = (path) => keys(`[{ path: "${path}", value: x }]`, 'forEach: "${parameters.p}",')
  const objects = '{ type: map, of: { type: object, fields: { id: name, note: text } } }'

  test.each([
    ['{ type: map, of: text }', looped('a/${each.key}'), false],
    ['{ type: map, of: text }', looped('a/${each.value}'), true],
    ['{ type: list, of: name }', instances('a/${each.key}'), false],
    ['{ type: list, of: text }', instances('a/${each.key}'), true],
    ['{ type: text }', keys('[{ path: "${each.key}" }]', 'forEach: { fn::split: [",", "${parameters.p}"] },'), true],
    [objects, instances('${each.key}/${each.value.id}'), false],
    [objects, instances('${each.value.note}'), true],
    [objects, instances('${parameters.p[each.key].note}'), true],
    ['{ type: list, of: { type: object, fields: { path: name, value: text } } }', keys('"${parameters.p}"'), false],
    ['{ type: list, of: { type: object, fields: { path: text, value: text } } }', keys('"${parameters.p}"'), true],
    [
      '{ type: list, of: text }',
      '{ j: { type: nomad:Job, properties: { jobspec: a, hcl2: { vars: { a: "${parameters.p}" } } } } }',
      false,
    ],
    [
      '{ type: text }',
      '{ j: { type: nomad:Job, properties: { jobspec: a, hcl2: { varFiles: ["a = ${parameters.p}"] } } } }',
      true,
    ],
  ])('only if free text can be more than text: %s in %s', (type, resources, isRefused) => {
    const found = problemsOf(() => configWith(template(`{ p: ${type} }`, resources)))
    expect(found).toEqual(isRefused ? [expect.stringContaining('is free text')] : [])
  })

  test.each([
    ['{ type: list }', 'needs "of"'],
    ['{ type: list, of: nmae }', 'did you mean "name"?'],
    ['{ type: object }', 'an object needs "fields"'],
    ['{ type: list, of: name, choices: [a] }', 'give them to its members'],
    ['{ type: map, of: { type: text, fixed: true } }', 'not with a member'],
    ['{ type: map, of: text, secret: true }', 'say it of the members'],
    ['{ type: list, of: text, keys: path }', 'only a map has "keys"'],
    ['{ type: list, of: integer, default: [x] }', 'parameters.p.default[0]: must be a whole number'],
    ['{ type: name, renamedFrom: p }', "another parameter's name"],
    ['{ type: text, fixed: true }', 'needs a value for "p" under "fixed"'],
  ])('for the parameter %s', (parameter, message) => {
    expect(problemsOf(() => configWith(template(`{ p: ${parameter} }`)))).toEqual([expect.stringContaining(message)])
  })
})

test.each([
  ['{ fn::merge: [{ a: b }, "${parameters.m}"] }', 'key', false],
  ['{ fn::merge: [{ a: b }, "${parameters.m}"] }', 'value', true],
  ['{ fn::if: [{ fn::equals: ["${parameters.t}", x] }, [a], [b]] }', 'key', false],
  ['{ fn::if: [true, [a], ["${parameters.t}"]] }', 'key', true],
  ['{ fn::concat: [[a], ["${parameters.t}"]] }', 'key', true],
  ['{ fn::concat: [{ fn::split: [",", "${parameters.t}"] }] }', 'key', true],
  ['{ fn::merge: [{ "${parameters.t}": a }] }', 'key', true],
])('free text is followed through %s to each.%s', (forEach, part, isRefused) => {
  const resources = `{ r: { type: nomad:Namespace, forEach: ${forEach}, properties: { name: "\${each.${part}}" } } }`
  const found = problemsOf(() => configWith(template('{ m: { type: map, of: text }, t: { type: text } }', resources)))
  expect(found).toEqual(isRefused ? [expect.stringContaining('is free text')] : [])
})

describe('a map with keys: path', () => {
  const source = template('{ m: { type: map, of: text, keys: path } }')

  test('takes labels, settings and paths as keys', () => {
    const m = { 'app.kubernetes.io/name': 'a', 'conf/db.yml': 'b', _JAVA_OPTIONS: 'c' }
    expect(create(source, { m }).document.variables.parameters.m).toEqual(m)
  })

  test.each(['../a', 'a/../b', '/a', 'a//b', 'a/', 'a b', 'a"', 'a\n'])('refuses the key %j', (key) => {
    expect(problemsOf(() => create(source, { m: { [key]: 'x' } }))).toEqual([expect.stringContaining('each key must')])
  })
})

describe('secret members', () => {
  const source = template(
    `{ env: { type: map, of: { type: text, secret: true } },
       db: { type: object, default: {}, fields: { user: { type: name, default: app }, password: { type: text, secret: true, default: hunter0 } } } }`,
    '{ v: { type: nomad:Variable, forEach: "${parameters.env}", properties: { path: "a/${each.key}", items: { v: "${each.value}" } } } }',
  )

  test('are marked one by one, so a loop can run over their keys, and are never shown', () => {
    const { document, template: use } = create(source, { env: { A: 'hunter1', secret: 'hunter2' } })
    expect(document.variables.parameters).toEqual({
      env: { A: { 'fn::secret': 'hunter1' }, secret: { 'fn::secret': 'hunter2' } },
      db: { user: 'app', password: { 'fn::secret': 'hunter0' } },
    })
    expect(Object.keys(inputsIn(analyzeDocument(BUILT_IN, document, 's', new Problems())))).toHaveLength(2)
    expect(templateView(use).parameters).toEqual({ env: '[secret]', db: '[secret]' })
    expect(JSON.stringify(withoutSecrets(parseTemplate({ source, fixed: {} }).parameters.db))).not.toContain('hunter')
  })

  test.each([
    [{ A: { secret: 'db' } }, 'db'],
    [{ secret: 'hunter2' }, 'cannot have "secret" as its only key'],
    ['{A: "hunter2', 'cannot be read'],
    ['{A: *hunter2}', 'cannot be read'],
    ['{A: !hunter2 x}', ''],
  ])('%j is refused without being quoted, since a named secret takes a grant', (env, message) => {
    const [problem] = problemsOf(() => create(source, { env }))
    expect(problem).toContain(message)
    expect(problem).not.toContain('hunter2')
  })
})

describe('an upgrade', () => {
  const version = (usual) =>
    template(`{ a: { type: integer, default: ${usual} }, b: { type: integer, default: ${usual} },
      o: { type: object, default: {}, fields: { x: { type: integer, default: ${usual} }, y: { type: integer, default: ${usual} } } } }`)

  test('moves only what was never given to the new default, also after a set', () => {
    const made = send(version(1), { set: { o: { y: 1 } } }, create(version(1), { a: 1 }))
    const upgraded = upgrade(made, version(2))
    expect(upgraded.template.parameters).toEqual({ a: 1, b: 2, o: { x: 2, y: 1 } })
    expect(send(version(3), { set: { a: null } }, upgraded).template.parameters).toMatchObject({ a: 2, b: 2 })
  })

  test('keeps every value that was stored without saying which were given', () => {
    const made = create(version(1))
    delete made.template.given
    expect(upgrade(made, version(2)).template.parameters).toEqual({ a: 1, b: 1, o: { x: 1, y: 1 } })
  })

  test('keeps a value whose default is gone', () => {
    expect(upgrade(create(version(1)), template('{ a: { type: integer } }')).template.parameters).toEqual({ a: 1 })
  })

  test('carries a value to its new name, but never a secret into the open', () => {
    const made = create(template('{ logLevel: { type: text, secret: true } }'), { logLevel: 'debug' })
    const renamed = (secret) =>
      template(`{ level: { type: text, secret: ${secret}, default: info, renamedFrom: logLevel } }`)
    const upgraded = upgrade(made, renamed(true))
    expect([upgraded.template.parameters, droppedValues(made.template, upgraded.template)]).toEqual([
      { level: 'debug' },
      [],
    ])
    expect(problemsOf(() => upgrade(made, renamed(false)))[0]).toContain('cannot take the secret value')
    expect(problemsOf(() => upgrade(upgraded, renamed(true), { logLevel: 'x' }))).toEqual([
      'set.logLevel: has been renamed to "level"',
    ])
  })

  test('or a promotion never carries a secret into the open under the same name', () => {
    const made = create(template('{ password: { type: text, secret: true } }'), { password: 'hunter2' })
    const open = template('{ password: { type: text } }')
    const promotion = { template: { name: 't', parameters: {}, pinned: { source: open, fixed: {} } } }
    expect(problemsOf(() => upgrade(made, open))[0]).toContain('cannot take the secret value')
    expect(problemsOf(() => send(open, promotion, made))[0]).toContain('cannot take the secret value')
    expect(upgrade(made, open, { password: 'none' }).template.parameters).toEqual({ password: 'none' })
  })
})

test('a variable that is used as a secret is kept only by a document that marks it', () => {
  const documentOf = (password, output) => ({ variables: { password }, resources: {}, outputs: { output } })
  const base = { document: documentOf('hunter2', { 'fn::secret': '${password}' }) }
  const keeping = (password) =>
    send(template('{}'), { document: documentOf(password, '${password}'), keep: ['password'] }, base)
  expect(problemsOf(() => keeping('x'))[0]).toContain('must be marked secret')
  expect(keeping({ 'fn::secret': 'x' }).document.variables).toEqual({ password: { 'fn::secret': 'hunter2' } })
})

test("a template's files are read with the config, belong to its version, and stay with the stack", () => {
  const entry = { file: 'templates/web.yaml' }
  const files = (text) => ({
    'templates/web.yaml': template(
      '{}',
      '{ j: { type: nomad:Job, properties: { jobspec: { fn::readFile: jobs/web.hcl } } } }',
    ),
    'templates/jobs/web.hcl': '${meta.a} = file("text")',
    'templates/jobs/text': text,
  })
  const jobOf = ({ document }) => inputsIn(analyzeDocument(BUILT_IN, document, 's', new Problems())).j.jobspec
  const made = create(entry, {}, files('one'))
  const [kept, upgraded] = [false, true].map((upgrade) => send(entry, { set: {}, upgrade }, made, files('two')))
  expect([made, kept, upgraded].map(jobOf)).toEqual(['${meta.a} = "one"', '${meta.a} = "one"', '${meta.a} = "two"'])
  expect(upgraded.template.version).not.toBe(made.template.version)
  expect(problemsOf(() => configWith(entry, files(undefined)))[0]).toMatch(/in the template, line 2: .*file\("text"\)/)
})
