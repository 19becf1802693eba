import { expect, test } from 'vitest'
import { direct } from '../support/servers.ts'
import { apiClient, scratchFolder, spawnCli } from '../support/stackhand.ts'

test('the sandbox can bring Vault, where the template makes a service that logs in and reads only its secrets', async () => {
  const dev = spawnCli(['dev', '--port', '0', '--no-examples', '--vault'], { cwd: scratchFolder() })
  await dev.says('export VAULT_TOKEN')
  const env = Object.fromEntries([...dev.output.stdout.matchAll(/export (\w+)=(.*)/g)].map((found) => found.slice(1)))
  const app = apiClient(env.STACKHAND_URL, env.STACKHAND_TOKEN)
  const nomad = direct({ address: env.NOMAD_ADDR, token: env.NOMAD_TOKEN }, 'x-nomad-token')
  const consul = direct({ address: env.CONSUL_HTTP_ADDR, token: env.CONSUL_HTTP_TOKEN }, 'x-consul-token')
  const vault = direct({ address: env.VAULT_ADDR, token: env.VAULT_TOKEN }, 'x-vault-token')

  const parameters = { image: 'shop:1', replicas: 1, callers: ['web'], upstreams: { db: 5432 } }
  const { service, secrets } = (await app.succeed({ stack: 'shop', template: 'mesh-service', parameters })).outputs
  expect(await nomad.get(`/v1/job/${service}/allocations`)).toMatchObject([{ ClientStatus: 'running' }])
  const { keys } = (await vault.get('/v1/auth/token/accessors?list=true')).data
  const tokens = await Promise.all(keys.map((accessor) => vault.post('/v1/auth/token/lookup-accessor', { accessor })))
  const { accessor } = tokens.find(({ data }) => data.meta?.role === service).data
  const own = `${secrets.replace('secret/', 'secret/data/')}/db`
  const paths = [own, 'secret/data/teams/default/other/db']
  const { data } = await vault.post('/v1/sys/capabilities-accessor', { accessor, paths })
  expect(paths.map((path) => data[path])).toEqual([['read'], ['deny']])

  const mayCall = async (source) =>
    (await consul.get(`/v1/connect/intentions/check?source=${source}&destination=${service}`)).Allowed
  expect([await mayCall('web'), await mayCall('admin')]).toEqual([true, false])
  await app.succeed({ stack: 'shop', set: { callers: ['admin'] } })
  expect([await mayCall('web'), await mayCall('admin')]).toEqual([false, true])

  // No Docker runs here, so Nomad only has to take the job that a real cluster would get.
  const { Source } = await nomad.get(`/v1/job/${service}/submission?version=0`)
  const JobHCL = Source.replace('"sandbox" == "docker"', 'true')
  const Job = await nomad.post('/v1/jobs/parse', { JobHCL, Variables: 'image = "shop:1"\nupstreams = { db = 5432 }' })
  expect(Job.TaskGroups[0]).toMatchObject({
    Tasks: [{ Driver: 'docker', Vault: { Role: service } }],
    Services: [
      { Connect: { SidecarService: { Proxy: { Upstreams: [{ DestinationName: 'db', LocalBindPort: 5432 }] } } } },
    ],
  })
  expect(await nomad.post('/v1/validate/job', { Job })).toMatchObject({ Error: '' })

  await app.destroy('shop')
  expect(await consul.get('/v1/connect/intentions')).toEqual([])
  expect(await vault.get(`/v1/sys/policies/acl/${service}`)).toBeUndefined()
  expect(await vault.get(`/v1/auth/jwt-nomad/role/${service}`)).toBeUndefined()
  expect((await dev.stop('SIGINT')).code).toBe(0)
})
