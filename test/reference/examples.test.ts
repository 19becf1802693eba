import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { controlPlane } from '../doubles/control-plane.ts'
import { CLIENT_SIGNER } from '../providers/conformance/kubernetes-cases.ts'
import { startKubernetes } from '../support/kubernetes.ts'
import { spawnCli, startStackhand, target } from '../support/stackhand.ts'

const [{ kubeconfig }, cpln] = await Promise.all([startKubernetes('1.34'), controlPlane()])
const app = await startStackhand({
  targets: { test: target({ kubernetes: { kubeconfig, approveSigners: [CLIENT_SIGNER] }, cpln: cpln.block }) },
})
const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const documentIn = (name) => parse(readFileSync(`examples/${name}`, 'utf8'))

// The demo's test runs shop.yaml.
test.each([
  ['nomad.yaml', [], { regions: ['global'], sharedNamespace: expect.any(String) }],
  ['consul.yaml', [], { dnsName: 'cache.query.consul', token: '[secret]' }],
  ['database.yaml', [], { url: '[secret]', token: '[secret]' }],
  ['kubernetes.yaml', [], { certificate: expect.stringContaining('-----BEGIN CERTIFICATE-----') }],
  ['cpln.yaml', ['--var', `domain=shop.${cpln.apex}`], { dnsRecords: [{ type: 'CNAME' }] }],
])('examples/%s applies, stays in sync and is destroyed', async (name, args, outputs) => {
  const { stdout, stderr } = await spawnCli(['apply', `examples/${name}`, '--json', ...args], { env }).ended
  expect(JSON.parse(stdout), stderr).toMatchObject({ status: 'succeeded', error: null, outputs })
  const { stack } = documentIn(name)
  expect((await app.check(stack)).changes).toEqual([])
  await app.destroy(stack)
})
