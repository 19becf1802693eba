import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { freePort } from '../../infra/sandbox/ports.ts'
import { startServer } from '../../infra/sandbox/server-process.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { job, jobFile } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { startOwnNomad } from '../support/own-nomad.ts'
import { fresh } from '../support/servers.ts'
import { afterFile, scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const nomad = await startOwnNomad()
const second = await joinNode('second')
const app = await startStackhand({
  targets: { test: target({ nomad: { address: nomad.address, secretId: nomad.token } }) },
})

async function joinNode(name) {
  const folder = scratchFolder()
  const noConsul = await listen((_request, _body, response) => response.writeHead(404).end())
  const config = `
name                 = "${name}"
bind_addr            = "127.0.0.1"
data_dir             = "${folder}/data"
log_level            = "WARN"
disable_update_check = true
ports { http = ${await freePort()} }
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
acl { enabled = true }
consul {
  address          = "${new URL(noConsul).host}"
  auto_advertise   = false
  client_auto_join = false
}
plugin "raw_exec" {
  config { enabled = true }
}
client {
  enabled           = true
  servers           = ["${await nomad.get('/v1/status/leader')}"]
  cpu_total_compute = 16000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}`
  writeFileSync(join(folder, 'client.hcl'), config)
  const command = [await ensureProgram('nomad'), 'agent', '-config', join(folder, 'client.hcl')]
  const ready = async () => (await nomad.get('/v1/nodes')).find((node) => node.Name === name && node.Status === 'ready')
  const node = await startServer('Nomad client', folder, async () => ({ command, ready }))
  afterFile(node.stop)
  // A client leaves its tasks and their mounts behind, and so does a development agent that stops while it collects them.
  afterFile(async () => {
    const isCleared = async () => {
      await nomad.put('/v1/system/gc')
      for (const { ID } of await nomad.get('/v1/nodes')) await nomad.put(`/v1/client/gc?node_id=${ID}`)
      return [folder, nomad.folder].every((root) => readdirSync(join(root, 'data/alloc')).length === 0)
    }
    for (const { ID } of await nomad.get('/v1/jobs')) await nomad.delete(`/v1/job/${ID}?purge=true`)
    await vi.waitUntil(isCleared, { timeout: 90_000, interval: 300 })
  })
  return node
}

const perNode = (id, parts) => ({
  j: job(jobFile(id, { type: 'system', ...parts }).replace(/reschedule \{[^}]*\}/, '')),
})
const group = 'update { min_healthy_time = "500ms" }'
const onlyOn = (node) => `constraint {\n attribute = "$\${node.unique.name}"\n value = "${node}"\n}`
const placesOf = async (id) =>
  (await nomad.get(`/v1/job/${id}/allocations`))
    .filter(({ DesiredStatus, ClientStatus }) => DesiredStatus === 'run' && ClientStatus === 'running')
    .map(({ NodeName, JobVersion }) => `${NodeName} ${JobVersion}`)

test.concurrent.for(['sandbox', 'second'])('a system job that is narrowed to %s is rolled out there', async (node) => {
  const s = fresh()
  await app.apply(s, perNode(s, { group, task: 'env { OLD = "yes" }' }))
  await app.apply(s, perNode(s, { group, top: onlyOn(node) }))
  expect([await placesOf(s), (await app.check(s)).changes]).toEqual([[`${node} 1`], []])
})

test.concurrent('a system job that is narrowed to no node fails, each time, and says why', async () => {
  const s = fresh()
  await app.apply(s, perNode(s, { group, task: 'env { OLD = "yes" }' }))
  for (const _ of [1, 2]) {
    expect(await app.fail({ stack: s, resources: perNode(s, { group, top: onlyOn('third') }) })).toMatchObject({
      code: 'deployment_failed',
      message: expect.stringContaining('nodes are ruled out by'),
    })
  }
})

test('a sysbatch job that a drain cuts short on one node has a note, and no drift', async () => {
  const s = fresh()
  const parts = { type: 'sysbatch', task: 'env { NODE = "$${node.unique.name}" }' }
  const applied = app.apply(s, perNode(s, { ...parts, script: 'test $NODE = sandbox || exec sleep 600' }))
  await expect.poll(() => placesOf(s)).toContain('second 0')
  await nomad.put(`/v1/node/${second.ID}/drain`, { NodeID: second.ID, DrainSpec: { Deadline: -1 } })
  expect((await applied).notes).toEqual([expect.stringContaining('stopped on a node before it had finished')])
  expect((await app.check(s)).changes).toEqual([])
})
