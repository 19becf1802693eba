import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readEnvFile } from '../../cli/env-file.ts'
import { generateKey } from '../../core/crypto/keyring.ts'
import { keys, ops } from '../support/documents.ts'
import { startInbox, startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { apiClient, scratchFolder, spawnCli, startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'
import { providersNamed } from '../support/terraform.ts'

const HOOK_SECRET = 'a-secret-that-is-long-enough-for-a-hook'
const note = (text) => keysTemplate({ text: { type: 'text', default: text } })

test('SIGHUP reloads the API and a worker, beside a running request, unless the config is bad', async () => {
  const [proxy, inbox] = await Promise.all([startProxy(consul.address), startInbox()])
  const settings = {
    targets: { test: target(), slow: target({ consul: { address: proxy.address } }) },
    templates: { note: note('old') },
    // A request that a reload treated as a shutdown would be handed back at once.
    limits: { shutdown: '1ms' },
  }
  const app = await startStackhand(settings, { worker: false })
  await app.stopServer()
  const server = spawnCli(['serve', '--port', '0'], { env: app.env })
  const [worker] = await Promise.all([app.spawnWorker(), server.says('listening')])
  const url = /"url":"(.*?)"/.exec(server.output.stdout + server.output.stderr)[1]
  const api = apiClient(url, app.adminToken)
  const hangUp = (process, text) => process.child.kill('SIGHUP') && process.says(text)
  const [s, slow] = [fresh(), fresh()]
  await api.succeed({ stack: s, target: 'test', template: 'note' })
  const held = proxy.hold(/^PUT/, 'before')
  const running = await api.submit({ stack: slow, target: 'slow', resources: { k: keys({ [slow]: '1' }) } })
  await held.reached

  app.configure({
    targets: { test: target(), added: target() },
    templates: { note: note('new') },
    providers: await providersNamed('random'),
    roles: {
      reader: { permissions: ['read'], stacks: ['*'] },
      ci: { permissions: ['plan', 'set'], stacks: ['*'], set: ['text'] },
    },
    hooks: {
      builds: { scheme: 'bearer', secret: HOOK_SECRET, role: 'ci', request: `{ "stack": "${s}", "set": payload }` },
    },
    callbacks: { allow: [inbox.url] },
    notify: [{ events: ['stack.drifted'], url: inbox.url }],
  })
  const reader = apiClient(url, (await app.as('reader', 'reader')).token)
  expect((await reader.call('GET', '/v1/stacks')).status).toBe(403)
  const build = () =>
    apiClient(url, HOOK_SECRET).call('POST', '/hooks/builds', { text: 'built' }, { 'content-type': 'application/json' })
  expect((await build()).status).toBe(404)
  await hangUp(worker, 'config reloaded')
  const { stdout } = await app.cli(['doctor'])
  expect(stdout).toMatch(/warn Processes: 1 of 2 disagree.*API \S+ differs in .*roles.*templates\.note/)
  expect(stdout).toMatch(/ok +Storage: "\w+" has the most in Redis, 0% of limits\.storage \(1GiB\)/)
  await hangUp(server, 'config reloaded')
  expect((await reader.call('GET', '/v1/stacks')).status).toBe(200)

  held.release()
  expect(await api.settled(running.id)).toMatchObject({ status: 'succeeded', attempts: [{ number: 1 }] })
  expect(await kv.get(slow)).toBe('1')
  await api.succeed({ stack: s, upgrade: true })
  expect(await kv.get(`${s}/text`)).toBe('new')
  expect((await build()).status).toBe(202)
  await expect.poll(() => kv.get(`${s}/text`)).toBe('built')
  await kv.set(`${s}/text`, 'by hand')
  await expect.poll(() => inbox.types(s)).toContain('drifted')

  writeFileSync(app.env.STACKHAND_CONFIG, 'targets: {}')
  await Promise.all([server, worker].map((process) => hangUp(process, 'targets: needs at least one target')))
  app.configure({ state: { backend: 'file://elsewhere' } })
  await hangUp(worker, 'a change of state.backend needs a restart')
  // Only the worker finds this, while it builds its clients.
  app.configure({ targets: { test: target({ consul: { caFile: 'missing.pem' } }) } })
  await hangUp(worker, 'missing.pem')
  const planned = await api.plan(fresh(), { pet: { type: 'random_pet' } }, { target: 'added' })
  expect(ops(planned)).toEqual(['create pet'])
  expect((await Promise.all([server.stop(), worker.stop()])).map(({ code }) => code)).toEqual([0, 0])
  expect(await app.store.fleet.alive()).toEqual([])
})

test('dev reloads when a template changes, and when a file that was missing appears', async () => {
  const cwd = scratchFolder()
  const write = (name, text) => writeFileSync(join(cwd, name), text)
  const configure = (templates) => write('stackhand.yaml', JSON.stringify({ targets: { test: target() }, templates }))
  write('note.yaml', note('old'))
  configure({ note: { file: 'note.yaml' } })
  const dev = spawnCli(['dev', '--config', 'stackhand.yaml', '--port', '0'], {
    cwd,
    env: { STACKHAND_KEY: generateKey() },
  })
  await dev.says('stackhand is ready')
  const { STACKHAND_URL, STACKHAND_TOKEN } = readEnvFile(join(cwd, '.stackhand/dev.env'))
  const api = apiClient(STACKHAND_URL, STACKHAND_TOKEN)

  configure({ note: { file: 'note.yaml' }, later: { file: 'later.yaml' } })
  await dev.says('cannot read later.yaml')
  write('later.yaml', note('later'))
  await dev.says('changed=["templates.later"]')
  write('note.yaml', note('new'))
  await dev.says('changed=["templates.note"]')
  const { changes } = await api.succeed({ stack: fresh(), template: 'note', action: 'plan' })
  expect(changes[0].diff).toContainEqual({ path: 'subkeys.text', to: 'new' })
  expect((await dev.stop('SIGINT')).code).toBe(0)
})
