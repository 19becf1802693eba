import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { job, jobFile, ops } from '../support/documents.ts'
import { fresh, nomad, nomadToken } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const app = await startStackhand({}, { worker: false })
const space = fresh('apps')
await nomad.put(`/v1/namespace/${space}`, { Name: space })
const shipped = readFileSync(new URL('../../infra/policies/nomad.hcl', import.meta.url), 'utf8')

const workWith = async (policy) =>
  app.restartWorker({ targets: { test: target({ nomad: { secretId: (await nomadToken(policy)).SecretID } }) } })
const file = (id, type, top = '') =>
  jobFile(id, { type, top: `namespace = "${space}"\n${top}` }).replace(/reschedule \{[^}]*\}/, '')
const dispatch = async (id) => (await nomad.put(`/v1/job/${id}/dispatch?namespace=${space}`, {})).DispatchedJobID
const live = (id) => nomad.get(`/v1/job/${encodeURIComponent(id)}?namespace=${space}`)

test('the shipped policy is enough to evaluate a job again, to replace it and to stop its children', async () => {
  await workWith(shipped)
  const s = fresh()
  const huge = { stack: s, resources: { j: job(file(s, 'system').replace('memory = 32', 'memory = 9000000')) } }
  for (const _ of [1, 2]) expect((await app.fail(huge)).code).toBe('deployment_failed')
  expect(ops(await app.apply(s, { j: job(file(s, 'batch', 'parameterized {}')) }))).toEqual(['replace j'])
  const child = await dispatch(s)
  await app.destroy(s)
  expect((await live(child)).Stop).toBe(true)
})

test('without list-jobs, a parent is destroyed only if it has no children that run', async () => {
  await workWith(shipped.replace(', "list-jobs"', ''))
  const [idle, busy] = [fresh(), fresh()]
  for (const s of [idle, busy]) await app.apply(s, { j: job(file(s, 'batch', 'parameterized {}')) })
  const child = await dispatch(busy)
  await app.destroy(idle)
  expect((await app.fail({ stack: busy, action: 'destroy' })).message).toContain('takes the capability list-jobs')
  await workWith(shipped)
  await app.destroy(busy)
  expect([(await live(idle)).Stop, (await live(child)).Stop]).toEqual([true, true])
})
