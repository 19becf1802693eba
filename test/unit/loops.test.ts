import { describe, expect, test } from 'vitest'
import { USUAL_DOCUMENT } from '../../core/input/limits.ts'
import { Problems } from '../../core/input/problems.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { analyzeDocument } from '../../stacks/document/analyze.ts'
import { compareDocuments } from '../../stacks/document/compare-documents.ts'
import { currentValues } from '../../stacks/document/current-values.ts'
import { patchFor } from '../../stacks/document/live-patch.ts'
import { withValues } from '../../stacks/document/request-file.ts'
import { withVariables } from '../../stacks/document/set-variables.ts'
import { upstreamsOf } from '../../workers/drift/upstreams.ts'
import { inputsIn, intake, problemsOf } from '../support/analysis.ts'

const space = (key, more = '', properties = '{ name: "${each.key}" }') =>
  `\n  ${key}: { type: nomad:Namespace, properties: ${properties}, ${more} }`
const analysisOf = (text, limits?) => intake(text, limits).analysis
const namesIn = (text) => Object.keys(inputsIn(analysisOf(text)))
const metaOf = (expression, variables = '{}') =>
  inputsIn(analysisOf(`variables: ${variables}\nresources:${space('r', '', `{ name: r, meta: ${expression} }`)}`)).r
    .meta

describe('forEach and when', () => {
  test('make an instance for each key of a map, or each text of a list', () => {
    const made = inputsIn(
      analysisOf(`resources:
  a: { type: nomad:Namespace, forEach: { y: { d: 1.10 }, x: { d: "$\${no}" } }, properties: { name: "\${each.key}", description: "\${each.value.d}" } }
  b: { type: nomad:Namespace, name: other, forEach: [db, 'q"\\', 007], properties: { name: n, description: "\${each.key}=\${each.value}" } }`),
    )
    expect(Object.entries(made).map(([name, { description }]) => [name, description])).toEqual([
      ['a["x"]', '${no}'],
      ['a["y"]', '1.10'],
      ['other["db"]', 'db=db'],
      ['other["q\\"\\\\"]', 'q"\\=q"\\'],
      ['other["007"]', '007=007'],
    ])
  })

  test('an instance follows only the instances that it names', () => {
    const { resources } = analysisOf(
      `resources:${space('a', 'forEach: [x, y]')}${space('b', 'forEach: [x, y]', '{ name: b, description: "${a[each.key].name}" }')}` +
        space('one', `options: { dependsOn: ['a["y"]'] }`, '{ name: one }') +
        space('all', 'options: { dependsOn: ["${a}"] }', '{ name: all }'),
    )
    expect(Object.fromEntries(resources.map(({ node }) => [node.name, node.after]))).toMatchObject({
      'b["x"]': ['a["x"]'],
      'b["y"]': ['a["y"]'],
      one: ['a["y"]'],
      all: ['a["x"]', 'a["y"]'],
    })
  })

  test('when leaves out a resource, or some instances, and what only waits for them stays', () => {
    const text =
      `variables: { text: "x\${off.name}" }\nresources:${space('off', 'when: false', '{ name: off }')}` +
      space('also', 'when: "False", forEach: "${off.meta}"', '{ name: "${text}" }') +
      space('some', 'forEach: { a: true, b: false }, when: "${each.value}", options: { dependsOn: ["${off}"] }')
    expect(namesIn(text)).toEqual(['some["a"]'])
  })

  test('a loop may run over the instances of another', () => {
    expect(namesIn(`resources:${space('a', 'forEach: [x]')}${space('b', 'forEach: "${a}"')}`)).toEqual([
      'a["x"]',
      'b["x"]',
    ])
  })

  test('a variable called "each" still works outside loops', () => {
    expect(metaOf('{ a: "${each.key}" }', '{ each: { key: mine } }')).toEqual({ a: 'mine' })
  })

  test.each([
    [space('a', 'forEach: [x, x]'), 'line 2: resources.a.forEach: lists "x" twice'],
    [space('a', 'forEach: [{ x: 1 }]'), 'item 0 is a map; use a map to give it a key'],
    [space('a', 'forEach: x'), 'needs a map or a list, not text'],
    [space('a', 'forEach: null', '{}'), 'resources.a.forEach: is empty'],
    [space('a', 'when: null', '{}'), 'resources.a.when: is empty'],
    [space('a', 'forEach: { fn::secret: [x] }'), 'forEach: cannot be secret'],
    [space('a', 'forEach: [{ fn::secret: x }]'), 'forEach: cannot be secret'],
    [space('a', 'forEach: ["a::b"]'), 'cannot name an instance'],
    [space('a', 'when: maybe', '{}'), 'resources.a.when: must be true or false, not text'],
    [space('a', 'when: { fn::secret: true }', '{}'), 'cannot be secret'],
    [space('a'), '"each" exists only in a resource with forEach'],
    [space('a', 'forEach: [x, y]', '{ nmae: n }'), 'unknown property "nmae"; did you mean "name"? (in a["x"])'],
    [space('a', 'forEach: []', '{ name: "${nobody}" }'), '"nobody" is not a declared'],
    [space('a', 'forEach: "${a}"'), 'a cycle: a -> a'],
    [space('a', 'forEach: [db]') + space('b', '', '{ name: "${a.bd.name}" }'), 'a has no instance "bd"'],
    [space('a', 'forEach: [db]') + space('b', `options: { dependsOn: ['a["x"]'] }`, '{}'), 'a has no instance "x"'],
    [space('a', 'forEach: [x]') + space(`'a["x"]'`, '', '{}'), 'is a name for an instance of "a"'],
    [space('a', 'when: false', '{}') + space('b', '', '{ name: "${a.name}" }'), 'reads a, which its "when" leaves out'],
  ])('%s is refused', (resources, message) => {
    expect(problemsOf(() => intake(`resources:${resources}`))).toEqual([expect.stringContaining(message)])
  })
})

describe('fn::forEach', () => {
  test('gives a list in the order of the keys, or with "key" a map', () => {
    const list = '{ fn::forEach: { in: { b: 2, a: 1 }, value: "${each.key}${each.value}" } }'
    expect(metaOf(`{ all: { fn::join: [",", ${list}] } }`)).toEqual({ all: 'a1,b2' })
    const map = '{ fn::forEach: { in: [{ n: x }, { n: y }], key: "${each.value.n}", value: "${each.key}" } }'
    expect(metaOf(map)).toEqual({ x: '0', y: '1' })
  })

  test('inside another loop, "as" keeps the outer item in reach', () => {
    const inner = '{ fn::forEach: { in: "${each.value}", as: port, value: "${each.key}:${port.value}" } }'
    const outer = `{ fn::forEach: { in: { a: [1, 2] }, key: "\${each.key}", value: { fn::join: [" ", ${inner}] } } }`
    expect(metaOf(outer)).toEqual({ a: 'a:1 a:2' })
  })

  test.each([
    ['{ in: { fn::secret: [a] }, value: x }', 'fn::forEach cannot be secret'],
    ['{ in: [a], vaule: x }', 'did you mean "value"?'],
    ['{ in: [a] }', 'value: is required'],
    ['{ in: [a, b], key: same, value: x }', 'duplicate key'],
    ['{ in: [a], value: { fn::nomad:getRegions: {} } }', 'cannot call a data source'],
  ])('%s is refused', (loop, message) => {
    expect(problemsOf(() => metaOf(`{ fn::forEach: ${loop} }`)).join()).toContain(message)
  })
})

describe('limits count the expanded document', () => {
  const list = (length) => JSON.stringify(Array.from({ length }, (_, at) => `k${at}`))

  test('of resources', () => {
    const text = `resources:${space('a', `forEach: ${list(2)}`)}${space('b', `forEach: ${list(2)}`)}${space('c', '', '{}')}`
    expect(analysisOf(text, { resources: 5 }).resources).toHaveLength(5)
    expect(problemsOf(() => intake(text, { resources: 4 }))).toEqual([
      expect.stringMatching(/b\.forEach: .*limits.resources/),
    ])
  })

  test('of size, for a large body and for loops within loops', () => {
    const large = space('a', `forEach: ${list(1000)}`, `{ description: ${'x'.repeat(100_000)} }`)
    const nest = (value) => `{ fn::forEach: { in: "\${all}", value: ${value} } }`
    const nested = `variables:\n  all: ${list(1000)}\n  v: ${nest(nest(nest('x')))}\nresources: {}`
    for (const text of [`resources:${large}`, nested])
      expect(problemsOf(() => intake(text))[0]).toContain('limits.interpolation')
  })
})

describe('what reads a stored document knows instances', () => {
  const documentOf = (keys) => intake(`resources:${space('a', `forEach: [${keys}]`)}`).request.document

  test('two revisions differ only in the instance that went', () => {
    const { changes } = compareDocuments(BUILT_IN, 's', documentOf('x, y, z'), documentOf('x, z'), USUAL_DOCUMENT)
    expect(changes.map(({ op, name }) => `${op} ${name}`)).toEqual(['delete a["y"]'])
  })

  test("an instance's drift is not patched into the loop", () => {
    const change = {
      op: 'update',
      type: 'nomad:Namespace',
      name: 'a["x"]',
      diff: [{ path: 'description', from: 'live' }],
    }
    expect(patchFor(BUILT_IN, { document: documentOf('x') }, [change])).toMatchObject({
      patch: [],
      manual: [{ resource: 'a["x"]', reason: 'it comes from a loop' }],
    })
  })

  test('each stack that a loop reads is an upstream, with the outputs that are used', () => {
    const { document } = intake(`resources:
  up: { type: "pulumi:pulumi:StackReference", forEach: [one, two] }${space('a', 'forEach: "${up.one.outputs.list}"', '{ name: "${up[each.key].outputs.name}" }')}`).request
    const data = Object.fromEntries(['one', 'two'].map((id) => [`resources["up[\\"${id}\\"]"]`, { values: { id } }]))
    expect(upstreamsOf(BUILT_IN, { document, data })).toMatchObject([
      { stack: 'one', name: 'up["one"]', used: [['list'], ['name']] },
      { stack: 'two', name: 'up["two"]', used: [['name']] },
    ])
  })
})

describe('config', () => {
  const text = `name: shop
config:
  shop:count: { type: Integer, default: 2 }
  tag: 1.10
  on: { default: true }
  names: { type: List<String>, default: [a] }
  notes: { type: object, default: {} }
  password: { type: string, secret: true, value: "a\${b}" }
resources:${space('r', 'forEach: "${names}", when: "${on}"', '{ name: "${each.key}", description: "${count} ${tag} ${password}", meta: "${notes}" }')}`
  const { document } = intake(text).request
  const set = (values) => {
    const problems = new Problems()
    const changed = withVariables(BUILT_IN, document, values, problems)
    problems.throwIfAny()
    return inputsIn(analyzeDocument(BUILT_IN, changed, 's', problems))
  }

  test('works as variables that are never evaluated, and hooks see all but the secrets', () => {
    expect(set({})).toMatchObject({ 'r["a"]': { description: '2 1.10 a${b}' } })
    expect(currentValues({ document })).toEqual({ count: 2, tag: '1.10', on: true, names: ['a'], notes: {} })
  })

  test('set takes a key with dots where it is only text', () => {
    expect(set({ notes: { 'log.level': 'info' } })['r["a"]'].meta).toEqual({ 'log.level': 'info' })
    expect(problemsOf(() => set({ notes: { '../a': 'b' } }))).toEqual([expect.stringContaining('each key must be')])
  })

  test('set checks the type, and holds each member to the places that it reaches', () => {
    expect(set({ count: '3', names: '[b]', notes: { a: 'any text' } })).toMatchObject({
      'r["b"]': { description: '3 1.10 a${b}', meta: { a: 'any text' } },
    })
    const refusals = [{ count: 'x' }, { names: 'b' }, { names: ['a b'] }, { notes: { 'fn::namedSecret': 'db' } }]
    expect(refusals.flatMap((values) => problemsOf(() => set(values)))).toEqual([
      'set.count: must be a whole number, not text',
      'set.names: must be a list, such as [a, b]',
      expect.stringContaining('set.names: is part of a name'),
      'set.notes: is a plain value, so it cannot call a function',
    ])
  })

  test('--var fills it, and the type stays', () => {
    const written = { name: 'shop', config: { 'shop:n': 1, need: { type: 'array' } }, resources: {} }
    const filled = withValues(written, { n: '5', need: '[a, b]' }, '--var', new Problems())
    expect(
      intake(
        Object.entries(filled)
          .map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
          .join('\n'),
      ).request.document.config,
    ).toEqual({
      n: { type: 'number', value: 5 },
      need: { type: 'array', value: ['a', 'b'] },
    })
  })

  test.each([
    ['{ a: { type: string } }', 'config.a: has no default; give it a "value", or pass --var a=VALUE'],
    ['{ a: { type: strng, default: x } }', 'did you mean "string"?'],
    ['{ a: { type: boolean, default: 3 } }', 'must be true or false'],
    ['{ a: { defualt: 3 } }', 'did you mean "default"?'],
    ['{ a: 1 }\nvariables: { a: 2 }', '"a" is a variable too'],
  ])('%s is refused', (config, message) => {
    expect(problemsOf(() => intake(`config: ${config}\nresources: {}`))).toEqual([expect.stringContaining(message)])
  })

  test('a document without entries is stored as it always was', () => {
    expect(Object.keys(intake('config: {}\nresources: {}').request.document)).toEqual([
      'variables',
      'resources',
      'outputs',
    ])
  })
})

describe("the functions that a Terraform module's conditions and counts need", () => {
  const variables = '{ env: prod, n: "2", off: false, none: [], tags: { a: "1", b: "2" } }'

  test.each([
    ['{ fn::equals: ["${env}", prod] }', 'true'],
    ['{ fn::equals: ["${n}", 2] }', 'true'],
    ['{ fn::equals: [1.10, 1.1] }', 'false'],
    ['{ fn::not: { fn::equals: ["${none}", []] } }', 'false'],
    ['{ fn::if: ["${off}", 3, 1] }', '1'],
    ['{ fn::range: "${n}" }', '[0,1]'],
    ['{ fn::concat: [[a], "${none}", [[b]]] }', '["a",["b"]]'],
    ['{ fn::merge: ["${tags}", { b: x }] }', '{"a":"1","b":"x"}'],
  ])('%s is %s', (expression, json) => {
    expect(metaOf(`{ v: { fn::toJSON: ${expression} } }`, variables)).toEqual({ v: json })
  })

  test('make counted, conditional and crossed instances, also over a map with secret values', () => {
    const crossed =
      '{ fn::merge: { fn::forEach: { in: [a, b], as: team, value: { fn::forEach: { in: [r], key: "${team.key}-${each.key}", value: { fn::secret: pass } } } } } }'
    const resources = [
      space('counted', 'forEach: { fn::range: "${n}" }', '{ name: "n${each.key}" }'),
      space('dev', 'when: { fn::not: { fn::equals: ["${env}", prod] } }', '{ name: dev }'),
      space('crossed', `forEach: ${crossed}`),
    ]
    expect(namesIn(`variables: ${variables}\nresources:${resources.join('')}`).sort()).toEqual([
      'counted["0"]',
      'counted["1"]',
      'crossed["a-r"]',
      'crossed["b-r"]',
    ])
  })

  test('a condition can ask for the keys of a map with secret values', () => {
    const when = 'when: { fn::not: { fn::equals: [{ fn::forEach: { in: "${env}", value: "${each.key}" } }, []] } }'
    const made = (env) => namesIn(`variables: { env: ${env} }\nresources:${space('r', when, '{ name: r }')}`)
    expect([made('{ A: { fn::secret: pass } }'), made('{}')]).toEqual([['r'], []])
  })

  test('a huge count is refused before its list is made', () => {
    const [first] = problemsOf(() => namesIn(`resources:${space('r', 'forEach: { fn::range: 1000000000000 }')}`))
    expect(first).toMatch(/fn::range: .*limits.interpolation/)
  })

  test.each([
    ['{ fn::range: -1 }', 'not negative'],
    ['{ fn::if: [maybe, [a], []] }', 'must be true or false'],
    ['{ fn::if: [{ fn::equals: [{ fn::secret: pass }, a] }, [a], []] }', 'cannot be secret'],
    ['{ fn::merge: [{ fn::secret: { a: 1 } }, { b: 1 }] }', 'cannot be secret'],
    ['{ fn::merge: [[a]] }', 'needs maps'],
  ])('a loop over %s is refused', (expression, message) => {
    expect(problemsOf(() => namesIn(`resources:${space('r', `forEach: ${expression}`)}`))).toEqual([
      expect.stringContaining(message),
    ])
  })
})
