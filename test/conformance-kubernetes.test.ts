import { CLIENT_SIGNER, KUBERNETES_CASES } from './conformance/kubernetes-cases.ts'
import { runConformance } from './conformance/suite.ts'
import { startKubernetes } from './support/kubernetes.ts'

async function server(version) {
  const api = await startKubernetes(version)
  return { kind: 'kubernetes', api, block: { kubeconfig: api.kubeconfig, approveSigners: [CLIENT_SIGNER] } }
}

await runConformance(KUBERNETES_CASES, {
  'kubernetes-1.34': await server('1.34'),
  'kubernetes-1.21': await server('1.21'),
})
