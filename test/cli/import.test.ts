// `npm run proof:import` runs the first test with 200 jobs.
import { execFileSync } from 'node:child_process'
import { globSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { parse } from 'yaml'
import { looksSecret } from '../../cli/import/secrets.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { jobFile } from '../support/documents.ts'
import { consul, fresh, kv, nomad, nomadToken } from '../support/servers.ts'
import { afterFile, scratchFolder, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const JOBS = Number(process.env.JOBS ?? 3)
const app = await startStackhand({ targets: { test: target({ watch: false }) } })
const cwd = scratchFolder()
const env = { ...app.env, STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const cli = (...args) => spawnCli(args, { env, cwd }).ended
const read = (path) => readFileSync(join(cwd, path), 'utf8')
const propertiesIn = (path) => Object.values(parse(read(path)).resources)[0].properties
const [nomadCli, pulumi] = [await ensureProgram('nomad'), await ensureProgram('pulumi')]

/** A namespace that is filled as its users would, without stackhand. */
async function inhabit() {
  const name = fresh('ns')
  const query = `?namespace=${name}`
  const jobs = () => nomad.get(`/v1/jobs${query}`)
  await nomad.put(`/v1/namespace/${name}`, {
    Name: name,
    Description: 'costs ${5}',
    Meta: { owner: 'shop', empty: '' },
  })
  afterFile(async () => {
    const isRunning = async ({ ID }) =>
      (await nomad.get(`/v1/job/${encodeURIComponent(ID)}/allocations${query}`)).some(
        ({ ClientStatus }) => ClientStatus === 'running',
      )
    // One by one: a Nomad that is stopped while it ends hundreds of tasks leaves some behind.
    for (const job of await jobs()) {
      await nomad.delete(`/v1/job/${encodeURIComponent(job.ID)}${query}`)
      await vi.waitUntil(async () => !(await isRunning(job)), { timeout: 90_000 })
    }
  })
  mkdirSync(join(cwd, name, 'deep'), { recursive: true })
  return {
    name,
    file: (id, parts = {}) =>
      jobFile(id, { script: 'exec sleep 3600', ...parts, top: `namespace = "${name}"\n${parts.top ?? ''}` }),
    keep: (file, text) => writeFileSync(join(cwd, name, file), text),
    async register(Source, keepsSource = true) {
      const Job = await nomad.put('/v1/jobs/parse', { JobHCL: Source })
      await nomad.put('/v1/jobs', { Job, Submission: keepsSource ? { Source, Format: 'hcl2' } : undefined })
    },
    run(input, ...args) {
      const settings = { NOMAD_ADDR: nomad.address, NOMAD_TOKEN: nomad.token, ...OFFLINE_ENV }
      execFileSync(nomadCli, ['job', 'run', '-detach', ...args, '-'], { input, cwd, env: settings, stdio: 'pipe' })
    },
    /** All that a write or a restart would change. */
    async snapshot() {
      const allocations = await nomad.get(`/v1/allocations${query}`)
      return {
        namespace: await nomad.get(`/v1/namespace/${name}`),
        jobs: (await jobs()).map(({ ID, JobModifyIndex }) => `${ID} ${JobModifyIndex}`),
        tasks: allocations
          .map(({ ID, ClientStatus, TaskStates }) => `${ClientStatus} ${ID} ${TaskStates?.work.StartedAt}`)
          .sort(),
      }
    },
  }
}

test(`${JOBS} running jobs are adopted from their best source, nothing restarts, and both steps resume`, async ({
  annotate,
}) => {
  const ns = await inhabit()
  const ids = Array.from({ length: JOBS }, (_, index) => `job-${index}`)
  for (const [index, id] of ids.entries()) {
    const text = ns.file(id, { task: 'env { NODE = "${node.unique.name}" }\nlogs { disabled = true }' })
    if (index % 3 === 0) ns.keep(`deep/${index}.nomad.hcl`, `\uFEFF${text.replaceAll('\n', '\r\n')}`)
    await ns.register(text, index % 3 < 2)
  }
  await nomad.put(`/v1/acl/policy/${ns.name}`, { Name: ns.name, Rules: `namespace "${ns.name}" { policy = "read" }` })
  const running = async () => (await ns.snapshot()).tasks.filter((task) => task.startsWith('running'))
  await expect.poll(running, { timeout: 90_000 + 3000 * JOBS, interval: 150 + 10 * JOBS }).toHaveLength(JOBS)
  const before = await ns.snapshot()

  const [args, start] = [['import', 'all', '--namespace', ns.name, '--jobs', ns.name], Date.now()]
  expect(await cli(...args)).toMatchObject({ code: 0, stdout: expect.stringContaining(`${JOBS + 2} written, 0 there`) })
  const importMs = Date.now() - start
  for (const [index, id] of ids.entries()) {
    const sources = [
      `../${ns.name}/deep/${index}.nomad.hcl`,
      `${ns.name}.${id}.nomad.hcl`,
      `${ns.name}.${id}.nomad.json`,
    ]
    expect(propertiesIn(`all/${ns.name}.${id}.yaml`)).toEqual({ jobspec: { 'fn::readFile': sources[index % 3] } })
  }
  const [lost, edited] = [`all/${ns.name}.job-1.yaml`, `all/${ns.name}.job-2.yaml`]
  rmSync(join(cwd, lost))
  writeFileSync(join(cwd, edited), `# mine\n${read(edited)}`)
  expect((await cli(...args)).stdout).toContain(`1 written, ${JOBS + 1} there already`)
  expect(read(edited)).toContain('# mine')

  const adoptStart = Date.now()
  const interrupted = spawnCli(['adopt', 'all'], { env, cwd })
  await interrupted.says(': adopted')
  await interrupted.stop('SIGKILL')
  const { code, stdout } = await cli('adopt', 'all')
  const [, adopted, already] =
    /(\d+) adopted, (\d+) adopted already, 0 awaiting approval, 0 left alone/.exec(stdout) ?? []
  expect([code, Number(adopted) + Number(already)], stdout).toEqual([0, JOBS + 2])
  expect(Number(already)).toBeGreaterThan(0)
  await annotate(`import took ${importMs} ms, and adopt ${Date.now() - adoptStart} ms`)
  expect((await cli('check', '--all')).stdout).toContain(`0 drifted, 0 unknown, ${JOBS + 2} in sync`)
  expect(await ns.snapshot()).toEqual(before)
})

test('awkward jobs get a file that changes nothing, and one that has changed since is left alone', async () => {
  const ns = await inhabit()
  const idle = (id, parts = {}) => ns.file(id, { count: 0, ...parts })
  const variables =
    'variable "text" {}\nvariable "zones" { type = list(string) }\nvariable "tag" {}\n' +
    'variable "id" { type = number }\nvariables {\n team = "a"\n}\n'
  const withVars =
    variables +
    idle('vars', {
      top: 'datacenters = var.zones\nmeta = { text = var.text, tag = var.tag, id = var.id, team = var.team }',
    })
  ns.keep('values.hcl', 'text = "a \\"b\\" $${c}"\nzones = [\n  "dc1",\n  "dc2",\n]\n')
  ns.keep('defaults.hcl', '# Overridden\ntext = <<END\nzones = 1\n{"team": "c"}\nEND\nzones = ["dc0"]')
  ns.keep('vars.nomad', withVars)
  ns.keep('ids.json', '{\n  "id": 9007199254740993,\n  "team": "${b}"\n}')
  const varFiles = ['ids.json', 'defaults.hcl', 'values.hcl'].flatMap((file) => ['-var-file', `${ns.name}/${file}`])
  ns.run(withVars, ...varFiles, '-var', 'tag=1.10')
  ns.run(jobFile('flagged', { count: 0 }), '-namespace', ns.name)
  ns.keep('stale.hcl', idle('stale', { top: 'priority = 10' }))
  const rich =
    'network {\n port "http" {}\n }\nservice {\n provider = "nomad"\n name = "rich"\n port = "http"\n }\nscaling { max = 3 }'
  await ns.register(
    idle('Rich/ü', {
      group: rich,
      task: 'template {\n data = "{{ env \\"A\\" }}\\r\\n"\n destination = "local/a"\n }',
    }),
    false,
  )
  await ns.register(idle('stale'))
  await ns.register(idle('stopped'))
  await nomad.delete(`/v1/job/stopped?namespace=${ns.name}`)
  await ns.register(ns.file('nightly', { type: 'batch', top: 'periodic { crons = ["0 0 1 1 *"] }' }), false)
  await ns.register(ns.file('scaled', { count: 2, update: 'max_parallel = 0' }))
  await nomad.put(`/v1/job/scaled/scale?namespace=${ns.name}`, { Count: 0, Target: { Group: 'main' } })
  await ns.register(ns.file('broken', { script: 'exit 1', healthyAfter: '4m' }))
  await expect.poll(async () => (await nomad.get(`/v1/job/broken?namespace=${ns.name}`)).Status).toBe('dead')

  const { code, stdout, stderr } = await cli('import', 'odd', '--namespace', ns.name, '--jobs', ns.name)
  expect([code, stderr], stdout).toEqual([0, `note: stopped or finished jobs are left out: 1 in ${ns.name}\n`])
  const of = (id) => propertiesIn(`odd/${ns.name}.${id}.yaml`)
  expect(of('vars')).toEqual({
    jobspec: { 'fn::readFile': `../${ns.name}/vars.nomad` },
    hcl2: { vars: { text: 'a "b" $${c}', zones: '["dc1","dc2"]', tag: '1.10', id: '9007199254740993', team: '$${b}' } },
  })
  expect([of('scaled').preserveCounts, of('broken').detach]).toEqual([true, true])
  expect(stdout).toContain('stale.hcl differs from what runs in Priority')
  expect(stdout).toContain('as JSON; the source that Nomad kept describes flagged@default')

  await ns.register(idle('stale', { top: 'priority = 70' }))
  const { jobs } = await ns.snapshot()
  const adopted = await cli('adopt', 'odd')
  expect([adopted.code, adopted.stdout]).toEqual([
    1,
    expect.stringContaining('7 adopted, 0 adopted already, 0 awaiting approval, 1 left alone'),
  ])
  expect(adopted.stdout).toContain('jobspec.Priority: "70" -> "50"')
  expect((await ns.snapshot()).jobs).toEqual(jobs)
})

describe('secrets and keys', async () => {
  const [ns, prefix, password] = [await inhabit(), fresh(), `${fresh('hush')}\r\n`]
  const plain = { '': '', 'a/b': '${not} $$ours\r\n', 'fn::secret-free': '007', a$b: '\uFEFFü', 'with, comma': 'no' }
  for (const [key, value] of Object.entries({ ...plain, 'db/password': password }))
    await kv.set(`${prefix}/${key}`, value)
  await consul.put(`/v1/kv/${prefix}/flagged?flags=42`, 'x')
  await kv.set(`${prefix}ping`, 'outside')
  await ns.register(ns.file('db', { count: 0, task: `env { DB_PASSWORD = "${password.trim()}" }` }))
  const args = ['--namespace', ns.name, '--consul-prefix', prefix]
  const holders = (folder) =>
    globSync(`${folder}/**`, { cwd }).filter(
      (path) => statSync(join(cwd, path)).isFile() && read(path).includes(password.trim()),
    )
  const stored = () => consul.get(`/v1/kv/${prefix}?recurse`)

  test('are not written unasked, and what is left out is not deleted', async () => {
    await fetch(`${consul.address}/v1/kv/${prefix}/binary`, {
      method: 'PUT',
      body: new Uint8Array([255, 0]),
      headers: { 'x-consul-token': consul.token },
    })
    const before = await stored()
    const { code, stdout } = await cli('import', 'careful', ...args)
    expect([code, holders('careful'), stdout.includes(password.trim())]).toEqual([1, [], false])
    expect(stdout).toContain('.db: skipped: there may be a secret in TaskGroups[0].Tasks[0].Env.DB_PASSWORD')
    expect(stdout).toContain(
      `5 of 8 keys; left out ${prefix}/binary (binary); left out ${prefix}/db/password (may be secret`,
    )
    expect(await cli('apply', `careful/consul_prefix.${prefix}.yaml`)).toMatchObject({ code: 0 })
    expect(await stored()).toEqual(before)
    await app.succeed({ stack: `consul_prefix.${prefix}`, action: 'release' })
    await kv.delete(`${prefix}/binary`)
  })

  test('go to private files when asked, are encrypted in the state, and come out with the stock Pulumi CLI', async () => {
    const [before, stack] = [await stored(), `consul_prefix.${prefix}`]
    expect(await cli('import', 'private', ...args, '--secrets', 'private')).toMatchObject({ code: 0 })
    expect(holders('private').map((path) => [path.split('/')[1], statSync(join(cwd, path)).mode & 0o777])).toEqual([
      ['secrets', 0o600],
      ['secrets', 0o600],
    ])
    execFileSync('git', ['init', '-q'], { cwd })
    expect(execFileSync('git', ['status', '--porcelain', '-uall', 'private'], { cwd }).toString()).not.toContain(
      'secrets/',
    )
    expect(await cli('adopt', 'private')).toMatchObject({ code: 0, stdout: expect.stringContaining('3 adopted,') })
    expect(await stored()).toEqual(before)
    expect(app.state(stack) + app.state(`${ns.name}.db`)).not.toContain(password.trim())

    const PULUMI_CONFIG_PASSPHRASE = (await cli('passphrase')).stdout.trim()
    const backend = { PULUMI_BACKEND_URL: `file://${app.folder}/.stackhand/state`, PULUMI_CONFIG_PASSPHRASE }
    const exported = execFileSync(
      pulumi,
      ['stack', 'export', '--show-secrets', '--stack', `organization/stackhand/${stack}`],
      { cwd, env: { HOME: cwd, PATH: process.env.PATH, ...OFFLINE_ENV, ...backend } },
    )
    const { id, type, inputs } = JSON.parse(exported).deployment.resources.find(({ urn }) => urn.endsWith('::keys'))
    expect([id, type, JSON.parse(inputs.subkeys['db/password'].plaintext)]).toEqual([
      `${prefix}/`,
      'consul:index/keyPrefix:KeyPrefix',
      password,
    ])
    expect(await cli('release', stack)).toMatchObject({ code: 0 })
    expect(await stored()).toEqual(before)
  })

  test('are written like the rest with --secrets plain, and a request that awaits approval is not sent twice', async () => {
    expect(await cli('import', 'plain', '--consul-prefix', `/${prefix}/db`, '--secrets', 'plain')).toMatchObject({
      code: 0,
    })
    expect(propertiesIn(`plain/consul_prefix.${prefix}.db.yaml`).subkeys).toEqual({ password })
    await app.restartWorker({ targets: { test: target({ approval: 'always' }) } })
    const [first, second] = [await cli('adopt', 'plain'), await cli('adopt', 'plain')]
    expect([first.code, second.stdout]).toEqual([3, first.stdout])
  })
})

test.each([
  [true, 'API_KEY', 'abc'],
  [true, 'app/secrets/db', 'abc'],
  [true, 'url', 'postgres://app:abc@db/app'],
  [true, 'args', 'serve --password abc'],
  [true, 'config', '{"token": "abc"}'],
  [true, 'tls', '-----BEGIN EC PRIVATE KEY-----'],
  [true, '', 'variable "db_pass" {\n  default = "abc"\n}'],
  [false, 'DB_PASSWORD', '${secret.db.password}'],
  [false, 'template', 'DB_PASSWORD={{ with nomadVar "db" }}{{ .password }}{{ end }}'],
  [false, 'TOKEN_FILE', '/run/secrets/token'],
  [false, 'bypass', 'cache'],
  [false, 'url', 'https://example.com:8080/a@b'],
])('looks secret: %s, for %s = %j', (expected, name, text) => expect(looksSecret(name, text)).toBe(expected))

test('a mistake is named, and so is a token that cannot see policies', async () => {
  const mistakes = [
    [[], 'say what to import'],
    [['--namespace', 'defualt'], 'sees no namespace "defualt"; did you mean "default"'],
    [['--namespace', 'default', '--jobs', 'nowhere'], 'nowhere: there is no such file'],
    [['--consul-prefix', 'a//b'], 'cannot start with "/" or hold "//"'],
    [['--consul-prefix', 'x', '--target', 'tset'], 'unknown target "tset"'],
  ]
  for (const [args, text] of mistakes)
    expect(await cli('import', 'none', ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(text) })
  expect((await cli('adopt', 'none')).stderr).toContain('there is no request file in none')
  const ns = await inhabit()
  const { SecretID } = await nomadToken(`namespace "${ns.name}" { policy = "write" }`)
  app.configure({ targets: { test: target({ nomad: { secretId: SecretID } }) } })
  expect(await cli('import', 'modest', '--all-namespaces')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('1 written'),
    stderr: expect.stringContaining('policies are left out'),
  })
})
