import { CONSUL_CASES } from './conformance/consul-cases.ts'
import { runConformance } from './conformance/suite.ts'
import { consulEnterprise } from './doubles/consul-enterprise.ts'
import { startConsulPair } from './support/consul-pair.ts'

const server = (api) => ({ kind: 'consul', api, block: { address: api.address, token: api.token } })

await runConformance(CONSUL_CASES, {
  consul: server(await startConsulPair()),
  'consul-enterprise': server(await consulEnterprise()),
})
