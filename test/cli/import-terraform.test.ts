import { existsSync, globSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { asTerraformEncodes } from '../../cli/import/terraform/embedded.ts'
import { jobFile } from '../support/documents.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { QUIET, scratchFolder, spawnCli, startStackhand } from '../support/stackhand.ts'
import { ownVault, pluginTarget, providersNamed } from '../support/terraform.ts'
import { instance, stateOf } from '../support/tfstate.ts'
import { ownTofu } from '../support/tofu.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'consul', 'random', 'tls')])
const app = await startStackhand({ providers, targets: { test: pluginTarget(vault, QUIET) } })
const cwd = scratchFolder()
const env = { ...app.env, STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const cli = (args, input = '') => spawnCli(args, { env, cwd, input }).ended
const read = (path) => readFileSync(join(cwd, path), 'utf8')
const fixture = (name) => readFileSync(join(import.meta.dirname, '../fixtures/terraform', name), 'utf8')

async function adoptAndPlan(folder) {
  expect(await cli(['adopt', folder])).toMatchObject({ code: 0, stdout: expect.stringContaining('1 adopted, 0') })
  const [plan] = JSON.parse((await cli(['plan', folder, '--json'])).stdout)
  expect([plan.status, plan.changes]).toEqual(['succeeded', []])
}

test('a state that OpenTofu wrote is taken over unchanged, and OpenTofu lets go of it', async () => {
  const name = fresh()
  const tofu = await ownTofu(providers, {
    TF_VAR_name: name,
    VAULT_ADDR: vault.address,
    VAULT_TOKEN: vault.token,
    CONSUL_HTTP_ADDR: consul.address,
    CONSUL_HTTP_TOKEN: consul.token,
  })
  tofu.write('main.tf', tofu.header + fixture('main.tf'))
  tofu.write('app/main.tf', tofu.header + fixture('app.tf'))
  await tofu.init()
  await tofu.run('apply', '-auto-approve', '-no-color')
  const state = readFileSync(tofu.stateFile, 'utf8')
  const attributesOf = (type) => JSON.parse(state).resources.find((one) => one.type === type).instances[0].attributes
  const password = await kv.get(`${name}/login`)
  const named = (list, field) => list.filter((one) => one[field].startsWith(name))
  /** Consul's objects have the index of their last write. */
  const objects = async () => ({
    keys: await consul.get(`/v1/kv/${name}/?recurse`),
    policies: named(await consul.get('/v1/acl/policies'), 'Name'),
    role: await consul.get(`/v1/acl/role/name/${name}`),
    token: named(await consul.get('/v1/acl/tokens'), 'Description'),
    node: await consul.get(`/v1/catalog/node/${name}`),
    intention: named(await consul.get('/v1/connect/intentions'), 'SourceName'),
    entry: await consul.get(`/v1/config/service-defaults/${name}-web`),
    secret: await vault.get('kv/data/database'),
    group: await vault.get('identity/group/name/team'),
    vaultPolicies: await vault.list('sys/policies/acl'),
    vaultRole: await vault.get('auth/approle/role/a.b'),
  })
  const before = await objects()
  expect(Object.values(before).filter((one) => !one || one.length === 0)).toEqual([])

  const [careful, whole] = await Promise.all([
    cli(['import', 'careful', '--tfstate', '-'], state),
    cli(['import', 'whole', '--tfstate', tofu.stateFile, '--secrets', 'private', '--stack', name]),
  ])
  const skipped = ({ stdout }) => [...stdout.matchAll(/^(.*): skipped: /gm)].map(([, address]) => address).sort()
  expect(skipped(whole), whole.stdout + whole.stderr).toEqual(['terraform_data.marker'])
  expect(whole).toMatchObject({ code: 1, stdout: expect.stringContaining('25 of 26 resources taken') })
  expect(whole.stderr).toBe('note: outputs are not taken, since a state has only their values: server\n')
  expect(skipped(careful)).toEqual([
    'consul_keys.database',
    'random_password.database',
    'terraform_data.marker',
    'tls_private_key.signing',
    'vault_kv_secret_v2.database',
  ])
  const isSecret = (text) =>
    [password, asTerraformEncodes(password), 'only-in-a-file', 'PRIVATE KEY'].some((one) => text.includes(one))
  const files = globSync('**', { cwd }).filter((path) => statSync(join(cwd, path)).isFile())
  const withSecrets = files.filter((path) => isSecret(read(path)))
  expect(withSecrets.map((path) => [path.split('/', 2).join('/'), statSync(join(cwd, path)).mode & 0o777])).toEqual(
    Array(4).fill(['whole/secrets', 0o600]),
  )
  expect(read(files.find((path) => /^careful.*removed\.tf$/.test(path)))).not.toContain('random_password')

  const { resources } = parse(read(`whole/${name}.yaml`))
  expect(resources['consul_keys-database'].properties.keys[0].value).toEqual({
    'fn::secret': '${random_password-database.result}',
  })
  expect(files.filter((path) => read(path).includes(asTerraformEncodes(password)))).toEqual([])
  expect(JSON.stringify(resources['vault_kv_secret_v2-database'].properties.data_json)).toContain(
    '"fn::toJSON":{"login":"${random_password-database.result}"',
  )
  expect(resources['consul_keys-settings'].type).toBe('consul:Keys')
  expect(resources['app-shop-vault_approle_auth_backend_role-app'].options).toEqual({
    import: 'auth/approle/role/shop',
    protect: true,
    dependsOn: [
      '${app-shop-vault_policy-access-list}',
      '${app-shop-vault_policy-access-read}',
      '${vault_auth_backend-approle}',
    ],
  })
  await adoptAndPlan('whole')
  expect((await app.check(name)).changes).toEqual([])
  expect(await objects()).toEqual(before)

  // What existed only in OpenTofu's state has kept its value, and needs its importedState no longer.
  const { importedState: _, ...properties } = resources['random_password-database'].properties
  const [heir, copy] = [fresh(), { path: `${name}-copy`, value: '${password.result}', delete: true }]
  await app.succeed({ stack: name, action: 'move', resource: 'random_password-database', to: heir, as: 'password' })
  const applied = await app.apply(heir, {
    password: { type: 'random_password', properties, options: { protect: true } },
    copy: { type: 'consul:Keys', properties: { keys: [copy] } },
  })
  expect([applied.changes.map((change) => change.name), await kv.get(copy.path)]).toEqual([['copy'], password])
  const shown = [
    careful,
    whole,
    app.logs,
    app.state(name),
    await app.get('/v1/requests'),
    await app.get(`/v1/stacks/${name}`),
  ]
  shown.push(await app.get(`/v1/stacks/${name}/document`), await app.get(`/v1/stacks/${heir}/document`))
  expect(shown.map((one) => isSecret(JSON.stringify(one)))).not.toContain(true)
  expect(read(`whole/${name}.yaml`)).toContain(attributesOf('random_pet').id)

  tofu.write('main.tf', `${tofu.header}resource "terraform_data" "marker" {}\n`)
  tofu.write('removed.tf', read(`whole/${name}.removed.tf`))
  expect(await tofu.run('apply', '-auto-approve', '-no-color')).toContain('0 added, 0 changed, 0 destroyed')
  expect(await tofu.run('state', 'list')).toBe('terraform_data.marker\n')
  expect(await objects()).toEqual(before)
})

test("a state in the form of Nomad's provider is taken over with the built-in types", async () => {
  const name = fresh()
  const job = jobFile(name, { script: 'exec sleep 3600', top: `namespace = "${name}"\nmeta { release = var.release }` })
  const jobspec = `variable "release" {}\n${job}`
  const rules = `namespace "${name}" { policy = "read" }`
  await nomad.put(`/v1/namespace/${name}`, { Name: name, Capabilities: { DisabledTaskDrivers: ['docker'] } })
  await nomad.put('/v1/jobs', {
    Job: await nomad.put('/v1/jobs/parse', { JobHCL: jobspec, Variables: 'release = "1"' }),
  })
  await nomad.put(`/v1/var/app?namespace=${name}`, { Path: 'app', Items: { key: 'tea for two' } })
  await nomad.put(`/v1/acl/policy/${name}`, { Name: name, Rules: rules, JobACL: { Namespace: name, JobID: name } })
  const role = await nomad.put('/v1/acl/role', { Name: name, Policies: [{ Name: name }] })
  const token = await nomad.put('/v1/acl/token', { Type: 'client', Policies: [name] })
  const paths = [
    `namespace/${name}`,
    `var/app`,
    `acl/policy/${name}`,
    `acl/role/${role.ID}`,
    `acl/token/${token.AccessorID}`,
  ]
  const indexes = async () => [
    (await nomad.get(`/v1/job/${name}?namespace=${name}`)).JobModifyIndex,
    ...(await Promise.all(paths.map(async (path) => (await nomad.get(`/v1/${path}?namespace=${name}`)).ModifyIndex))),
  ]
  const before = await indexes()
  const capabilities = [{ enabled_task_drivers: [], disabled_task_drivers: ['docker'] }]
  const state = stateOf(
    instance('nomad_namespace.shop', { id: name, name, description: '', quota: '', meta: null, capabilities }),
    instance('nomad_job.web', {
      ...{ id: name, name, namespace: name, jobspec, json: null, hcl1: false, detach: true, vault_token: null },
      ...{ deregister_on_destroy: true, deregister_on_id_change: true, purge_on_destroy: null, modify_index: '1' },
      hcl2: [{ allow_fs: false, enabled: false, vars: { release: '1' } }],
    }),
    instance('nomad_variable.app', { id: `app@${name}`, path: 'app', namespace: name, items: { key: 'tea for two' } }),
    instance('nomad_acl_policy.read', {
      ...{ id: name, name, description: '', rules_hcl: rules },
      job_acl: [{ namespace: name, job_id: name, group: '', task: '' }],
    }),
    instance('nomad_acl_role.read', { id: role.ID, name, description: '', policy: [{ name }] }),
    instance('nomad_acl_token.read', {
      ...{ id: token.AccessorID, accessor_id: token.AccessorID, secret_id: token.SecretID },
      ...{ name: '', type: 'client', policies: [name], global: false },
    }),
  )
  const args = ['import', 'nomad', '--tfstate', '-', '--secrets', 'plain', '--stack', name]
  expect(await cli(args, state)).toMatchObject({ code: 0, stdout: expect.stringContaining('6 of 6') })
  expect(read(`nomad/${name}.nomad_job-web.nomad.hcl`)).toBe(jobspec)
  expect(read(`nomad/${name}.yaml`)).not.toContain(token.SecretID)
  expect(existsSync(join(cwd, 'nomad/secrets'))).toBe(false)
  await adoptAndPlan('nomad')
  expect(await indexes()).toEqual(before)
})

test('a prepared query and a resource from Terraform 0.12 are taken over', async () => {
  const name = fresh()
  const Service = { Service: 'web', OnlyPassing: true, Tags: ['!standby'], Failover: { NearestN: 3 } }
  const { ID } = await consul.post('/v1/query', { Name: name, Service, DNS: { TTL: '30s' } })
  const before = await consul.get(`/v1/query/${ID}`)
  const state = stateOf(
    instance('consul_prepared_query.web', {
      ...{ id: ID, name, service: 'web', only_passing: true, connect: false, near: '', tags: ['!standby'] },
      ...{ failover: [{ nearest_n: 3, datacenters: [], targets: [] }], dns: [{ ttl: '30s' }], template: [] },
    }),
    instance('random_pet.demo', { id: 'calm-otter', length: 2, separator: '-' }, {}, { provider: 'provider.random' }),
  )
  expect((await cli(['import', 'query', '--tfstate', '-', '--stack', name], state)).stdout).toContain('2 of 2')
  await adoptAndPlan('query')
  expect(await consul.get(`/v1/query/${ID}`)).toEqual(before)
})

test('an edit by hand since the state was written is named, and never undone', async () => {
  const name = fresh()
  await vault.put(`sys/policies/acl/${name}`, { policy: 'path "edited" { capabilities = ["read"] }' })
  const policy = 'path "a" { capabilities = ["read"] }'
  const state = stateOf(
    instance('vault_policy.edited', { id: name, name, policy }),
    instance('vault_policy.gone', { id: 'gone', name: 'gone', policy }),
  )
  const { stdout, stderr } = await cli(['import', 'edited', '--tfstate', '-'], state)
  expect(stdout).toContain('vault_policy.gone: skipped: its object is not on the target')
  expect(stderr).toContain('vault_policy.edited: its object differs from the state in policy')
  expect(await cli(['adopt', 'edited'])).toMatchObject({ code: 1, stdout: expect.stringContaining('1 left alone') })
  expect((await vault.get(`sys/policies/acl/${name}`)).policy).toContain('edited')
})
