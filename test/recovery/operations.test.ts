import { expect, test } from 'vitest'
import { job, jobFile, token } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { fresh, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(nomad.address)
const app = await startStackhand({
  targets: { test: target({ nomad: { address: proxy.address } }) },
  limits: { lease: '2s' },
})

const childrenOf = (id) => nomad.get(`/v1/jobs?prefix=${id}/`)
const batch = (id) => ({ job: job(jobFile(id, { type: 'batch', top: 'parameterized {}', script: 'true' })) })

test('a worker that is killed as it sends operations leaves each to be done exactly once', async () => {
  const [unsent, sent, collected, restarted, scaled, rotated] = Array.from({ length: 6 }, () => fresh())
  await Promise.all([
    ...[unsent, sent, collected].map((stack) => app.apply(stack, batch(stack))),
    app.apply(restarted, { job: job(jobFile(restarted)) }),
    app.apply(scaled, { job: job(jobFile(scaled, { count: 0 })) }),
    app.apply(rotated, { token: token({ name: rotated }) }),
  ])
  const tokens = async () => (await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === rotated)
  await app.stopWorker()
  const worker = await app.spawnWorker()
  const cutOff = async (pattern, when, request) => {
    const hold = proxy.hold(pattern, when)
    const { id } = await app.submit(request)
    await hold.reached
    return { id, hold }
  }
  const dispatch = (stack, when) => cutOff(/^PUT \S+\/dispatch/, when, { stack, action: 'dispatch' })
  const requests = [
    await dispatch(unsent, 'before'),
    await dispatch(sent, 'after'),
    await dispatch(collected, 'after'),
    await cutOff(/^PUT \/v1\/jobs\?/, 'after', { stack: restarted, action: 'restart' }),
    await cutOff(/^PUT \/v1\/jobs\?/, 'after', { stack: scaled, action: 'scale', count: 1 }),
    await cutOff(/^DELETE \/v1\/acl\/token/, 'before', { stack: rotated, replace: ['token'] }),
  ]
  const newest = (await tokens()).sort((a, b) => b.CreateIndex - a.CreateIndex)[0]
  await worker.stop('SIGKILL')
  for (const { hold } of requests) hold.drop()
  await nomad.delete(`/v1/job/${encodeURIComponent((await childrenOf(collected))[0].ID)}?purge=true`)

  await app.restartWorker()
  const records = await Promise.all(requests.map(({ id }) => app.settled(id)))
  expect(records.map(({ status, error }) => error?.code ?? status)).toEqual([
    ...['succeeded', 'succeeded', 'verification_failed'],
    ...['succeeded', 'succeeded', 'succeeded'],
  ])
  const children = await Promise.all([unsent, sent, collected].map(childrenOf))
  expect(children.map((all) => all.map(({ ID }) => ID))).toEqual([
    [records[0].outputs.job],
    [records[1].outputs.job],
    [],
  ])
  for (const id of [restarted, scaled])
    expect(await nomad.get(`/v1/job/${id}`)).toMatchObject({ Version: 1, TaskGroups: [{ Count: 1 }] })
  expect((await app.check(scaled)).changes).toEqual([])
  expect(await tokens()).toEqual([newest])
})
