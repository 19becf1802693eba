import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { hideSecrets } from '../../core/crypto/secrets.ts'
import { escapeText } from '../../core/input/embed-files.ts'
import { parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { compileProgram } from '../../stacks/document/language/program.ts'
import { Scope } from '../../stacks/document/language/scope.ts'
import { reveal, settleScalars, toMarked } from '../../stacks/provider/values.ts'
import { runs } from '../support/property-runs.ts'

describe('the document language', () => {
  const piece = fc.oneof(
    fc.constantFrom('$', '${', '}', '$$', '${a}', '"', '\\', '\n', ': ', '#', '007', 'true'),
    fc.string({ unit: 'grapheme', maxLength: 3 }),
  )
  const text = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(''))
  const mapOf = (keys, values) => fc.dictionary(keys, values, { maxKeys: 3, noNullPrototype: true })
  const { data } = fc.letrec((tie) => ({
    data: fc.oneof(
      { maxDepth: 4 },
      text,
      fc.integer(),
      fc.boolean(),
      fc.constant(null),
      fc.array(tie('data'), { maxLength: 3 }),
      mapOf(text, tie('data')),
    ),
  }))
  const FUNCTIONS = [
    'join',
    'split',
    'select',
    'toJSON',
    'toBase64',
    'fromBase64',
    'length',
    'secret',
    'invoke',
    'nope',
  ].map((name) => `fn::${name}`)
  const { expression } = fc.letrec((tie) => ({
    expression: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('${a}', '${b}', '${a[0]}', '${b.x}', 'x${a}', '${r.id}', '${pulumi.stack}'),
      data,
      fc.array(tie('expression'), { maxLength: 3 }),
      fc.tuple(fc.constantFrom(...FUNCTIONS), tie('expression')).map(([name, argument]) => ({ [name]: argument })),
    ),
  }))

  function escaped(value) {
    if (typeof value === 'string') return escapeText(value)
    if (Array.isArray(value)) return value.map(escaped)
    return value && typeof value === 'object'
      ? Object.fromEntries(Object.entries(value).map((pair) => pair.map(escaped)))
      : value
  }

  function outputsOf(variables, outputs) {
    const [problems, scope] = [new Problems(), new Scope('s')]
    const program = compileProgram(BUILT_IN, { variables, resources: {}, outputs }, problems)
    problems.throwIfAny()
    for (const node of program.levels.flat()) scope.set(node.key, scope.evaluate(node.value))
    return settleScalars(scope.evaluate(program.outputs))
  }

  test('escaped data comes out as it went in, whether it was sent as YAML or JSON', () => {
    const holds = fc.property(data, fc.constantFrom(stringify, JSON.stringify), (value, write) => {
      const { v } = parseText(write({ v: escaped(value) })).value
      expect(outputsOf({ v }, { v: '${v}' })).toEqual({ v: value })
    })
    fc.assert(holds, runs(500))
  })

  test('what is made from a secret is hidden, and has the value that it would have had', () => {
    const wrappers = [
      (inner) => ({ 'fn::toBase64': inner }),
      (inner) => ({ 'fn::toJSON': { k: [inner] } }),
      (inner) => ({ 'fn::join': ['-', ['a', inner]] }),
      (inner) => ({ 'fn::select': [0, { 'fn::split': ['a', inner] }] }),
      (inner) => ({ 'fn::select': [1, ['plain', inner]] }),
      (inner) => ({ 'fn::sha1': inner }),
    ]
    const holds = fc.property(text, fc.array(fc.constantFrom(...wrappers), { maxLength: 4 }), (secret, chosen) => {
      const variables = { made: chosen.reduce((inner, wrap) => wrap(inner), '${s}'), s: escapeText(secret) }
      const outputs = { whole: '${made}', part: 'a ${made}' }
      const hidden = outputsOf({ ...variables, s: { 'fn::secret': variables.s } }, outputs)
      expect(hideSecrets(toMarked(hidden))).toEqual({ whole: '[secret]', part: '[secret]' })
      expect(reveal(hidden)).toEqual(outputsOf(variables, outputs))
    })
    fc.assert(holds, runs(300))
  })

  test('any document is taken or has its problems listed, the same in whatever order its variables stand', () => {
    const holds = fc.property(expression, expression, expression, (a, b, value) => {
      const resources = { r: { type: 'consul:Keys', properties: { keys: [{ path: 'p', value }] } } }
      const [one, other] = [
        { a, b },
        { b, a },
      ].map((variables) => {
        const problems = new Problems()
        validateRequest(BUILT_IN, { stack: 's', variables, resources, outputs: { o: '${a}' } }, problems)
        return problems.count > 0
      })
      expect(one).toBe(other)
    })
    fc.assert(holds, runs(500))
  })

  test('any text is parsed or refused as an invalid document', () => {
    const yamlish = fc.array(
      fc.oneof(piece, fc.constantFrom('- ', '&a ', '*a', '<<: ', '[', ']', '{', '  ', '|', '? ', '!!', '---\n')),
      { maxLength: 20 },
    )
    const holds = fc.property(yamlish, (pieces) => {
      try {
        return JSON.stringify(parseText(pieces.join('')).value) !== undefined
      } catch (error) {
        return error instanceof StackhandError && error.code === 'invalid_document'
      }
    })
    fc.assert(holds, runs(2000))
  })
})
