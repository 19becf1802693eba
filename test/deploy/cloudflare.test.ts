import { execFile } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { freePort } from '../../infra/sandbox/ports.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { destroyInConsole, openStack } from '../console/stack-life.ts'
import { makeCertificates } from '../support/certificates.ts'
import { startCollector } from '../support/collector.ts'
import { asEnvFile } from '../support/deployment.ts'
import { keys } from '../support/documents.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, apiClient, scratchFolder, startStackhand, target } from '../support/stackhand.ts'
import { providersNamed } from '../support/terraform.ts'
import { projectIn, startWorkerd, WRANGLER } from '../support/workerd.ts'

/** The strictest limit that Cloudflare has had lately, that of its free plan. */
const MOST_GZIPPED = 3_000_000

const [{ ca, server }, port] = [await makeCertificates(scratchFolder()), await freePort()]
const more = [`tls-port ${port}`, 'tls-auth-clients no', `tls-cert-file ${server.cert}`, `tls-key-file ${server.key}`]
const redis = await startRedis(scratchFolder(), { more })
afterFile(redis.stop)
const targets = { test: target({ providers: { consul: { address: consul.address, token: consul.token } } }) }
const app = await startStackhand({ providers: await providersNamed('consul'), targets }, { redis })
const folder = scratchFolder()
const bundle = join(folder, 'out/cloudflare.js')

test("a dry run of the deployment is within the size limit, and holds no target's settings", async ({ annotate }) => {
  const secrets = join(folder, 'stackhand.env')
  writeFileSync(secrets, asEnvFile({ STACKHAND_KEY: app.env.STACKHAND_KEY }))
  const args = ['deploy', '--dry-run', '--secrets-file', secrets, '--outdir', dirname(bundle)]
  const env = { PATH: process.env.PATH, HOME: folder, STACKHAND_CONFIG: app.env.STACKHAND_CONFIG, ...OFFLINE_ENV }
  const options = { cwd: projectIn(folder), env }
  const { stdout } = await promisify(execFile)(process.execPath, [WRANGLER, ...args], options)
  await annotate(/Total Upload.*/.exec(stdout)[0])
  const code = readFileSync(bundle, 'utf8')
  expect(gzipSync(code).length).toBeLessThan(MOST_GZIPPED)
  const hidden = [nomad.token, consul.token, consul.address, app.env.STACKHAND_KEY]
  expect(hidden.filter((text) => (code + stdout).includes(text))).toEqual([])
})

test('a deployment is refused while a secret would be written into its code', async () => {
  const [cwd, secret] = [scratchFolder(), 'a-secret-of-some-length']
  const bundleWith = (value) => {
    const config = {
      targets: { test: { consul: { address: consul.address } } },
      hooks: { builds: { scheme: 'bearer', secret: value, role: 'viewer', request: '{}' } },
      console: { oidc: { issuer: app.url, clientId: 'stackhand', clientSecret: value } },
      wake: [{ url: app.url, headers: { 'X-Nomad-Token': value, Accept: 'application/json' } }],
      callbacks: { allow: [app.url] },
      notify: [{ events: ['*'], url: app.url, headers: { A: secret }, body: '{}', secrets: { b: { file: 'secret' } } }],
    }
    writeFileSync(join(cwd, 'stackhand.yaml'), JSON.stringify(config))
    const script = join(import.meta.dirname, '../../infra/cloudflare/bundle-config.ts')
    return promisify(execFile)(process.execPath, [script], { cwd, env: { WRANGLER_COMMAND: 'deploy' } })
  }
  writeFileSync(join(cwd, 'secret'), secret)
  for (const value of [secret, { file: 'secret' }]) {
    const { stderr } = await bundleWith(value).catch((error) => error)
    expect(stderr).toMatch(/hooks.builds.secret, console.oidc.clientSecret, wake\[0\].headers\S*X-Nomad-Token\S* would/)
    expect(stderr).not.toContain(secret)
  }
  await bundleWith({ env: 'SECRET' })
  const bundled = readFileSync(join(cwd, '.stackhand/cloudflare/config.json'), 'utf8')
  expect(bundled).toContain('{"env":"SECRET"}')
  expect(bundled).not.toContain(secret)
})

test('on workerd, that bundle reaches Redis over TLS, serves the console, and gives traces and metrics', async (context) => {
  const collector = await startCollector()
  const env = { ...app.env, STACKHAND_REDIS_URL: `rediss://:${redis.password}@localhost:${port}` }
  // Not among the secrets, which Wrangler takes for itself too: workerd would send traces of its own.
  const args = [bundle, '--no-bundle', '--var', `OTEL_EXPORTER_OTLP_ENDPOINT:${collector.url}`]
  const url = await startWorkerd({ ...app, env }, args, { NODE_EXTRA_CA_CERTS: ca.cert })
  const api = apiClient(url, app.adminToken)
  expect((await api.call('GET', '/readyz')).status).toBe(200)
  expect((await api.call('GET', '/assets/console.js')).text).toContain('Sign in to stackhand')
  for (const stack of [fresh(), fresh()]) {
    const { id } = await api.plan(stack, { k: keys({ [stack]: '1' }) })
    await expect
      .poll(() => collector.spans.find((span) => span['stackhand.request'] === id)?.name)
      .toBe('POST /v1/requests')
  }
  const misspelt = { type: 'consul_config_entry', properties: { kind: 'a', name: 'a', config_jsn: '{}' } }
  expect((await api.refused({ stack: 'a', resources: { misspelt } })).message).toContain('did you mean "config_json"')
  expect((await api.call('GET', '/metrics')).text).toContain(
    'requests_total{target="test",action="plan",status="succeeded"} 2',
  )

  const s = fresh()
  await api.apply(s, { k: keys({ [s]: '1' }) })
  await destroyInConsole(await openStack(context, url, app.adminToken, s), s)
  expect(await kv.get(s)).toBeUndefined()
})
