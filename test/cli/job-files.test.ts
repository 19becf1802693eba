import { globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { describe, expect, test } from 'vitest'
import { jobFile } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { scratchFolder, spawnCli, startStackhand } from '../support/stackhand.ts'

const cwd = scratchFolder()
function write(files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(join(cwd, name, '..'), { recursive: true })
    writeFileSync(join(cwd, name), text)
  }
}

const CONTENT = '\uFEFF{{ env "A" }} ${NOMAD_TASK_DIR} $${x} %{y} \\n "é"\r\n\t😀\n'
const readsFile = 'template {\n data = file("conf/app.tpl")\n destination = "local/a"\n }'
const variables =
  'variable "tag" {}\nvariable "zones" { type = list(string) }\nvariable "labels" { type = map(string) }\n'
const usesVariables = 'datacenters = var.zones\nmeta = merge(var.labels, { tag = var.tag })'
write({
  'conf/app.tpl': CONTENT,
  'jobs/service.nomad.hcl': `variable "id" {}\n${variables}${jobFile('service', { count: 0, top: `id = var.id\n${usesVariables}`, task: readsFile })}`,
  'service.yaml': `parameters:
  zones: { type: list, of: name }
  labels: { type: map, of: text, default: {} }
resources:
  allow:
    forEach: \${parameters.zones}
    type: consul:Keys
    properties: { keys: [{ path: "\${stackhand.stack}/\${each.key}", value: "1", delete: true }] }
  web:
    type: nomad:Job
    properties:
      jobspec: { fn::readFile: jobs/service.nomad.hcl }
      hcl2:
        varFiles: ['tag = "filed"']
        vars: { id: "\${stackhand.stack}", zones: "\${parameters.zones}", labels: "\${parameters.labels}" }
`,
})
const app = await startStackhand({ templates: { service: { file: join(cwd, 'service.yaml') } } })
const env = { ...app.env, STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const cli = (...args) => spawnCli(args, { env, cwd }).ended
const succeeds = async (...args) => expect(await cli(...args)).toMatchObject({ code: 0 })

describe.concurrent('a job file as it is', () => {
  test('is applied with its var-files and the files that it reads, and import keeps it', async () => {
    const space = fresh('ns')
    await nomad.put(`/v1/namespace/${space}`, { Name: space })
    const top = `namespace = var.space\n${usesVariables}`
    write({
      'jobs/web.nomad.hcl': `variable "space" {}\n${variables}${jobFile('web', { count: 0, top, task: readsFile })}`,
      'base.vars': `space = "${space}" # here\r\ntag = "base"\r\nzones = [\r\n  "a",\r\n]\r\nlabels = { note = <<END\r\ntag = 1\r\nEND\r\n}`,
      'prod.json': '{ "tag": "prod", "zones": ["b", "c"] }',
    })
    await succeeds(
      'apply',
      'jobs/web.nomad.hcl',
      '--var-file',
      'base.vars',
      '--var-file',
      'prod.json',
      '--var',
      'tag=1.10',
    )
    const job = await nomad.get(`/v1/job/web?namespace=${space}`)
    expect([job.Datacenters, job.Meta]).toEqual([['b', 'c'], { tag: '1.10', note: 'tag = 1\n' }])
    expect(job.TaskGroups[0].Tasks[0].Templates[0].EmbeddedTmpl).toBe(CONTENT)
    expect((await app.check(`${space}.web`)).changes).toEqual([])

    await app.succeed({ stack: `${space}.web`, action: 'release' })
    await succeeds('import', 'imported', '--namespace', space, '--jobs', 'jobs/web.nomad.hcl')
    expect(readFileSync(join(cwd, `imported/${space}.web.yaml`), 'utf8')).toContain(
      'fn::readFile: ../jobs/web.nomad.hcl',
    )
    await succeeds('adopt', 'imported')
    expect((await nomad.get(`/v1/job/web?namespace=${space}`)).JobModifyIndex).toBe(job.JobModifyIndex)
  })

  test('takes files from the current folder and NOMAD_VAR_ from the environment, as Nomad does', async () => {
    const id = fresh()
    const meta = 'meta {\n a = file("both")\n b = var.hidden\n c = var.tag\n}'
    write({
      both: 'here',
      'deep/both': 'beside',
      'deep/env.hcl': `variable "hidden" { default = "no" }\nvariable "tag" {}\n${jobFile(id, { count: 0, top: meta })}`,
      'tag.vars': 'tag = "filed"',
    })
    const options = { cwd, env: { ...env, NOMAD_VAR_hidden: 'hunter2', NOMAD_VAR_tag: 'lost', NOMAD_VAR_other: '1' } }
    const { code, stdout, stderr } = await spawnCli(['apply', 'deep/env.hcl', '--var-file', 'tag.vars'], options).ended
    expect([code, stdout + stderr]).toEqual([0, expect.not.stringContaining('hunter2')])
    expect((await nomad.get(`/v1/job/${id}`)).Meta).toEqual({ a: 'here', b: 'hunter2', c: 'filed' })
  })

  test("is a template's job, with lists and maps from the command line", async () => {
    const s = fresh()
    await succeeds('create', 'service', s, 'zones=[a, b, c]', 'labels={team: "x, \\"y\\""}')
    expect(await nomad.get(`/v1/job/${s}`)).toMatchObject({
      Datacenters: ['a', 'b', 'c'],
      Meta: { tag: 'filed', team: 'x, "y"' },
    })
    await succeeds('set', s, 'zones=["a","c"]')
    expect([await kv.under(`${s}/`), (await app.check(s)).changes]).toEqual([{ a: '1', c: '1' }, []])
  })

  test('is told why, if it reaches the server with file() still in it', async () => {
    const resources = { j: { type: 'nomad:Job', properties: { jobspec: jobFile(fresh(), { task: readsFile }) } } }
    expect((await app.fail({ stack: fresh(), resources })).message).toContain('The server reads no files')
  })

  test('validate takes templates and job files', async () => {
    write({ 'bad.yaml': 'parameters: { p: { type: lst } }\nresources: {}', 'one.nomad': jobFile('one') })
    const shipped = globSync('stacks/templates/*.yaml').map((path) => resolve(path))
    const { code, stdout, stderr } = await cli('validate', ...shipped, 'service.yaml', 'one.nomad', 'bad.yaml')
    expect([code, stdout.match(/: valid template$/gm).length]).toEqual([1, shipped.length + 1])
    expect(stdout).toContain('one.nomad: valid\n')
    expect(stderr).toMatch(/bad\.yaml.*1.*parameters\.p\.type.*did you mean "list"/s)
  })
})
