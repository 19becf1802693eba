import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { freePort } from '../../infra/sandbox/ports.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { apiClient, scratchFolder, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const app = await startStackhand({ targets: { test: target(), guarded: target({ approval: 'always' }) } })
const folder = scratchFolder()
const access = { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const cli = (args, env = {}, input = '') => spawnCli(args, { env: { ...access, ...env }, cwd: folder, input }).ended

function requestFile(s, value, at = folder) {
  const keys = `[{ path: ${s}/a, value: "\${v}", delete: true }]`
  const text = `stack: ${s}\ntarget: test\nvariables:\n  v: ${value}\nresources:\n  k:\n    type: consul:Keys\n    properties: { keys: ${keys} }\noutputs: { v: "\${v}" }\n`
  writeFileSync(join(at, `${s}.yaml`), text)
  return `${s}.yaml`
}

describe('as a client', () => {
  test('plan, apply, check and destroy print plain text and exit as CI expects', async () => {
    const s = fresh()
    expect(await cli(['plan', requestFile(s, '1.10')])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 to create'),
    })
    expect((await cli(['plan', `${s}.yaml`, '--detailed-exitcode'])).code).toBe(2)
    expect(JSON.parse((await cli(['apply', `${s}.yaml`, '--json'])).stdout)).toMatchObject({
      status: 'succeeded',
      changes: [{ op: 'create' }],
    })
    expect(await kv.get(`${s}/a`)).toBe('1.10')

    const { code, stdout } = await cli(['apply', `${s}.yaml`, '--var', 'v=${x} \u001b[2J'])
    expect([code, await kv.get(`${s}/a`)]).toEqual([0, '${x} \u001b[2J'])
    expect(stdout).toContain('~ update k consul:Keys\n    ~ keys[0].value: "1.10" -> "${x} \\u001b[2J"')
    expect(stdout).toMatch(/k: updating…\n.*k: update done/)
    expect(stdout).not.toContain('\u001b')

    expect((await cli(['check', s])).code).toBe(0)
    await kv.set(`${s}/a`, 'edited')
    const drifted = await cli(['check', s], { FORCE_COLOR: '1' })
    expect([drifted.code, drifted.stdout]).toEqual([2, expect.stringContaining('\u001b[31m"edited"')])
    expect((await cli(['destroy', s])).code).toBe(0)
    expect(await kv.get(`${s}/a`)).toBeUndefined()
  })

  test('status, logs, stacks and outputs show what happened', async () => {
    const s = fresh()
    await cli(
      ['apply', '-', '--reason', 'because'],
      {},
      readFileSync(join(folder, requestFile(s, '{ fn::secret: hush }')), 'utf8'),
    )
    expect((await cli(['status'])).stdout).toMatch(new RegExp(`${s} +apply +succeeded +admin`))
    expect((await cli(['status', s])).stdout).toContain('because')
    expect((await cli(['logs', s])).stdout).toContain('k: create done')
    expect((await cli(['stacks'])).stdout).toMatch(new RegExp(`${s} +test +admin +1 +1 +in_sync`))
    expect((await cli(['outputs', s])).stdout).toBe('v = "[secret]"\n')
    expect((await cli(['outputs', s, 'v', '--reveal'])).stdout).toBe('hush\n')
  })

  test('a failure exits with 1, and a wait for approval with 3', async () => {
    const s = fresh()
    await kv.set(`${s}/a`, 'theirs')
    expect(await cli(['apply', requestFile(s, 'x')])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('[already_exists]'),
    })
    await kv.delete(`${s}/a`)
    const waiting = await cli(['apply', `${s}.yaml`, '--target', 'guarded'])
    expect(waiting.code).toBe(3)
    const STACKHAND_TOKEN = (await cli(['token', 'create', 'boss', '--role', 'approver'], app.env)).stdout
    expect(STACKHAND_TOKEN).toMatch(/^sh_\S+\n$/)
    expect((await cli(/stackhand (approve .*)/.exec(waiting.stdout)[1].split(' '), { STACKHAND_TOKEN })).code).toBe(0)
    expect(await kv.get(`${s}/a`)).toBe('x')
  })

  test('fn::readFile is resolved here, and what it reads is never interpolated', async () => {
    const s = fresh()
    writeFileSync(join(folder, 'text.txt'), Buffer.from('\uFEFF${v} $$ ü\r\n', 'utf16le'))
    await cli(['apply', requestFile(s, '{ fn::readFile: text.txt }')])
    expect(await kv.get(`${s}/a`)).toBe('${v} $$ ü\n')
  })

  test('mistakes name the file and line, whether we or the server find them', async () => {
    const file = requestFile(fresh(), '{ fn::readFile: none.txt }')
    expect(await cli(['validate', file])).toMatchObject({
      code: 1,
      stderr: `error: ${file}: line 4: variables.v.fn::readFile: none.txt: there is no such file\n`,
    })
    const good = requestFile(fresh(), 'x')
    expect(await cli(['validate', good], { STACKHAND_URL: '' })).toMatchObject({ code: 0, stdout: `${good}: valid\n` })
    expect((await cli(['plan', good, '--target', 'tset'])).stderr).toContain(
      `${good}: line 2: target: unknown target "tset"`,
    )
    expect((await cli(['plan', good, '--var', 'w=1'])).stderr).toContain('not declared')
    expect((await cli(['stacks'], { STACKHAND_TOKEN: 'wrong' })).stderr).toContain('unknown or revoked')
    expect((await cli(['stacks'], { STACKHAND_URL: `http://127.0.0.1:${await freePort()}` })).stderr).toContain(
      'ECONNREFUSED',
    )
  })

  test('schema prints what an editor needs to complete a request', async () => {
    const kinds = JSON.parse((await cli(['schema'])).stdout).properties.resources.anyOf[0].additionalProperties.oneOf
    const takes = (name) =>
      kinds.filter(({ properties: { type } }) => type.enum?.includes(name) ?? new RegExp(type.pattern).test(name))
    expect(takes('consul:KeyPrefix').map(({ properties }) => properties.type.enum[0])).toEqual(['consul:KeyPrefix'])
    // A Terraform provider's type goes by its form, since its schema is not at hand.
    expect([takes('vault_policy').length, takes('consul:KeyPrefx')]).toEqual([1, []])
  })

  test('every example is valid', async () => {
    const examples = readdirSync('examples').filter((name) => name.endsWith('.yaml'))
    const { code, stdout } = await spawnCli(['validate', ...examples.map((name) => `examples/${name}`)]).ended
    expect([code, stdout.match(/: valid/g).length]).toEqual([0, examples.length])
  })
})

test("serve runs without a target's credentials, and stops when told", async () => {
  const config = join(folder, 'serve.yaml')
  writeFileSync(config, 'targets:\n  test:\n    nomad: { address: "http://127.0.0.1:1", secretId: { env: NOT_SET } }\n')
  const port = await freePort()
  const server = spawnCli(['serve', '--config', config, '--port', String(port)], { env: app.env })
  await server.says('listening')
  expect((await apiClient(`http://127.0.0.1:${port}`, app.adminToken).call('GET', '/v1/stacks')).status).toBe(200)
  expect((await server.stop()).code).toBe(0)
  expect((await cli(['worker', '--config', config], app.env)).stderr).toContain(
    'line 3: targets.test.nomad.secretId: the environment variable NOT_SET',
  )
  const STACKHAND_REDIS_URL = `redis://:hush@127.0.0.1:${port}`
  const { stderr } = await cli(['serve', '--config', config], { ...app.env, STACKHAND_REDIS_URL })
  expect([stderr.includes('check STACKHAND_REDIS_URL'), stderr.includes('hush')]).toEqual([true, false])
})

test("the first hour on one's own cluster: init, doctor, dev, and a restart that remembers", async () => {
  const [cwd, s] = [scratchFolder(), fresh()]
  const env = {
    NOMAD_ADDR: nomad.address,
    NOMAD_TOKEN: nomad.token,
    CONSUL_HTTP_ADDR: new URL(consul.address).host,
    CONSUL_HTTP_TOKEN: consul.token,
  }
  const run = (args, more = {}) => spawnCli(args, { cwd, env: { ...env, ...more } })
  expect((await spawnCli(['init'], { cwd }).ended).stderr).toContain('none of NOMAD_ADDR, CONSUL_HTTP_ADDR')
  expect((await run(['init', '--target', 'test']).ended).code).toBe(0)
  const keysFile = join(cwd, 'stackhand.env')
  const keys = readFileSync(keysFile, 'utf8')
  expect(statSync(keysFile).mode & 0o077).toBe(0)
  expect(readFileSync(join(cwd, 'stackhand.yaml'), 'utf8')).not.toContain(nomad.token)
  expect((await run(['init']).ended).code).toBe(1)
  await run(['init', '--target', 'test', '--force']).ended
  expect(readFileSync(keysFile, 'utf8')).toBe(keys)

  const healthy = await run(['doctor']).ended
  expect([healthy.code, healthy.stdout.match(/accepts the token/g)?.length], healthy.stdout).toEqual([0, 2])
  const sick = await run(['doctor'], { CONSUL_HTTP_TOKEN: crypto.randomUUID() }).ended
  expect([sick.code, sick.stdout]).toEqual([
    1,
    expect.stringContaining('Put a valid token in targets.test.consul.token'),
  ])

  for (const expected of ['1 created', 'no changes']) {
    const dev = run(['dev', '--config', 'stackhand.yaml', '--port', '0'])
    await dev.says('stackhand is ready')
    expect((await run(['dev', '--config', 'stackhand.yaml']).ended).stderr).toContain('already runs')
    expect((await run(['apply', requestFile(s, 'x', cwd)]).ended).stdout).toContain(expected)
    expect(JSON.parse((await run(['status', '--json']).ended).stdout)).toHaveLength(expected === '1 created' ? 1 : 2)
    expect((await dev.stop('SIGINT')).code).toBe(0)
  }
  expect([await kv.get(`${s}/a`), existsSync(join(cwd, '.stackhand/dev.env'))]).toEqual(['x', false])
})
