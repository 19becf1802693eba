import { execFileSync } from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeEach, describe, expect, test } from 'vitest'
import { ensureProvider } from '../../infra/toolchain/terraform-providers.js'
import { ops } from '../support/documents.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { familyOf, stillAlive } from '../support/processes.ts'
import { fresh } from '../support/servers.ts'
import { QUIET, startStackhand } from '../support/stackhand.ts'
import { ownVault, providersNamed } from '../support/terraform.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'random')])
const proxy = await startProxy(vault.address)
const settings = { address: proxy.address, token: vault.token, max_retries: 0 }
const targets = (more = {}) => ({ test: { ...QUIET, providers: { vault: { ...settings, ...more } } } })
const app = await startStackhand(
  { providers, targets: targets(), limits: { lease: '4s', retry: ['10ms'] } },
  { worker: false },
)

const RULES = 'path "a" { capabilities = ["read"] }'
const policy = (name, options?) => ({ type: 'vault_policy', properties: { name, policy: RULES }, options })
const livePolicy = async (name) => (await vault.get(`sys/policies/acl/${name}`))?.policy
const PUBLIC_KEY = generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' }).trim()
/** Its provider first mounts it, and then writes its config. */
const jwtMethod = (path, key) => ({
  type: 'vault_jwt_auth_backend',
  properties: { path, jwt_validation_pubkeys: [key] },
  options: { protect: false },
})
const accessorOf = async (path) => (await vault.get('sys/auth'))[`${path}/`]?.accessor
const commandOf = (pid) => execFileSync('ps', ['-o', 'args=', 'eww', String(pid)], { encoding: 'utf8' })
const pluginsOf = ({ child }) =>
  familyOf(child.pid).runners.filter((pid) => commandOf(pid).includes('terraform-provider-'))

describe('in a worker of its own', () => {
  let worker = null
  beforeEach(async () => {
    worker ??= await app.spawnWorker({ VAULT_NAMESPACE: 'from-the-worker' })
  })
  afterAll(() => worker?.stop('SIGKILL'))

  test("a plugin is kept warm, and sees nothing of the worker's environment", async () => {
    const s = fresh()
    await app.apply(s, { p: policy(s) })
    const plugins = pluginsOf(worker)
    await app.check(s)
    expect([plugins.length, pluginsOf(worker)]).toEqual([1, plugins])
    expect(commandOf(plugins[0])).toContain('TF_PLUGIN_MAGIC_COOKIE')
    expect(commandOf(plugins[0])).not.toMatch(/from-the-worker|STACKHAND_KEY/)
  })

  test('a plugin that is killed in a create is started again, and the object is taken over or named', async () => {
    const s = fresh()
    const resources = {
      e: { type: 'vault_identity_entity', properties: { name: s } },
      t: { type: 'vault_token', properties: { display_name: s, policies: [s] } },
    }
    await app.apply(s, { p: policy(s) })
    const holds = [
      proxy.hold(/^PUT \/v1\/identity\/entity$/, 'after'),
      proxy.hold(/^POST \/v1\/auth\/token\/create$/, 'after'),
    ]
    const { id } = await app.submit({ stack: s, resources: { ...resources, p: policy(s) } })
    await Promise.all(holds.map(({ reached }) => reached))
    const made = await vault.get(`identity/entity/name/${s}`)
    process.kill(pluginsOf(worker)[0], 'SIGKILL')
    for (const hold of holds) hold.drop()
    expect(await app.settled(id)).toMatchObject({
      status: 'succeeded',
      error: null,
      attempts: [{ number: 1 }, { number: 2 }],
      notes: [expect.stringMatching(/^t: .*orphan: a vault_token/)],
    })
    expect((await app.get(`/v1/stacks/${s}`)).resources).toContainEqual(
      expect.objectContaining({ name: 'e', id: made.id }),
    )
  })

  test('a worker that is killed in its creates leaves no duplicate, and no mount without its config', async () => {
    const s = fresh()
    const resources = {
      p: policy(s),
      e: { type: 'vault_identity_entity', properties: { name: s } },
      login: jwtMethod(s, PUBLIC_KEY),
    }
    const made = [`sys/policies/acl/${s}`, 'identity/entity', `sys/auth/${s}`]
    const holds = made.map((path) => proxy.hold(new RegExp(`^(PUT|POST) /v1/${path}$`), 'after'))
    const { id } = await app.submit({ stack: s, resources })
    await Promise.all(holds.map(({ reached }) => reached))
    const identities = async () => [(await vault.get(`identity/entity/name/${s}`))?.id, await accessorOf(s)]
    const [before, plugins] = [await identities(), pluginsOf(worker)]
    await worker.stop('SIGKILL')
    await expect.poll(() => stillAlive(plugins)).toEqual([])
    for (const hold of holds) hold.drop()
    expect(await vault.get(`auth/${s}/config`)).toBeUndefined()

    worker = await app.spawnWorker()
    expect(await app.settled(id)).toMatchObject({ error: null, attempts: [{ number: 1 }, { number: 2 }], notes: [] })
    expect([await identities(), await livePolicy(s)]).toEqual([before, RULES])
    expect((await vault.get(`auth/${s}/config`)).jwt_validation_pubkeys).toEqual([PUBLIC_KEY])
    await app.destroy(s)
    expect([...(await identities()), await livePolicy(s)]).toEqual([undefined, undefined, undefined])
  })

  test('a worker that has lost its lease writes nothing more, and its plugin ends when it is killed', async () => {
    const s = fresh()
    const resources = { a: policy(`${s}-a`), b: policy(`${s}-b`, { dependsOn: ['${a}'] }) }
    const write = proxy.hold(new RegExp(`^PUT /v1/sys/policies/acl/${s}-a`), 'after')
    const { id } = await app.submit({ stack: s, resources })
    await write.reached
    worker.child.kill('SIGSTOP')
    write.release()
    await app.restartWorker()
    expect(await app.settled(id)).toMatchObject({ status: 'succeeded', attempts: [{ number: 1 }, { number: 2 }] })
    await app.destroy(s)
    expect([await livePolicy(`${s}-a`), await livePolicy(`${s}-b`)]).toEqual([undefined, undefined])

    worker.child.kill('SIGCONT')
    await worker.says('its lease had run out')
    expect(await livePolicy(`${s}-b`)).toBeUndefined()
    const plugins = pluginsOf(worker)
    const { stdout, stderr } = await worker.stop('SIGKILL')
    expect(plugins).toHaveLength(1)
    await expect.poll(() => stillAlive(plugins)).toEqual([])
    expect(stdout + stderr).not.toMatch(new RegExp(`${vault.token}|\\[DEBUG\\]`))
  })
})

test("what a create has made before it fails is the stack's, to complete or to delete", async () => {
  const [completed, deleted] = [fresh(), fresh()]
  for (const s of [completed, deleted]) {
    const error = await app.fail({ stack: s, resources: { login: jwtMethod(s, 'no key') } })
    expect(error).toMatchObject({ code: 'target_rejected', resource: 'login' })
  }
  const before = [await accessorOf(completed), await accessorOf(deleted)]
  expect(before).toEqual([expect.any(String), expect.any(String)])
  await app.apply(completed, { login: jwtMethod(completed, PUBLIC_KEY) })
  await app.destroy(deleted)
  expect([await accessorOf(completed), await accessorOf(deleted)]).toEqual([before[0], undefined])
  expect((await vault.get(`auth/${completed}/config`)).jwt_validation_pubkeys).toEqual([PUBLIC_KEY])
})

test("a create that fails on someone else's mount of another type takes nothing over", async () => {
  const s = fresh()
  await vault.put(`sys/auth/${s}`, { type: 'userpass' })
  const theirs = await accessorOf(s)
  await app.fail({ stack: s, resources: { login: jwtMethod(s, PUBLIC_KEY) } })
  expect((await app.call('GET', `/v1/stacks/${s}`)).status).toBe(404)
  expect(await accessorOf(s)).toBe(theirs)
})

test("doctor tries each plugin with each target's settings, and names one that is missing", async () => {
  const token = fresh('revoked')
  async function findings(changes) {
    const file = join(app.folder, `${fresh()}.yaml`)
    writeFileSync(
      file,
      JSON.stringify({ providers, targets: { ...targets(), old: targets({ token }).test }, ...changes }),
    )
    const { code, stdout, stderr } = await app.cli(['doctor'], { STACKHAND_CONFIG: file })
    expect([code, (stdout + stderr).includes(token)]).toEqual([1, false])
    return stdout
  }
  const [tried, missing] = await Promise.all([
    findings({}),
    findings({ providers: { vault: { ...providers.vault, version: '5.0.0' } } }),
  ])
  expect(tried).toContain('ok   Providers: vault 5.9.0, random 3.9.0')
  expect(tried).toContain('ok   Target test, providers.vault: takes its settings')
  expect(tried).toMatch(/FAIL Target old, providers\.vault: .*permission denied/s)
  expect(missing).toMatch(/FAIL Providers: .*has no hashicorp\/vault 5\.0\.0.*it has 5\.9\.0/)
})

test("a gateway's 404 does not make an object gone", async () => {
  const s = fresh()
  await app.apply(s, { p: policy(s) })
  proxy.fault = (response) => response.writeHead(404).end()
  const error = await app.fail({ stack: s, action: 'destroy' }).finally(() => {
    proxy.fault = undefined
  })
  expect(error.resource).toBe('p')
  await app.destroy(s)
  expect(await livePolicy(s)).toBeUndefined()
})

test("a plugin is replaced before Vault's child token expires", async () => {
  await app.restartWorker({ targets: targets({ max_lease_ttl_seconds: 6 }) })
  const [s, before] = [fresh(), await vault.list('auth/token/accessors')]
  await app.plan(s, { p: policy(s) })
  const children = async () => (await vault.list('auth/token/accessors')).filter((one) => !before.includes(one))
  await expect.poll(children).toEqual([])
  proxy.calls.length = 0
  await app.plan(s, { p: policy(s) })
  // It has logged in again before its first read, and so was never refused.
  expect(proxy.calls.findIndex((call) => call.includes('token/create'))).toBeLessThan(
    proxy.calls.findIndex((call) => call.includes(s)),
  )
})

test('a state is upgraded with its provider, and an older provider does not touch it', async () => {
  const withRandom = async (version) =>
    app.restartWorker({ providers: { random: await ensureProvider('random', version) }, targets: { test: QUIET } })
  const [s, resources] = [fresh(), { p: { type: 'random_password', properties: { length: 20 } } }]
  const revealed = () => app.get(`/v1/stacks/${s}/outputs?reveal=true`)
  await withRandom('3.1.0')
  await app.apply(s, resources, { outputs: { password: '${p.result}' } })
  const { password } = await revealed()
  await withRandom('3.9.0')
  expect(
    ops(await app.apply(s, resources, { outputs: { password: '${p.result}', hash: '${p.bcrypt_hash}' } })),
  ).toEqual([])
  expect(await revealed()).toEqual({ password, hash: expect.stringMatching(/^\$2a\$/) })
  await withRandom('3.1.0')
  expect(await app.fail({ stack: s, resources })).toMatchObject({
    code: 'state_unreadable',
    message: expect.stringContaining('schema 3, not 0'),
  })
})

test('a provider of protocol 6 runs the types that the config lists', async () => {
  const things = new Map()
  const uri = await listen(({ method, url }, body, response) => {
    const id = method === 'POST' ? fresh() : url.split('/').at(-1)
    if (method === 'POST' || method === 'PUT') things.set(id, { ...JSON.parse(body), id })
    if (method === 'DELETE') things.delete(id)
    response.writeHead(things.has(id) || method === 'DELETE' ? 200 : 404).end(JSON.stringify(things.get(id) ?? {}))
  })
  const restapi = {
    ...(await ensureProvider('restapi', '3.0.0')),
    types: ['restapi_object'],
  }
  const own = await startStackhand({
    providers: { restapi },
    targets: { test: { providers: { restapi: { uri, create_returns_object: true } } } },
  })
  const thing = (size) => ({
    t: {
      type: 'restapi_object',
      properties: { path: '/things', data: JSON.stringify({ size }), ignore_server_additions: true },
    },
  })
  const { id } = (await own.apply('a', thing(2), { outputs: { id: '${t.id}' } })).outputs
  expect(ops(await own.apply('a', thing(3)))).toEqual(['update t'])
  expect([...things.values()]).toEqual([{ id, size: 3 }])
  await own.destroy('a')
  expect(things.size).toBe(0)
})
