import { job, jobFile, token } from '../support/documents.ts'

/** One stack whose jobs are operated on. The first request makes it, and is sent until it has succeeded. */
export function operationsOf(stack, count) {
  const resources = {
    web: job(jobFile(`${stack}-web`)),
    batch: job(
      jobFile(`${stack}-batch`, { type: 'batch', top: 'parameterized { meta_required = ["number"] }', script: 'true' }),
    ),
    token: token({ name: `${stack}-token` }),
  }
  const kinds = [
    (number) => ({ action: 'dispatch', resource: 'batch', meta: { number: String(number) } }),
    (number) => ({ action: 'scale', resource: 'web', count: 2 - (Math.floor(number / 4) % 2) }),
    () => ({ action: 'restart', resource: 'web' }),
    () => ({ replace: ['token'] }),
  ]
  const operations = Array.from({ length: count }, (_, number) => {
    return { number, body: { stack, ...kinds[number % kinds.length](number) } }
  })
  return { setUp: { body: { stack, resources } }, operations }
}

/** What Nomad shows against the results of `sent`, whose last request is another apply of the document. */
export async function operationViolationsOf(stack, sent, nomad) {
  const get = async (path) => (await fetch(nomad.address + path, { headers: { 'x-nomad-token': nomad.token } })).json()
  const children = await Promise.all(
    (await get(`/v1/jobs?prefix=${stack}-batch/`)).map(({ ID }) => get(`/v1/job/${encodeURIComponent(ID)}`)),
  )
  const found = []
  const broken = (rule, details) => found.push(`${rule}: ${stack}: ${details}`)
  for (const { number, body, record } of sent) {
    const hasSucceeded = record?.status === 'succeeded'
    if (!hasSucceeded && !/refused by chaos|its runner failed 3 times/.test(record?.error?.message))
      broken('failed', `${body.action ?? 'apply'} ${number}: ${JSON.stringify(record?.error ?? record?.status)}`)
    const runs = children.filter(({ Meta }) => Meta.number === String(number)).length
    if (body.action === 'dispatch' && (runs > 1 || (hasSucceeded && runs === 0)))
      broken('not dispatched once', `request ${number} ran ${runs} times`)
  }
  const scaled = sent.findLast(({ body }) => body.action === 'scale')
  const [{ Count }] = (await get(`/v1/job/${stack}-web`)).TaskGroups
  if (scaled?.record?.status === 'succeeded' && Count !== scaled.body.count)
    broken('override lost', `the count is ${Count}, not ${scaled.body.count}`)
  const tokens = (await get('/v1/acl/tokens')).filter(({ Name }) => Name === `${stack}-token`)
  if (tokens.length !== 1) broken('not rotated', `it has ${tokens.length} tokens`)
  return found
}
