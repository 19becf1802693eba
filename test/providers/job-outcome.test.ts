import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { job, jobFile, keys, namespace, ops } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { startOwnNomad } from '../support/own-nomad.ts'
import { fresh, kv } from '../support/servers.ts'
import { scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const nomad = await startOwnNomad()
const app = await startStackhand({
  targets: { test: target({ nomad: { address: nomad.address, secretId: nomad.token }, watch: true }) },
})
const folder = scratchFolder()

const live = (id, space = 'default') => nomad.get(`/v1/job/${encodeURIComponent(id)}?namespace=${space}`)
const allocations = (id) => nomad.get(`/v1/job/${id}/allocations`)
const running = async (id) =>
  (await allocations(id))
    .filter(({ ClientStatus }) => ClientStatus === 'running')
    .map(({ ID }) => ID)
    .sort()
const diffOf = ({ changes }) => changes.flatMap(({ diff }) => diff)
const runsOf = (id) => readFileSync(join(folder, id), 'utf8').length

/** `expect.poll` for tests that run side by side. */
function eventually(read) {
  const until = (check) => vi.waitFor(async () => check(expect(await read())), { timeout: 90_000, interval: 150 })
  return {
    is: (value) => until((it) => it.toEqual(value)),
    isNot: (value) => until((it) => it.not.toEqual(value)),
    hasLength: (length) => until((it) => it.toHaveLength(length)),
  }
}

const perNode = (id, parts = {}) =>
  jobFile(id, { type: 'system', group: parts.type ? '' : 'update { min_healthy_time = "500ms" }', ...parts }).replace(
    /reschedule \{[^}]*\}/,
    '',
  )
const huge = (file) => file.replace('memory = 32', 'memory = 9000000')
/** The first job, with the group of the second beside its own as `other`. */
const twoGroups = (one, other) =>
  one.replace(/\}\n$/, () => other.slice(other.indexOf('group "main"')).replace('"main"', '"other"'))

/** A task whose first allocation fails for as long as it is broken. */
function breakable(id) {
  const flag = join(folder, `${id}-broken`)
  return {
    script: `until test -e ${flag}$NOMAD_ALLOC_INDEX; do sleep 0.2; done; exit 1`,
    break: () => writeFileSync(`${flag}0`, ''),
    mend: () => rmSync(`${flag}0`),
    async breakOnce() {
      this.break()
      await eventually(async () => (await allocations(id)).some(({ ClientStatus }) => ClientStatus === 'failed')).is(
        true,
      )
      this.mend()
    },
  }
}

describe.concurrent('a job is judged by what runs', () => {
  test.for(['system', 'sysbatch'])('a %s job that no node takes fails, each time, and says why', async (type) => {
    const s = fresh()
    const request = { stack: s, resources: { j: job(huge(perNode(s, { type }))) } }
    for (const _ of [1, 2]) {
      expect(await app.fail(request)).toMatchObject({
        code: 'deployment_failed',
        message: expect.stringContaining('memory is exhausted'),
      })
    }
    await app.destroy(s)
  })

  test('a smaller shortfall of a system job is a note, and so is a datacenter without nodes', async () => {
    const s = fresh()
    const { notes } = await app.apply(s, {
      part: job(twoGroups(perNode(s), huge(perNode(s)))),
      none: job(perNode(`${s}-none`, { top: 'datacenters = ["empty"]' })),
    })
    expect(notes.sort()).toEqual([
      expect.stringMatching(/^none: .*no node is eligible/),
      expect.stringMatching(/^part: .*"other".*memory is exhausted/),
    ])
    expect(await running(s)).toHaveLength(1)
    expect((await app.check(s)).changes).toEqual([])
    await app.destroy(s)
  })

  test.for(['batch', 'sysbatch'])(
    'a %s job that fails holds back its dependents, and runs again when asked',
    async (type) => {
      const s = fresh()
      const file = (type === 'batch' ? jobFile : perNode)(s, {
        type,
        script: `printf . >> ${folder}/${s}; test -e ${folder}/${s}-ok || exit 3`,
      })
      const request = {
        stack: s,
        resources: { j: job(file), after: keys({ [`${s}/done`]: 'yes' }, { dependsOn: ['${j}'] }) },
      }
      expect(await app.fail(request)).toMatchObject({
        code: 'deployment_failed',
        resource: 'j',
        message: expect.stringContaining('Exit Code: 3'),
      })
      expect(await kv.get(`${s}/done`)).toBeUndefined()
      writeFileSync(`${folder}/${s}-ok`, '')
      await app.succeed(request)
      expect([runsOf(s), await kv.get(`${s}/done`)]).toEqual([2, 'yes'])
      expect((await app.succeed(request)).changes).toEqual([])
    },
  )

  test('a batch job that outlasts customTimeouts is waited for again, not run again', async () => {
    const s = fresh()
    const file = jobFile(s, {
      type: 'batch',
      script: `printf . >> ${folder}/${s}; until test -e ${folder}/${s}-end; do sleep 0.2; done`,
    })
    const error = await app.fail({ stack: s, resources: { j: job(file, {}, { customTimeouts: { create: '8s' } }) } })
    expect(error).toMatchObject({ code: 'timed_out', message: expect.stringContaining('to finish') })
    const { id } = await app.submit({ stack: s, resources: { j: job(file) } })
    await eventually(() => existsSync(join(folder, s))).is(true)
    writeFileSync(`${folder}/${s}-end`, '')
    expect((await app.settled(id)).status).toBe('succeeded')
    expect([runsOf(s), (await allocations(s)).map(({ ClientStatus }) => ClientStatus)]).toEqual([1, ['complete']])
  })

  test('a service without a deployment that ends at once fails', async () => {
    const s = fresh()
    const file = jobFile(s, { script: 'exit 4', update: 'max_parallel = 0', healthyAfter: '10s' })
    expect((await app.fail({ stack: s, resources: { j: job(file) } })).message).toContain('Exit Code: 4')
  })

  test('healthy canaries do not end the wait for a rolling group', async () => {
    const s = fresh()
    const version = (number, script) => {
      const task = `env { V = "${number}" }`
      const rolling = jobFile(s, { task, script, healthyAfter: number === 1 ? '500ms' : '4m' })
      return { stack: s, resources: { j: job(twoGroups(jobFile(s, { task, update: 'canary = 1' }), rolling)) } }
    }
    await app.succeed(version(1))
    expect(await app.fail(version(2, 'sleep 3; exit 5'))).toMatchObject({
      code: 'deployment_failed',
      message: expect.stringContaining('Exit Code: 5'),
    })
    await app.destroy(s)
  })

  test('one lost allocation of two is noticed, and replaced without a restart of the other', async () => {
    const s = fresh()
    const task = breakable(s)
    const resources = { j: job(jobFile(s, { count: 2, script: task.script })) }
    await app.apply(s, resources)
    await task.breakOnce()
    const [healthy] = await running(s)
    await eventually(async () => (await app.get(`/v1/stacks/${s}`)).drift.status).is('drifted')
    expect(diffOf(await app.check(s))).toEqual([{ path: 'allocations.main', from: 1, to: 2 }])
    await app.apply(s, resources)
    expect(await running(s)).toEqual(expect.arrayContaining([healthy]))
    expect(await running(s)).toHaveLength(2)
    expect((await live(s)).TaskGroups[0].ReschedulePolicy).toMatchObject({ Attempts: 0, Unlimited: false })
    expect((await app.check(s)).changes).toEqual([])
    await app.destroy(s)
  })

  test('the healthy part of a failed deployment stays when it is tried again', async () => {
    const s = fresh()
    const task = breakable(s)
    const file = jobFile(s, { count: 2, script: task.script, healthyAfter: '5s' })
    const request = { stack: s, resources: { j: job(file) } }
    task.break()
    expect((await app.fail(request)).code).toBe('deployment_failed')
    await eventually(() => running(s)).hasLength(1)
    const healthy = await running(s)
    task.mend()
    await app.succeed(request)
    expect([healthy.length, (await running(s)).length]).toEqual([1, 2])
    expect(await running(s)).toEqual(expect.arrayContaining(healthy))
    await app.destroy(s)
  })

  test.for(['service', 'system'])('a dead group of a %s job comes back, and the other is left alone', async (type) => {
    const s = fresh()
    const [task, file] = [breakable(s), type === 'system' ? perNode : jobFile]
    const resources = { j: job(twoGroups(file(s, { script: task.script }), file(s))) }
    await app.apply(s, resources)
    // The evaluation that ends the deployment comes after the apply, and would replace a dead system allocation.
    await eventually(async () => (await nomad.get(`/v1/job/${s}/deployment`)).Status).is('successful')
    task.break()
    await eventually(async () => diffOf(await app.check(s))).is([{ path: 'allocations.main', from: 0, to: 1 }])
    const healthy = await running(s)
    task.mend()
    await app.apply(s, resources)
    expect([healthy.length, (await running(s)).length]).toEqual([1, 2])
    expect(await running(s)).toEqual(expect.arrayContaining(healthy))
    expect((await app.check(s)).changes).toEqual([])
    await app.destroy(s)
  })

  test('a job whose file is ignored is repaired as it was edited', async () => {
    const s = fresh()
    const task = breakable(s)
    const resources = { j: job(jobFile(s, { script: task.script }), {}, { ignoreChanges: ['jobspec'] }) }
    await app.apply(s, resources)
    await nomad.put('/v1/jobs', { Job: { ...(await live(s)), Priority: 70 } })
    await eventually(() => nomad.get(`/v1/job/${s}/deployment`).then((one) => [one.JobVersion, one.Status])).is([
      1,
      'successful',
    ])
    expect((await app.check(s)).changes).toEqual([])
    await task.breakOnce()
    await eventually(async () => ops(await app.check(s))).is(['update j'])
    await app.apply(s, resources)
    expect([(await live(s)).Priority, (await running(s)).length]).toEqual([70, 1])
    await app.destroy(s)
  })

  test('an allocation that is going to be rescheduled is no drift', async () => {
    const s = fresh()
    const task = breakable(s)
    const file = jobFile(s, { script: task.script }).replace(/reschedule \{[^}]*\}/, 'reschedule { delay = "10m" }')
    await app.apply(s, { j: job(file) })
    await task.breakOnce()
    expect((await app.check(s)).changes).toEqual([])
    await eventually(async () => (await allocations(s))[0].FollowupEvalID).isNot('')
    expect((await app.check(s)).changes).toEqual([])
    await app.destroy(s)
  })

  test('launched and dispatched jobs go with their parent', async () => {
    const s = fresh()
    const inside = (id, block) => jobFile(id, { type: 'batch', top: `namespace = "\${space.name}"\n${block}` })
    await app.apply(s, {
      space: namespace({ name: s }),
      nightly: job(inside('nightly', 'periodic { crons = ["0 0 1 1 *"] }')),
      asked: job(inside('asked', 'parameterized {}'), { purgeOnDestroy: true }),
      both: job(inside('both', 'parameterized {}\nperiodic { crons = ["0 0 1 1 *"] }')),
      purged: job(inside('purged', 'periodic { crons = ["0 0 1 1 *"] }'), { purgeOnDestroy: true }),
    })
    const launch = (id) => nomad.put(`/v1/job/${encodeURIComponent(id)}/periodic/force?namespace=${s}`)
    const dispatch = (id) => nomad.put(`/v1/job/${id}/dispatch?namespace=${s}`, {})
    await Promise.all([launch('nightly'), launch('purged'), dispatch('asked')])
    await launch((await dispatch('both')).DispatchedJobID)
    const statuses = async () =>
      (await nomad.get(`/v1/allocations?namespace=${s}`)).map(({ ClientStatus }) => ClientStatus)
    await eventually(statuses).is(Array(4).fill('running'))
    expect((await app.check(s)).changes).toEqual([])
    await nomad.delete(`/v1/job/purged?namespace=${s}&purge=true`)
    await app.destroy(s)
    expect(await nomad.get(`/v1/namespace/${s}`)).toBeUndefined()
  })
})

test('a gateway that scales, and whose listener names no protocol, is written and shows no change', async () => {
  const s = fresh()
  const group = `scaling { max = 2 }
    network { mode = "bridge" }
    service {
      name = "ingress"
      port = "8080"
      connect {
        gateway {
          ingress {
            listener {
              port = 8080
              service { name = "web" }
            }
          }
        }
      }
    }`
  const variable = 'variable "ids" { type = list(number) }\n'
  const file = variable + jobFile(s, { count: 0, group, top: 'meta { ids = jsonencode(var.ids) }' })
  await app.apply(s, { j: job(file, { hcl2: { vars: { ids: '[9007199254740993]' } } }) })
  expect([(await app.check(s)).changes, (await live(s)).Meta.ids]).toEqual([[], '[9007199254740993]'])
})

describe.concurrent('what Nomad cannot change in place', () => {
  const KINDS = {
    batch: (id) => jobFile(id, { type: 'batch', count: 0 }),
    periodic: (id) => jobFile(id, { type: 'batch', count: 0, top: 'periodic { crons = ["0 0 1 1 *"] }' }),
    parameterized: (id) => jobFile(id, { type: 'batch', count: 0, top: 'parameterized {}' }),
  }

  test('periodic and parameterized come and go by a replacement', async () => {
    const s = fresh()
    await app.apply(s, { j: job(KINDS.batch(s)) })
    for (const kind of ['periodic', 'parameterized', 'batch']) {
      const resources = { j: job(KINDS[kind](s)) }
      expect([ops(await app.plan(s, resources)), ops(await app.apply(s, resources))]).toEqual([
        ['replace j'],
        ['replace j'],
      ])
      const { Periodic, ParameterizedJob, Stop } = await live(s)
      expect([Periodic !== null, ParameterizedJob !== null, Stop]).toEqual([
        kind === 'periodic',
        kind === 'parameterized',
        false,
      ])
    }
    await app.destroy(s)
    await app.apply(s, { j: job(KINDS.periodic(s)) })
    expect((await live(s)).Periodic).not.toBeNull()
  })

  test.for([{}, { replaceOnChanges: ['jobspec'], deleteBeforeReplace: true }])(
    'a new type replaces, and the old job is back if it fails: %o',
    async (options) => {
      const s = fresh()
      const of = (file) => ({ j: job(file, {}, options) })
      await app.apply(s, of(perNode(s)))
      const error = await app.fail({
        stack: s,
        resources: of(jobFile(s, { script: 'exit 6', update: 'max_parallel = 0', healthyAfter: '10s' })),
      })
      expect(error.message).toMatch(/Exit Code: 6.*registered again/)
      expect(await live(s)).toMatchObject({ Type: 'system', Stop: false })
      await eventually(() => running(s)).hasLength(1)

      expect(ops(await app.apply(s, of(jobFile(s))))).toContain('replace j')
      expect([(await live(s)).Type, (await running(s)).length]).toEqual(['service', 1])
      expect((await app.check(s)).changes).toEqual([])
      await app.destroy(s)
      expect((await live(s)).Stop).toBe(true)
    },
  )

  test('the old job is back after a cancel', async () => {
    const s = fresh()
    await app.apply(s, { j: job(perNode(s)) })
    const { id } = await app.submit({ stack: s, resources: { j: job(huge(jobFile(s))) } })
    await eventually(async () => (await live(s))?.Type).is('service')
    await app.call('POST', `/v1/requests/${id}/cancel`)
    expect((await app.settled(id)).status).toBe('cancelled')
    expect(await live(s)).toMatchObject({ Type: 'system', Stop: false })
    await eventually(() => running(s)).hasLength(1)
    await app.destroy(s)
  })

  test('the old job is back after an outage between the purge and the registration', async () => {
    const s = fresh()
    const proxy = await startProxy(nomad.address)
    const behind = await startStackhand({
      targets: { test: target({ nomad: { address: proxy.address, secretId: nomad.token } }) },
    })
    await behind.apply(s, { j: job(KINDS.periodic(s)) })
    const registration = proxy.hold(/^PUT \/v1\/jobs(\?|$)/, 'before')
    const failure = behind.fail({ stack: s, resources: { j: job(KINDS.batch(s)) } })
    await registration.reached
    expect(await live(s)).toBeUndefined()
    const callsBefore = proxy.calls.length
    proxy.fault = (response) => response.writeHead(502).end()
    registration.drop()
    await eventually(() => proxy.calls.length > callsBefore + 5).is(true)
    proxy.fault = undefined
    expect((await failure).message).toContain('is registered again')
    expect(await live(s)).toMatchObject({ Stop: false, Periodic: { Enabled: true } })
  })

  test('an import never does that', async () => {
    const s = fresh()
    await nomad.put('/v1/jobs', { Job: await nomad.put('/v1/jobs/parse', { JobHCL: KINDS.periodic(s) }) })
    const error = await app.fail({ stack: s, resources: { j: job(KINDS.batch(s), {}, { import: s }) } })
    expect(error.message).toContain('differs in jobspec.Periodic, which cannot be changed')
    expect((await live(s)).Periodic).not.toBeNull()
  })
})

test('a batch job that Nomad has forgotten runs again only for a change to the parsed job', async () => {
  const s = fresh()
  const file = (top = '') =>
    `variable "team" {}\n${jobFile(s, { type: 'batch', top, script: `printf . >> ${folder}/${s}` })}`
  const of = (jobspec, description, properties = {}) => ({
    space: namespace({ name: s, description }),
    j: job(jobspec, { hcl2: { vars: { team: '${space.description}' } }, ...properties }),
    // Until it is written, this one's index is unknown, and so is a job file that names it.
    other: job(jobFile(`${s}-other`, { count: 0, top: `meta { v = "${description}" }` })),
  })
  await app.apply(s, of(file(), 'a'))
  await eventually(() => nomad.put('/v1/system/gc').then(() => live(s))).is(undefined)
  await app.apply(s, of(`${file()}# a comment\n`, 'a', { purgeOnDestroy: true }))
  await app.apply(s, of(`${file()}# after \${other.modifyIndex}\n`, 'b'))
  expect([runsOf(s), await live(s)]).toEqual([1, undefined])
  expect((await app.check(s)).changes).toEqual([])
  await app.apply(s, of(file('meta { team = var.team }'), 'b'))
  expect(runsOf(s)).toBe(2)
})

test('a batch job that a drain cuts short fails, and runs again when asked', async () => {
  const requests = ['batch', 'sysbatch'].map((type) => {
    const s = fresh()
    const script = `printf . >> ${folder}/${s}; test -e ${folder}/${s}-ok || exec sleep 600`
    return { stack: s, resources: { j: job((type === 'batch' ? jobFile : perNode)(s, { type, script })) } }
  })
  const failures = Promise.all(requests.map((request) => app.fail(request)))
  for (const { stack } of requests) await eventually(() => existsSync(join(folder, stack))).is(true)
  const [{ ID: NodeID }] = await nomad.get('/v1/nodes')
  await nomad.put(`/v1/node/${NodeID}/drain`, { NodeID, DrainSpec: { Deadline: -1 } })
  for (const { message } of await failures) expect(message).toContain('before it had finished')
  for (const { stack } of requests) writeFileSync(`${folder}/${stack}-ok`, '')
  await nomad.put(`/v1/node/${NodeID}/drain`, { NodeID, DrainSpec: null, MarkEligible: true })
  await Promise.all(requests.map((request) => app.succeed(request)))
  expect(requests.map(({ stack }) => runsOf(stack))).toEqual([2, 2])
})

test('a drain is no drift, and a loss still is once Nomad has forgotten the allocation', async () => {
  const s = fresh()
  const task = breakable(`${s}-system`)
  const resources = { service: job(jobFile(s)), system: job(perNode(`${s}-system`, { script: task.script })) }
  await app.apply(s, resources)
  const [{ ID: NodeID }] = await nomad.get('/v1/nodes')
  await nomad.put(`/v1/node/${NodeID}/drain`, { NodeID, DrainSpec: { Deadline: -1 } })
  await eventually(async () => [
    ...diffOf(await app.check(s)),
    ...(await running(s)),
    ...(await running(`${s}-system`)),
  ]).is([])
  await nomad.put(`/v1/node/${NodeID}/drain`, { NodeID, DrainSpec: null, MarkEligible: true })
  await eventually(() => running(`${s}-system`)).hasLength(1)
  await eventually(async () => (await nomad.get(`/v1/job/${s}-system/deployment`))?.Status).isNot('running')

  await task.breakOnce()
  await eventually(() => nomad.put('/v1/system/gc').then(() => allocations(`${s}-system`))).is([])
  expect(ops(await app.check(s))).toEqual(['update system'])
  await app.apply(s, resources)
  expect(await running(`${s}-system`)).toHaveLength(1)
  await app.destroy(s)
})
