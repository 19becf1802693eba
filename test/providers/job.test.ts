import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { job, jobFile, namespace, ops } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { fresh, nomad, nomadToken } from '../support/servers.ts'
import { scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(nomad.address)
const app = await startStackhand()
const live = (id, space = 'default') => nomad.get(`/v1/job/${id}?namespace=${space}`)
const detached = (jobspec, properties = {}, options?) => ({ j: job(jobspec, { detach: true, ...properties }, options) })
const scale = (id, Count) => nomad.put(`/v1/job/${id}/scale`, { Count, Target: { Group: 'main' } })

describe.concurrent('Job', () => {
  test('comes up healthy, and an untouched one never shows a change', async () => {
    const s = fresh()
    const file = `variable "motd" { type = string }\n${jobFile(s, {
      group: `network {\n port "http" {}\n }\n service {\n provider = "nomad"\n name = "${s}"\n port = "http"\n }`,
      task: 'env {\n MOTD = var.motd\n PORT = "${NOMAD_PORT_http}"\n HOST = "${attr.unique.hostname}"\n }',
    })}`
    const resources = { j: job(file, { hcl2: { vars: { motd: 'one\ntwo\n' } }, readAllocationIds: true }) }
    const rest = {
      outputs: {
        status: '${j.deploymentStatus}',
        allocations: '${j.allocationIds}',
        driver: '${j.taskGroups[0].tasks[0].driver}',
      },
    }
    const { outputs } = await app.apply(s, resources, rest)
    const allocations = await nomad.get(`/v1/job/${s}/allocations`)
    expect(outputs).toEqual({ status: 'successful', allocations: allocations.map(({ ID }) => ID), driver: 'raw_exec' })
    expect(allocations).toMatchObject([{ ClientStatus: 'running', DeploymentStatus: { Healthy: true } }])
    expect((await live(s)).TaskGroups[0].Tasks[0].Env).toEqual({
      MOTD: 'one\ntwo\n',
      PORT: '${NOMAD_PORT_http}',
      HOST: '${attr.unique.hostname}',
    })

    expect((await app.check(s)).changes).toEqual([])
    resources.j.properties.jobspec += '# only a comment\n'
    expect((await app.apply(s, resources, rest)).changes).toEqual([])
    expect((await live(s)).Version).toBe(0)
    await app.destroy(s)
    expect((await live(s)).Stop).toBe(true)
  })

  test('variables stay text, and structured ones take JSON or HCL', async () => {
    const s = fresh()
    const text = '"\n}\nevil = "${file("/etc/passwd")}" %{ if true }x%{ endif } \\n ü😀'
    const file = `variable "text" {}\nvariable "dcs" {\n type = list(string)\n}\nvariable "tags" {\n default = {}\n type = map(string)\n}\n${jobFile(s, { count: 0, top: 'datacenters = var.dcs\n meta = merge(var.tags, { text = var.text })' })}`
    const vars = { text: text.replaceAll('$', '$$$$'), dcs: '["dc1", "dc2"]', tags: '{ team = "a" }' }
    await app.apply(s, detached(file, { hcl2: { vars } }))
    expect(await live(s)).toMatchObject({ Meta: { text, team: 'a' }, Datacenters: ['dc1', 'dc2'] })
    const smuggled = { ...vars, tags: '{}\ntext = "other"' }
    expect((await app.fail({ stack: s, resources: detached(file, { hcl2: { vars: smuggled } }) })).message).toContain(
      'hcl2.vars.tags',
    )
  })

  test('a list may also be declared in a variables block', async () => {
    const s = fresh()
    const file = `variables {\n dcs = ["a"]\n}\n${jobFile(s, { count: 0, top: 'datacenters = var.dcs' })}`
    await app.apply(s, detached(file, { hcl2: { vars: { dcs: '["b"]' } } }))
    expect((await live(s)).Datacenters).toEqual(['b'])
  })

  test('may be JSON, with or without its wrapper', async () => {
    const s = fresh()
    const Job = await nomad.put('/v1/jobs/parse', { JobHCL: jobFile(s, { count: 0 }) })
    await app.apply(s, detached(JSON.stringify({ Job }), { json: true, purgeOnDestroy: true }))
    expect((await live(s)).TaskGroups[0].Count).toBe(0)
    expect((await app.plan(s, detached(JSON.stringify(Job, null, 2), { purgeOnDestroy: true }))).changes).toEqual([])
    await app.destroy(s)
    expect(await live(s)).toBeUndefined()
  })

  test('edits and a stop by hand are drift, with the field named, and are repaired', async () => {
    const s = fresh()
    const resources = detached(jobFile(s, { count: 0, task: 'env { MODE = "a" }' }))
    await app.apply(s, resources)
    const edited = await live(s)
    edited.TaskGroups[0].Tasks[0].Env.MODE = 'b'
    edited.TaskGroups[0].Count = 1
    await nomad.put('/v1/jobs', { Job: edited })
    expect((await app.check(s)).changes[0].diff).toEqual([
      { path: 'jobspec.TaskGroups.main.Count', from: '1', to: '0' },
      { path: 'jobspec.TaskGroups.main.Tasks.work.Env.MODE', from: 'b', to: 'a' },
    ])
    await app.apply(s, resources)
    await nomad.delete(`/v1/job/${s}`)
    expect((await app.check(s)).changes[0].diff).toEqual([{ path: 'jobspec.Stop', from: 'true', to: 'false' }])
    await app.apply(s, resources)
    expect(await live(s)).toMatchObject({ Stop: false, TaskGroups: [{ Count: 0, Tasks: [{ Env: { MODE: 'a' } }] }] })
  })

  test('with preserveCounts, scaling is no drift and survives an update', async () => {
    const s = fresh()
    const version = (mode) => ({ j: job(jobFile(s, { top: `meta { mode = "${mode}" }` }), { preserveCounts: true }) })
    await app.apply(s, version('a'))
    await scale(s, 2)
    expect((await app.check(s)).changes).toEqual([])
    await app.apply(s, version('b'))
    expect(await live(s)).toMatchObject({ Meta: { mode: 'b' }, TaskGroups: [{ Count: 2 }] })
    await app.destroy(s)
  })

  test('a scaled group without a `min` keeps its count, and shows no change but the real one', async ({ expect }) => {
    const s = fresh()
    const version = (max, top = '') =>
      detached(jobFile(s, { group: `scaling { max = ${max} }`, top: `datacenters = ["none"]\n${top}` }))
    await app.apply(s, version(5))
    await expect.poll(() => nomad.get(`/v1/job/${s}/deployment`)).toBeTruthy()
    await nomad.put(`/v1/deployment/fail/${(await nomad.get(`/v1/job/${s}/deployment`)).ID}`, {})
    await scale(s, 3)
    expect((await app.check(s)).changes).toEqual([])
    const { changes } = await app.apply(s, version(5, 'spread { attribute = "${node.datacenter}" }'))
    expect(changes[0].diff).toContainEqual({ path: 'jobspec.Spread[0].Attribute', to: '${node.datacenter}' })
    expect((await live(s)).TaskGroups[0]).toMatchObject({ Count: 3, Scaling: { Min: 1 } })
    expect((await app.fail({ stack: s, resources: version('9007199254740993') })).message).toContain('cannot be above')
    await app.destroy(s)
  })

  test('moves between namespaces, and leaves its namesake in default alone', async () => {
    const s = fresh()
    await nomad.put('/v1/jobs', { Job: await nomad.put('/v1/jobs/parse', { JobHCL: jobFile(s, { count: 0 }) }) })
    const inside = (which) => ({
      blue: namespace({ name: `${s}-blue` }),
      green: namespace({ name: `${s}-green` }),
      j: job(jobFile(s, { top: `namespace = "\${${which}.name}"` })),
    })
    await app.apply(s, inside('blue'))
    expect((await app.check(s)).changes).toEqual([])
    expect(ops(await app.apply(s, inside('green')))).toEqual(['replace j'])
    expect([(await live(s, `${s}-blue`)).Stop, (await live(s, `${s}-green`)).Stop]).toEqual([true, false])
    await app.destroy(s)
    expect(await nomad.get(`/v1/namespace/${s}-green`)).toBeUndefined()
    expect(await live(s)).toMatchObject({ Stop: false, Version: 0 })
  })

  test("a failed deployment gives the task's reason, and the same request tries it again", async () => {
    const s = fresh()
    const fixed = join(scratchFolder(), 'fixed')
    const request = {
      stack: s,
      resources: { j: job(jobFile(s, { script: `test -e ${fixed} || exit 7; exec sleep 600`, healthyAfter: '5s' })) },
    }
    const failed = await app.run(request)
    expect(failed.error).toMatchObject({ code: 'deployment_failed', resource: 'j' })
    expect(failed.error.message).toContain('task "work": Terminated: Exit Code: 7')
    expect(ops(failed)).toEqual(['create j'])

    writeFileSync(fixed, '')
    expect((await app.succeed(request)).changes[0].diff).toEqual([
      { path: 'deploymentStatus', from: 'failed', to: 'successful' },
    ])
    expect(await nomad.get(`/v1/job/${s}/deployment`)).toMatchObject({ Status: 'successful', JobVersion: 1 })
    expect((await app.succeed(request)).changes).toEqual([])
    await app.destroy(s)
  })

  test('one that fails never passes for a success, whatever was done in between', async () => {
    const s = fresh()
    const failing = (top) => ({
      stack: s,
      resources: { j: job(jobFile(s, { script: 'exit 1', healthyAfter: '4m', top })) },
    })
    expect((await app.fail(failing(''))).code).toBe('deployment_failed')
    expect((await app.fail(failing('priority = 60'))).code).toBe('deployment_failed')
    await app.destroy(s)
    expect((await app.fail(failing(''))).code).toBe('deployment_failed')
  })

  test('a service that has died without a deployment is drift', async ({ expect }) => {
    const s = fresh()
    const end = join(scratchFolder(), 'end')
    const script = `until test -e ${end}; do sleep 0.1; done; exit 1`
    const { notes } = await app.apply(s, { j: job(jobFile(s, { script, update: 'max_parallel = 0' })) })
    expect(notes).toEqual([])
    writeFileSync(end, '')
    await expect.poll(async () => (await live(s)).Status).toBe('dead')
    expect((await app.check(s)).changes[0].diff).toEqual([{ path: 'status', from: 'dead', to: 'running' }])
  })

  test('going back from a failed update shows none of its secrets, and stops its job if that had a new ID', async () => {
    const [s, secret] = [fresh(), fresh('secret')]
    const good = { j: job(jobFile(s, { count: 0 }), { deregisterOnIdChange: false }) }
    const variables = { password: { 'fn::fromBase64': { 'fn::secret': btoa(secret) } } }
    const bad = (id) => ({
      j: job(jobFile(id).replace('/bin/sh', '/no/${password}'), { deregisterOnIdChange: false }),
    })
    await app.apply(s, good)
    for (const id of [s, `${s}-new`]) {
      const records = [await app.run({ stack: s, variables, resources: bad(id) }), await app.apply(s, good)]
      expect(records[0].error.message).toContain('/no/[secret]')
      expect(JSON.stringify(records)).not.toContain(secret)
    }
    expect([(await live(s)).Stop, (await live(`${s}-new`)).Stop]).toEqual([false, true])
  })

  test('a secret stays hidden when Nomad goes back to a version that had it, or quotes it in another form', async () => {
    const [s, secret] = [fresh(), fresh('secret')]
    const version = (top, p = { 'fn::secret': secret }) =>
      detached(`variable "p" {}\n${jobFile(s, { count: 0, top })}`, { hcl2: { vars: { p } } })
    const { message } = await app.fail({ stack: s, resources: version('update { stagger = upper(var.p) }') })
    expect(message).toContain('[secret]')
    await app.apply(s, version('meta { p = var.p }'))
    await app.apply(s, version('meta { p = var.p }', 'one'))
    expect((await app.apply(s, version('meta { p = var.p }', 'two'))).changes[0].diff).toEqual([
      { path: 'jobspec.Meta.p', from: 'one', to: 'two' },
    ])
    await nomad.put(`/v1/job/${s}/revert`, { JobID: s, JobVersion: 0 })
    expect((await app.check(s)).changes[0].diff).toEqual([{ path: 'jobspec.Meta.p', from: '[secret]', to: 'two' }])
    expect(message.toLowerCase()).not.toContain(secret)
  })

  test('a job that cannot be placed says why, and destroy still finds it', async () => {
    const s = fresh()
    const file = jobFile(s, { top: 'constraint {\n attribute = "${attr.kernel.name}"\n value = "plan9"\n }' })
    const error = await app.fail({ stack: s, resources: { j: job(file, {}, { customTimeouts: { create: '8s' } }) } })
    expect(error).toMatchObject({ code: 'timed_out', message: expect.stringContaining('plan9') })
    await app.destroy(s)
    expect((await live(s)).Stop).toBe(true)
  })

  test('a finished batch job is no drift, unless rerunIfDead', async ({ expect }) => {
    const s = fresh()
    const ran = join(scratchFolder(), 'ran')
    const batch = (rerunIfDead) => ({ j: job(jobFile(s, { type: 'batch', script: `touch ${ran}` }), { rerunIfDead }) })
    await app.apply(s, batch(false))
    await expect.poll(async () => (await live(s)).Status).toBe('dead')
    expect(existsSync(ran)).toBe(true)
    expect((await app.check(s)).changes).toEqual([])
    await app.apply(s, batch(true))
    await expect
      .poll(async () => (await nomad.get(`/v1/job/${s}/allocations`)).map((one) => one.ClientStatus))
      .toEqual(['complete', 'complete'])

    // To a reader, a purge is the same as Nomad's own collection of finished jobs.
    await app.apply(s, batch(false))
    await nomad.delete(`/v1/job/${s}?purge=true`)
    expect((await app.apply(s, batch(false))).changes).toEqual([])
    expect(ops(await app.plan(s, batch(true)))).toEqual(['create j'])
  })

  test('system, periodic and parameterized jobs do not hang the wait', async () => {
    const s = fresh()
    const resources = {
      system: job(jobFile(`${s}-s`, { type: 'system' }).replace(/reschedule \{[^}]*\}/, '')),
      periodic: job(jobFile(`${s}-p`, { type: 'batch', top: 'periodic { crons = ["0 0 1 1 *"] }' })),
      dispatched: job(jobFile(`${s}-d`, { type: 'batch', top: 'parameterized {}' })),
    }
    expect(ops(await app.apply(s, resources))).toHaveLength(3)
    expect((await app.check(s)).changes).toEqual([])
    await app.destroy(s)
  })

  test('a new ID replaces; the old job stays only if asked', async () => {
    const s = fresh()
    const named = (id, properties?) => detached(jobFile(`${s}-${id}`, { count: 0 }), properties)
    await app.apply(s, named('a'))
    expect(ops(await app.apply(s, named('b')))).toEqual(['replace j'])
    await app.apply(s, named('c', { deregisterOnIdChange: false, deregisterOnDestroy: false }))
    await app.destroy(s)
    const stopped = await Promise.all(['a', 'b', 'c'].map(async (id) => (await live(`${s}-${id}`)).Stop))
    expect(stopped).toEqual([true, false, false])
  })

  test('a job file that Nomad cannot parse fails before anything is written', async () => {
    const s = fresh()
    const error = await app.fail({
      stack: s,
      resources: { n: namespace({ name: s }), j: job('job "x" {\n  grup "a" {}\n}') },
    })
    expect(error).toMatchObject({ code: 'invalid_document', resource: 'j', message: expect.stringContaining('grup') })
    expect(await nomad.get(`/v1/namespace/${s}`)).toBeUndefined()
  })

  test('getJob reads one', async () => {
    const s = fresh()
    const variables = { found: { 'fn::nomad:getJob': { jobId: '${j.name}' } } }
    const outputs = { type: '${found.type}', count: '${found.taskGroups[0].count}', version: '${found.version}' }
    expect((await app.apply(s, detached(jobFile(s, { count: 0 })), { variables, outputs })).outputs).toEqual({
      type: 'service',
      count: 0,
      version: 0,
    })
    const missing = { found: { 'fn::nomad:getJob': { jobId: `${s}-no` } } }
    expect((await app.fail({ stack: s, action: 'plan', resources: {}, variables: missing })).code).toBe('not_found')
  })
})

test('an update that the token may not submit is not recorded as done', async () => {
  const s = fresh()
  const version = (mode) => ({
    stack: s,
    resources: detached(jobFile(s, { count: 0, top: `meta { mode = "${mode}" }` })),
  })
  await app.succeed(version('a'))
  const before = app.state(s)
  const { SecretID } = await nomadToken('namespace "default" { policy = "read" }')
  await app.restartWorker({ targets: { test: target({ nomad: { secretId: SecretID } }) } })
  expect((await app.fail(version('b'))).code).toBe('target_refused')
  expect(app.state(s)).toBe(before)
  await app.restartWorker()
  await app.succeed(version('b'))
  expect((await live(s)).Meta.mode).toBe('b')
})

test("a token for the job's own namespace is enough", async () => {
  const s = fresh()
  await nomad.put(`/v1/namespace/${s}`, { Name: s })
  const { SecretID } = await nomadToken(`namespace "${s}" { policy = "write" }`)
  await app.restartWorker({ targets: { test: target({ nomad: { secretId: SecretID } }) } })
  const file = `variable "space" {}\n${jobFile('web', { top: 'namespace = var.space' })}`
  await app.apply(s, { j: job(file, { hcl2: { vars: { space: s } } }) })
  expect((await app.check(s)).changes).toEqual([])
  await app.destroy(s)
  expect((await live('web', s)).Stop).toBe(true)
})

test('an autoscaler that acts in the middle of a check is no drift', async () => {
  await app.restartWorker({ targets: { test: target({ nomad: { address: proxy.address } }) } })
  const s = fresh()
  await app.apply(s, detached(jobFile(s, { count: 0, group: 'scaling {\n min = 0\n max = 3\n }' })))
  const plan = proxy.hold(/\/plan/, 'before')
  const check = app.check(s)
  await plan.reached
  await scale(s, 1)
  plan.release()
  expect((await check).changes).toEqual([])
  await app.destroy(s)
})
