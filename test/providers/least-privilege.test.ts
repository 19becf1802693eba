import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { job, jobFile, keys, namespace, prefix, token } from '../support/documents.ts'
import { consul, consulToken, fresh, kv, nomad, nomadToken } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const policy = (name) => readFileSync(`infra/policies/${name}.hcl`, 'utf8')
const [forNomad, forConsul] = [await nomadToken(policy('nomad')), await consulToken(policy('consul'))]
const app = await startStackhand({
  targets: { test: target({ nomad: { secretId: forNomad.SecretID }, consul: { token: forConsul.SecretID } }) },
})
const [one, two] = [fresh('apps'), fresh('apps')]
for (const Name of [one, two]) await nomad.put(`/v1/namespace/${Name}`, { Name })
const jobIn = (name, parts = {}) =>
  job(jobFile('web', { top: `namespace = "${name}"`, ...parts }), { purgeOnDestroy: true })
const variableIn = (name, a) => ({
  type: 'nomad:Variable',
  properties: { namespace: name, path: fresh(), items: { a } },
})

test('the policies for Nomad and Consul are enough to create, watch, repair and destroy', async () => {
  const resources = {
    running: jobIn(one),
    idle: jobIn(two, { count: 0 }),
    variable: variableIn(one, '1'),
    key: keys({ [`apps/${one}`]: '1' }),
    tree: prefix(`apps/${two}/`, { a: '1' }),
    node: { type: 'consul:Node', properties: { name: one, address: '192.0.2.1' } },
    service: { type: 'consul:Service', properties: { name: one, node: '${node.name}', port: 80 } },
  }
  await app.apply(one, resources, { drift: {} })
  const drifted = async () => (await app.get(`/v1/stacks/${one}/drift`)).changes.map(({ name }) => name).sort()
  const { path } = resources.variable.properties
  const edits = {
    idle: () => nomad.delete(`/v1/job/web?namespace=${two}`),
    key: () => kv.set(`apps/${one}`, 'by hand'),
    service: () => consul.put('/v1/catalog/deregister', { Node: one, ServiceID: one }),
    variable: () => nomad.delete(`/v1/var/${path}?namespace=${one}`),
  }
  await expect.poll(async () => (await app.get(`/v1/stacks/${one}`)).drift.status).toBe('in_sync')
  for (const [name, edit] of Object.entries(edits)) {
    await edit()
    await expect.poll(drifted).toContain(name)
  }
  await app.apply(one, resources)
  expect((await app.check(one)).changes).toEqual([])
  await app.destroy(one)
  const left = [
    nomad.get(`/v1/job/web?namespace=${one}`),
    nomad.get(`/v1/var/${path}?namespace=${one}`),
    kv.get(`apps/${two}/a`),
  ]
  expect([await Promise.all(left), await consul.get(`/v1/catalog/node/${one}`)]).toEqual([
    [undefined, undefined, undefined],
    null,
  ])
  expect(app.logs.filter((line) => !line.startsWith('["info"') && !line.includes('appendonly'))).toEqual([])
})

test('the policy for Nomad is enough to restart in both ways, to scale and to dispatch', async () => {
  const stack = fresh()
  const resource = (id, parts) => job(jobFile(id, { ...parts, top: `namespace = "${two}"\n${parts.top ?? ''}` }))
  await app.apply(stack, {
    rolled: resource('rolled', {}),
    canaried: resource('canaried', { update: 'canary = 1' }),
    idle: resource('idle', { count: 0 }),
    batch: resource('batch', { type: 'batch', top: 'parameterized {}', script: 'true' }),
  })
  await Promise.all([
    app.succeed({ stack, action: 'dispatch', resource: 'batch' }),
    app.succeed({ stack, action: 'restart', resource: 'rolled' }),
    app.succeed({ stack, action: 'restart', resource: 'canaried' }),
    app.succeed({ stack, action: 'scale', resource: 'idle', count: 1 }),
  ])
  const get = (path) => nomad.get(`/v1/job/${path}?namespace=${two}`)
  expect({
    children: (await get('batch/summary')).Children.Dead,
    version: (await get('rolled')).Version,
    restarts: (await get('canaried/allocations'))[0].TaskStates.work.Restarts,
    count: (await get('idle')).TaskGroups[0].Count,
  }).toEqual({ children: 1, version: 1, restarts: 1, count: 1 })
})

test.each([
  ['a job elsewhere', jobIn('default', { count: 0 })],
  ['a variable elsewhere', variableIn('default', '1')],
  ['a namespace', namespace({ name: fresh('apps') })],
  ['a token', token()],
  ['a key elsewhere', keys({ [fresh()]: '1' })],
  ['a Consul policy', { type: 'consul:AclPolicy', properties: { name: fresh(), rules: '' } }],
])('they do not allow %s', async (_, resource) => {
  expect((await app.fail({ stack: fresh(), resources: { resource } })).code).toBe('target_refused')
})
