import { readdirSync, readFileSync } from 'node:fs'
import Ajv from 'ajv'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { BUILT_IN } from '../../stacks/built-in.ts'
import { requestJsonSchema } from '../../stacks/document/json-schema.ts'

const schema = JSON.stringify(requestJsonSchema(BUILT_IN))
const isValid = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(schema))
const documentIn = (name) => parse(readFileSync(`examples/${name}`, 'utf8'))

test('the schema for editors is current, accepts the examples, and finds mistakes', async () => {
  await expect(`${schema}\n`).toMatchFileSnapshot('../../request.schema.json')
  for (const name of readdirSync('examples').filter((file) => file.endsWith('.yaml'))) {
    expect([name, isValid(documentIn(name))]).toEqual([name, true])
  }
  const mistakes = [
    { resources: { a: { type: 'nomad:Nothing' } } },
    { resources: { a: { type: 'nomad:NodePool', properties: { descripton: 'x' } } } },
    { resources: { a: { type: 'cpln:Domain', properties: { name: 'a.test', spec: { dnsMode: 'mx' } } } } },
    { variables: { a: { 'fn::consul:getService': { nmae: 'web' } } } },
  ]
  expect(mistakes.map((mistake) => isValid({ stack: 'a', ...mistake }))).toEqual([false, false, false, false])
})

test('it knows loops, config and the variables of a job', () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/guides/loops.md', 'utf8'))
  const hcl2 = { varFiles: [{ 'fn::readFile': 'prod.vars' }], vars: { zones: ['a'], count: 2 } }
  const job = { type: 'nomad:Job', properties: { jobspec: 'x', hcl2 } }
  const keys = { type: 'consul:Keys', properties: { keys: { 'fn::forEach': { in: ['a'], value: { path: 'a' } } } } }
  expect([parse(example), { stack: 'a', resources: { job, keys } }].map((one) => isValid(one))).toEqual([true, true])
  const mistakes = [
    { resources: { job: { ...job, when: 'maybe' } } },
    { resources: { job: { ...job, forEach: 3 } } },
    { config: { a: { defualt: 1 } } },
    { variables: { a: { 'fn::forEach': { in: [], vaule: 1 } } } },
  ]
  expect(mistakes.map((mistake) => isValid({ stack: 'a', ...mistake }))).toEqual([false, false, false, false])
})
