import { isDeepStrictEqual } from 'node:util'
import { isFinal } from '../../core/model/record.ts'

/** All of a stack's objects, from the targets' own APIs. */
export async function objectsOf(stack, { nomad, consul }) {
  const get = async ({ address, token }, header, path) => {
    const response = await fetch(address + path, { headers: { [header]: token } })
    return response.status === 404 ? [] : response.json()
  }
  const named = async (path) =>
    (await get(nomad, 'x-nomad-token', path)).filter(({ Name }) => Name.startsWith(`${stack}-`))
  const described = async (path) => Object.fromEntries((await named(path)).map((one) => [one.Name, one.Description]))
  const stored = await get(consul, 'x-consul-token', `/v1/kv/${stack}/?recurse`)
  const tokens = (await named('/v1/acl/tokens')).map(({ AccessorID }) =>
    get(nomad, 'x-nomad-token', `/v1/acl/token/${AccessorID}`),
  )
  const jobs = (await named('/v1/jobs')).filter(({ Stop }) => !Stop)
  const marksRunning = async ({ ID }) => {
    const meant = (await get(nomad, 'x-nomad-token', `/v1/job/${ID}/allocations`)).filter(
      (one) => one.DesiredStatus === 'run',
    )
    const whole = await Promise.all(meant.map((one) => get(nomad, 'x-nomad-token', `/v1/allocation/${one.ID}`)))
    return [ID, whole.map(({ Job }) => Job.TaskGroups[0].Tasks[0].Env.MARK)]
  }
  return {
    ...(jobs.length > 0 && { jobs: Object.fromEntries(await Promise.all(jobs.map(marksRunning))) }),
    keys: Object.fromEntries(stored.map(({ Key, Value }) => [Key, atob(Value ?? '')])),
    namespaces: await described('/v1/namespaces'),
    policies: await described('/v1/acl/policies'),
    tokens: (await Promise.all(tokens)).map(({ Name, ExpirationTTL }) => `${Name} for ${ExpirationTTL}`).sort(),
  }
}

/** What one stack's history breaks. `sent` is its accepted requests in order, each with the callbacks about it. */
export function violationsOf(stack, sent, writes, objects) {
  const found = []
  const broken = (rule, details) => found.push(`${rule}: ${stack}: ${details}`)
  let [before, passableUntil] = [null, '']
  for (const { id, number, cancel, body, callbacks, isReplayed } of sent) {
    const results = callbacks.filter(({ record }) => isFinal(record.status))
    const record = results[0]?.record
    if (!record) {
      broken('not reported', `request ${number}, ${id}`)
      continue
    }
    // A Redis that has gone back does not know that the request has ended, and ends it once more.
    if (new Set(results.map(({ message }) => message)).size > (isReplayed ? 2 : 1))
      broken('two results', `request ${number}`)
    const hadCanaries = callbacks.some(({ record }) => record.status === 'awaiting_promotion')
    if (!isExplained(record, body, cancel) && !(hadCanaries && record.error?.code === 'superseded'))
      broken('failed', `request ${number}: ${JSON.stringify(record.error ?? record.status)}`)
    if (record.attempts.length === 0) continue
    if (record.status === 'succeeded' && record.attempts.at(-1).startedAt < record.notBefore)
      broken('too early', `request ${number} ran before ${record.notBefore}`)
    // While canaries await promotion, later requests get past them to be planned.
    const { startedAt } = record.attempts[0]
    if (before && startedAt < before.finishedAt && startedAt > passableUntil)
      broken('overlap', `request ${number} began before ${before.id} ended`)
    before = record
    if (hadCanaries) passableUntil = record.finishedAt
  }

  const own = writes.filter(({ object }) => object.startsWith(`${stack}/`) || object.startsWith(`${stack}-`))
  const late = own.find(({ number }, at) => number < (own[at - 1]?.number ?? 0))
  if (late) broken('out of order', `request ${late.number} wrote ${late.object} after a later one`)

  const wanted = sent.findLast((request) => request.objects)?.objects
  const [has, wants] = [objects, wanted].map(listed)
  const twice = has.filter((object, at) => has.indexOf(object) !== at)
  const extra = has.filter((object) => !wants.includes(object))
  if (twice.length > 0) broken('duplicate', twice.join(', '))
  if (extra.length > 0) broken('orphan', extra.join(', '))
  if (!isDeepStrictEqual(objects, wanted)) broken('differs from the last document', JSON.stringify({ objects, wanted }))
  return found
}

/** A fault may fail a request only in these ways. Whatever else fails has not been recovered from. */
function isExplained({ status, error }, { action }, cancel) {
  // A check does not wait for its target; it gives `unknown`.
  if (action === 'check' && error?.code === 'target_unreachable') return true
  if (status === 'succeeded' || (status === 'cancelled' && cancel)) return true
  const checksNothing = action === 'check' && error?.code === 'not_found'
  return checksNothing || /refused by chaos|its runner failed 3 times/.test(error?.message)
}

function listed({ tokens, ...named }) {
  return [
    ...tokens,
    ...Object.entries(named).flatMap(([kind, all]) => Object.keys(all).map((name) => `${kind} ${name}`)),
  ]
}
