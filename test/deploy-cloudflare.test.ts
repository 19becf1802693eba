import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { freePort } from '../infra/sandbox/ports.ts'
import { startRedis } from '../infra/sandbox/redis.ts'
import { OFFLINE_ENV } from '../infra/toolchain/offline.js'
import { makeCertificates } from './support/certificates.ts'
import { startCollector } from './support/collector.ts'
import { keys } from './support/documents.ts'
import { consul, fresh, nomad } from './support/servers.ts'
import { afterFile, apiClient, scratchFolder, startStackhand } from './support/stackhand.ts'
import { projectIn, startWorkerd } from './support/workerd.ts'

/** The strictest limit that Cloudflare has had lately, that of its free plan. */
const MOST_GZIPPED = 3_000_000

const [{ ca, server }, port] = [await makeCertificates(scratchFolder()), await freePort()]
const more = [`tls-port ${port}`, 'tls-auth-clients no', `tls-cert-file ${server.cert}`, `tls-key-file ${server.key}`]
const redis = await startRedis(scratchFolder(), { more })
afterFile(redis.stop)
const app = await startStackhand({}, { redis })

test("a dry run of the deployment is within the size limit, and holds no target's settings", async ({ annotate }) => {
  const folder = scratchFolder()
  const args = ['node_modules/wrangler/bin/wrangler.js', 'deploy', '--dry-run', '--outdir', join(folder, 'out')]
  const env = { PATH: process.env.PATH, HOME: folder, STACKHAND_CONFIG: app.env.STACKHAND_CONFIG, ...OFFLINE_ENV }
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: projectIn(folder), env })
  await annotate(/Total Upload.*/.exec(stdout)[0])
  const code = readFileSync(join(folder, 'out/cloudflare.js'), 'utf8')
  expect(gzipSync(code).length).toBeLessThan(MOST_GZIPPED)
  expect([nomad.token, consul.token, consul.address].filter((text) => code.includes(text))).toEqual([])
})

test('on workerd, the API reaches Redis over TLS, and gives traces and metrics', async () => {
  const collector = await startCollector()
  const variables = {
    STACKHAND_REDIS_URL: `rediss://:${redis.password}@localhost:${port}`,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  }
  const api = apiClient(await startWorkerd(app, variables, { NODE_EXTRA_CA_CERTS: ca.cert }), app.adminToken)
  expect((await api.call('GET', '/readyz')).status).toBe(200)
  for (const stack of [fresh(), fresh()]) {
    const { id } = await api.plan(stack, { k: keys({ [stack]: '1' }) })
    await expect
      .poll(() => collector.spans.find((span) => span['stackhand.request'] === id)?.name)
      .toBe('POST /v1/requests')
  }
  expect((await api.call('GET', '/metrics')).text).toContain(
    'requests_total{target="test",action="plan",status="succeeded"} 2',
  )
})
