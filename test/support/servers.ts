import { randomBytes } from 'node:crypto'
import { inject } from 'vitest'

const ownSuffixes = []

export function fresh(word = 't') {
  ownSuffixes.push(randomBytes(4).toString('hex'))
  return `${word}-${ownSuffixes.at(-1)}`
}

/** A server's own API, with its management token. A 404 gives undefined. */
export function direct({ address, token }, header) {
  async function call(method, path, body?) {
    const text = typeof body === 'object' ? JSON.stringify(body) : body
    const response = await fetch(address + path, {
      method,
      body: text,
      headers: { [header]: token, 'content-type': 'application/json', 'accept-encoding': 'identity' },
    })
    const answer = await response.text()
    if (response.status === 404) return undefined
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${answer}`)
    return answer === '' ? null : JSON.parse(answer)
  }
  return {
    address,
    token,
    get: (path) => call('GET', path),
    put: (path, body?) => call('PUT', path, body),
    post: (path, body) => call('POST', path, body),
    patch: (path, body) => call('PATCH', path, body),
    delete: (path) => call('DELETE', path),
  }
}

// Unit tests have no servers, but may load the cases that use them.
export const nomad = direct(inject('nomad') ?? {}, 'x-nomad-token')
export const consul = direct(inject('consul') ?? {}, 'x-consul-token')

/** Stops the jobs that have one of this file's fresh names. Each task takes processor time for as long as it runs. */
export async function stopOwnJobs() {
  const suffixes = ownSuffixes.splice(0)
  if (suffixes.length === 0 || !nomad.address) return
  for (const { ID, Namespace, Status } of await nomad.get('/v1/jobs?namespace=*')) {
    if (Status !== 'dead' && suffixes.some((suffix) => `${Namespace}/${ID}`.includes(suffix)))
      await nomad.delete(`/v1/job/${encodeURIComponent(ID)}?namespace=${Namespace}`)
  }
}

const kvRoute = (path) => `/v1/kv/${path.split('/').map(encodeURIComponent).join('/')}`
const textOf = ({ Value }) => Buffer.from(Value ?? '', 'base64').toString()

export const kv = {
  entry: async (path) => (await consul.get(kvRoute(path)))?.[0],
  get: async (path) => (await consul.get(kvRoute(path)))?.map(textOf)[0],
  set: (path, value) => consul.put(kvRoute(path), value),
  delete: (path) => consul.delete(kvRoute(path)),
  async under(prefix) {
    const entries = (await consul.get(`${kvRoute(prefix)}?recurse`)) ?? []
    return Object.fromEntries(entries.map((entry) => [entry.Key.slice(prefix.length), textOf(entry)]))
  },
}

export async function consulToken(rules) {
  const { ID } = await consul.put('/v1/acl/policy', { Name: fresh(), Rules: rules })
  return consul.put('/v1/acl/token', { Policies: [{ ID }] })
}

export async function nomadToken(rules) {
  const Name = fresh()
  await nomad.put(`/v1/acl/policy/${Name}`, { Name, Rules: rules })
  return nomad.put('/v1/acl/token', { Type: 'client', Policies: [Name] })
}
