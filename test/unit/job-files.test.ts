import { describe, expect, test } from 'vitest'
import { jobFolders, withFiles, withJobFiles } from '../../core/input/embed-files.ts'
import { describeProblem, Problems } from '../../core/input/problems.ts'
import { MissingFile } from '../../core/util/errors.ts'
import { isJobFile, jobNameIn } from '../../stacks/nomad/job/job-name.ts'
import { submissionOf } from '../../stacks/nomad/job/source.ts'
import { readVarFile } from '../../stacks/nomad/job/var-files.ts'
import { inputsIn, intake, problemsOf } from '../support/analysis.ts'

const FILES = {
  'jobs/web.hcl': 'a = file("./t.tpl") # ${x}',
  'jobs/t.tpl': '${a} "b"\r\n',
  bin: Buffer.of(255),
  t: 'T',
}
function read(name) {
  if (!FILES[name]) throw new MissingFile()
  return Buffer.from(FILES[name])
}

describe('file() in a job', () => {
  test.each([
    ['a = file("t")', 'a = "T"'],
    ['a = trimspace(file (\n"t"\n))', 'a = trimspace("T")'],
    ['a = file(abspath("./t"))', 'a = "T"'],
    ['a = "x${file("t")}y"', 'a = "x${"T"}y"'],
    ['a = <<-E\n  "${file("t")}\n  E\nb = file("t")', 'a = <<-E\n  "${"T"}\n  E\nb = "T"'],
    ['a = "//\\""\nb = { c = filebase64("bin") }', 'a = "//\\""\nb = { c = "/w==" }'],
  ])('%j is filled in', (job, filled) => expect(withJobFiles(job, ['.'], read)).toBe(filled))

  test.each([
    '# file("no")\n// file("no")\n/* \nfile("no") */',
    'a = "file(\\"no\\") $${file(\\"no\\")}"',
    'a = <<EOT\nfile("no")\nEOTX\n{{ file "no" }} $${file("no")}\nEOT',
    'a = [profile("no"), file(var.path), file("${var.dir}/no")]',
  ])('%j is left as it is', (job) => expect(withJobFiles(job, ['.'], read)).toBe(job))

  test("is read from the job's folder, and only where the text is a job", () => {
    const call = { 'fn::readFile': 'jobs/web.hcl' }
    const properties = (jobspec) => ({ properties: { jobspec } })
    const resources = {
      a: properties({ 'fn::secret': call }),
      b: properties('${spec}'),
      c: properties('x = file("t")'),
    }
    const filled = 'a = "\\u0024{a} \\"b\\"\\u000d\\n" # $${x}'
    expect(withFiles({ variables: { spec: call, text: call }, resources }, read, new Problems())).toEqual({
      variables: { spec: filled, text: 'a = file("./t.tpl") # $${x}' },
      resources: { a: properties({ 'fn::secret': filled }), b: properties('${spec}'), c: properties('x = "T"') },
    })
  })

  test.each([
    ['jobs/web', '.', ['jobs/web/x', 'jobs/x', 'x']],
    ['../jobs', 'stacks', ['../jobs/x', '../x']],
    ['.', '', ['x']],
    ['../jobs', '.', ['../jobs/x']],
    ['/jobs', 'a', ['/jobs/x']],
  ])('of a job in %j, named from %j, is looked for no higher than the top', (folder, home, expected) => {
    const tried = []
    const note = (name) => tried.push(name) && read(name)
    expect(() => withJobFiles('a = file("x")', jobFolders(folder, home), note)).toThrow('no such file')
    expect(tried).toEqual(expected)
  })

  test.each([
    ['\na = file("no")', 'line 2 of the job: file("no"): there is no such file'],
    ['a = file("bin")', 'it is not UTF-8 text'],
  ])('%j is refused', (jobspec, message) => {
    const problems = new Problems()
    withFiles({ resources: { j: { properties: { jobspec } } } }, read, problems)
    expect(problems.toError().problems.map(describeProblem)).toEqual([expect.stringContaining(message)])
  })
})

describe('variables', () => {
  const inputsWith = (hcl2) =>
    inputsIn(
      intake(`resources: { j: { type: nomad:Job, properties: { jobspec: "variable a variable b", hcl2: ${hcl2} } } }`)
        .analysis,
    ).j

  test('a file is taken apart, whatever its values hold', () => {
    const text = '# a = 0\na = <<E\nb = 1\nE\nb = [ # ]\n  "]", { c = 1 },\n] /* x */\nc = "#" // y'
    expect(readVarFile(text)).toEqual({ a: '<<E\nb = 1\nE', b: '[ # ]\n  "]", { c = 1 },\n]', c: '"#"' })
    expect(readVarFile('{"//": "why", "a": ["${x}", 9007199254740993]}')).toEqual({
      a: '["\\u0024{x}", 9007199254740993]',
    })
  })

  test('a later file overrides an earlier one, and vars override both', () => {
    const inputs = inputsWith(`{ varFiles: ["a = 1\\nb = 1", '{"a": 2}'], vars: { b: [1.10, 2, True, { c: "x" }] } }`)
    expect(submissionOf(inputs).Variables).toBe('a = 2\nb = ["1.10", 2, true, { "c" = "x" }]\n')
  })

  test('a single value is stored as text, as it always was', () => {
    expect(inputsWith('{ vars: { a: 2, b: 1.10 } }').hcl2).toEqual({ vars: { a: '2', b: '1.10' }, allowFs: false })
  })

  test.each([
    ['a = 1\na = 2', 'line 2: sets "a" a second time'],
    ['a: 1', 'line 1: must be NAME = VALUE'],
    ['a =', 'line 1: must be NAME = VALUE'],
    ['a = [1\nb = 2', 'not closed'],
    ['a = "x\nb = 2', 'not closed'],
    ['{"a": 1,}', 'not valid JSON'],
    ['c = 1', 'the job has no variable "c"'],
  ])('the file %j is refused', (text, message) => {
    expect(problemsOf(() => inputsWith(JSON.stringify({ varFiles: [text] })))).toEqual([
      expect.stringMatching(new RegExp(`hcl2.varFiles\\[0\\]: .*${message}`)),
    ])
  })
})

describe('a job file by itself', () => {
  const variable = 'variable "ns" {\n default = "dev"\n}\n'
  test.each([
    ['# c\njob "web" {\n group "g" {\n namespace = "no"\n }\n}', {}, { namespace: 'default', id: 'web' }],
    ['job web {\n id = "other"\n namespace = "shop"\n}', {}, { namespace: 'shop', id: 'other' }],
    [`${variable}job "web" { namespace = var.ns }`, {}, { namespace: 'dev', id: 'web' }],
    [
      `${variable}job "web" { namespace = "\${var.ns}" }`,
      { varFiles: ['ns = "prod"'] },
      { namespace: 'prod', id: 'web' },
    ],
    [`${variable}job "web" { namespace = upper(var.ns) }`, {}, undefined],
    ['{"Job": {"ID": "web", "TaskGroups": []}}', {}, { namespace: 'default', id: 'web' }],
  ])('%j has its name read', (jobspec, hcl2, name) => {
    expect([isJobFile(jobspec), jobNameIn({ jobspec, hcl2: { vars: {}, ...hcl2 } })]).toEqual([true, name])
  })

  test('is told from a request that has a job in it', () => {
    expect(isJobFile('variables: { a: 1 }\nresources:\n  j:\n    jobspec: |\n      job "web" {\n      }')).toBe(false)
  })
})
