import { expect } from 'vitest'
import { stringify } from 'yaml'
import { keys } from './documents.ts'
import { fresh, kv } from './servers.ts'

const WAIT = { prefer: 'wait=100' }

/** A template that writes its parameter `share` to a key under the stack's name. */
export const flagTemplate = (rest = {}) =>
  stringify({
    parameters: { share: { type: 'text', default: '0' } },
    resources: { k: keys({ '${stackhand.stack}/share': '${parameters.share}' }) },
    ...rest,
  })

/** Stacks of the template `flag` that share a pattern. */
export async function fleetOf(api, count, target = undefined) {
  const stem = fresh()
  const names = [...'abcdefgh'].slice(0, count).map((letter) => `${stem}.${letter}`)
  await Promise.all(
    names.map((stack) => api.succeed({ stack, target, template: 'flag', breakGlass: true, reason: 'new' })),
  )
  return { names, stacks: `${stem}.*`, shares: () => Promise.all(names.map((name) => kv.get(`${name}/share`))) }
}

/** Gives the rollout once it is settled. */
export async function rollOut(api, rollout, headers = WAIT) {
  const { status, body } = await api.call('POST', '/v1/rollouts', rollout, headers)
  expect({ status, error: status === 202 ? undefined : body.error }).toEqual({ status: 202 })
  return body
}

export const decide = (api, { id, plan }, verb) =>
  api.call('POST', `/v1/rollouts/${id}/${verb}`, verb === 'approve' ? { plan } : {}, WAIT)

export const settledRollout = async (api, { id }) => (await api.call('GET', `/v1/rollouts/${id}`, undefined, WAIT)).body

export const statuses = ({ status, stacks }) => [status, ...stacks.map((one) => one.status)]
