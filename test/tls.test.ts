import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ensureProgram } from '../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../infra/toolchain/offline.js'
import { Target } from '../workers/targets/target.ts'
import { afterFile, scratchFolder } from './support/stackhand.ts'

const folder = scratchFolder()
const nomad = await ensureProgram('nomad')
for (const args of ['ca create', 'cert create -server', 'cert create -cli']) {
  execFileSync(nomad, ['tls', ...args.split(' ')], { cwd: folder, env: OFFLINE_ENV, stdio: 'pipe' })
}
const [ca, cert, key] = ['nomad-agent-ca', 'global-server-nomad', 'global-server-nomad-key'].map((name) =>
  readFileSync(join(folder, `${name}.pem`)),
)
const server = createServer({ ca, cert, key, requestCert: true }, ({ url, headers }, response) =>
  response.end(JSON.stringify({ url, headers })),
)
await once(server.listen(0, '127.0.0.1'), 'listening')
afterFile(() => server.close())

const mutual = { caFile: 'nomad-agent-ca.pem', certFile: 'global-cli-nomad.pem', keyFile: 'global-cli-nomad-key.pem' }

function call(settings) {
  const address = `https://127.0.0.1:${server.address().port}/behind/a/proxy/`
  const target = new Target('t', { nomad: { address, ...settings } }, folder)
  return target
    .connection('nomad')
    .client.get('/v1/jobs')
    .finally(() => target.close())
}

test("a target's TLS, proxy and region settings reach the server", async () => {
  const settings = { secretId: 'id', region: 'eu', httpAuth: 'a:b', headers: [{ name: 'x-team', value: 'c' }] }
  expect(await call({ ...mutual, ...settings, tlsServerName: 'server.global.nomad' })).toMatchObject({
    url: '/behind/a/proxy/v1/jobs?region=eu',
    headers: { 'x-nomad-token': 'id', authorization: `Basic ${btoa('a:b')}`, 'x-team': 'c' },
  })
})

test('a certificate that does not hold is refused, unless skipVerify', async () => {
  const unknownAuthority = { ...mutual, caFile: undefined }
  await expect(call(unknownAuthority)).rejects.toMatchObject({
    code: 'target_unreachable',
    message: expect.stringContaining('certificate'),
  })
  await expect(call({ ...mutual, tlsServerName: 'other.example' })).rejects.toThrow('other.example')
  await expect(call({ caFile: mutual.caFile })).rejects.toMatchObject({ code: 'target_unreachable' })
  expect((await call({ ...unknownAuthority, skipVerify: true })).url).toContain('/v1/jobs')
})
