import { direct, nomad } from '../support/servers.ts'
import { forward, serveDouble, takeOut } from './http.ts'

const NAMESPACE_FIELDS = ['Quota', 'NodePoolConfiguration', 'VaultConfiguration', 'ConsulConfiguration']
const NUMBERS = { CPU: 0, Cores: 0, MemoryMB: 0, MemoryMaxMB: 0, DiskMB: 0, SecretsMB: 0, NUMA: null, Devices: null }

/** Nomad Enterprise: a real one if the environment names it, and otherwise a double in front of the community edition. */
export async function nomadEnterprise() {
  const { TEST_NOMAD_ENTERPRISE_ADDR: address, TEST_NOMAD_ENTERPRISE_TOKEN: token } = process.env
  return direct(address ? { address, token } : { address: await startDouble(), token: nomad.token }, 'x-nomad-token')
}

function startDouble() {
  const [quotas, policies, extras] = [new Map(), new Map(), new Map()]
  let index = 1
  const refuse = (body, status = 500) => ({ status, body })

  function own(store, name, { method, headers, body }, what, complete) {
    if (headers['x-nomad-token'] !== nomad.token) return refuse('Permission denied', 403)
    if (method === 'GET') return store.has(name) ? { body: store.get(name) } : refuse(`${what} not found`, 404)
    if (method === 'DELETE') return store.delete(name) ? {} : refuse(`${what} not found`)
    const indexes = {
      CreateIndex: store.get(name)?.CreateIndex ?? ++index,
      ModifyIndex: ++index,
      Hash: btoa(`${index}`),
    }
    store.set(name, { ...complete(body), ...indexes })
    return {}
  }

  function quota(call, name = call.body.Name) {
    const users = [...extras].filter(([, { Quota }]) => Quota === name).map(([path]) => path.split('/').at(-1))
    if (call.method === 'DELETE' && users.length > 0) {
      return refuse(`Quota can't be removed since it is referenced by the following namespaces: [${users.join(' ')}]`)
    }
    const limit = (one) => ({
      ...one,
      RegionLimit: { ...NUMBERS, ...one.RegionLimit },
      VariablesLimit: 0,
      Hash: 'AA==',
    })
    return own(quotas, name, call, 'quota', (body) => ({ ...body, Limits: body.Limits.map(limit).reverse() }))
  }

  /** The community edition keeps the object, and we keep the fields that it would refuse. */
  async function extended(call, fields, defaults) {
    const path = call.url.pathname
    const taken = takeOut(call.body, fields)
    if (taken.Quota && !quotas.has(taken.Quota)) return refuse(`namespace using non-existent quota "${taken.Quota}"`)
    if (call.method === 'DELETE' && extras.get(path)?.Quota) return refuse('namespace has quotas associated with it')
    const answer = await forward(nomad.address, call)
    if (answer.status !== 200) return answer
    if (call.method !== 'GET') extras.set(path, taken)
    else Object.assign(answer.body, defaults, extras.get(path))
    return answer
  }

  return serveDouble((call) => {
    const [, kind, name] =
      /^\/v1\/(quota|sentinel\/policy|namespace|node\/pool)(?:\/([^/]+))?$/.exec(call.url.pathname) ?? []
    const usual = { Default: 'default', Allowed: null, Denied: null }
    if (kind === 'quota') return quota(call, name)
    if (kind === 'sentinel/policy') return own(policies, name, call, 'Sentinel policy', (body) => body)
    if (kind === 'node/pool') return extended(call, ['SchedulerConfiguration'], {})
    if (kind !== 'namespace') return forward(nomad.address, call)
    return extended(
      call,
      NAMESPACE_FIELDS,
      Object.fromEntries(NAMESPACE_FIELDS.slice(1).map((field) => [field, usual])),
    )
  })
}
