import { copyFileSync, globSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseEnv } from 'node:util'
import { expect, test } from 'vitest'
import { freePort } from '../../infra/sandbox/ports.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import manifest from '../../package.json' with { type: 'json' }
import { keys } from '../support/documents.ts'
import { gitUrl, install, runAsUser as run, tarball, USER_ENV } from '../support/install.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { afterFile, scratchFolder, spawnCli } from '../support/stackhand.ts'

const PATIENT = { timeout: 600_000 }
const TYPE_CHECK = '--noEmit --strict --skipLibCheck --module nodenext --target es2024 --types node'.split(' ')

// npm builds a git dependency from nothing, which is slow, so that goes on while the tarball is tried.
const installs = { 'a tarball': tarball().then(install), 'a git URL': gitUrl().then(install) }
// A failure belongs to the test that awaits it.
void Promise.allSettled(Object.values(installs))

const programIn = (cwd) => join(cwd, 'node_modules/.bin/stackhand')

/** What an operator does after the install: `init`, `serve`, `worker` and a token. */
async function setUp(cwd, callbackUrl) {
  const redis = await startRedis(scratchFolder())
  afterFile(redis.stop)
  const env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: consul.token, STACKHAND_REDIS_URL: redis.url }
  const program = programIn(cwd)
  await run(cwd, [program, 'init'], env)
  const config = join(cwd, 'stackhand.yaml')
  writeFileSync(config, readFileSync(config, 'utf8').replace('allow: []', `allow: ["${callbackUrl}"]`))
  const start = (...args) => spawnCli(args, { cwd, program, env: { ...USER_ENV, ...env } })
  const [server, worker] = [start('serve', '--port', '0'), start('worker')]
  const stop = async () => (await Promise.all([server.stop(), worker.stop()])).map(({ code }) => code)
  afterFile(stop)
  const STACKHAND_TOKEN = await run(cwd, [program, 'token', 'create', 'ci', '--role', 'operator'], env)
  await server.says('listening')
  return { stop, env: { ...env, STACKHAND_TOKEN, STACKHAND_URL: /"url":"([^"]+)"/.exec(server.output.stderr)[1] } }
}

function shippedIn(folder) {
  const cwd = join(folder, 'node_modules/stackhand')
  const paths = globSync('**/*.*', { cwd, exclude: ['node_modules/**'] }).sort()
  return new Map(paths.map((path) => [path, readFileSync(join(cwd, path), 'utf8')]))
}

test.each(Object.keys(installs))('installed from %s, every part works', PATIENT, async (source) => {
  const [cwd, stack] = [await installs[source], fresh()]
  const shown = await run(cwd, [programIn(cwd), 'demo'])
  expect(shown.match(/verified the signature of request.succeeded/g)).toHaveLength(4)

  const port = await freePort()
  const { env, stop } = await setUp(cwd, `http://127.0.0.1:${port}/done`)
  writeFileSync(join(cwd, 'change.yaml'), JSON.stringify({ stack, resources: { k: keys({ [stack]: 'installed' }) } }))
  await run(cwd, [programIn(cwd), 'apply', 'change.yaml'], env)
  expect(await kv.get(stack)).toBe('installed')
  expect(await (await fetch(`${env.STACKHAND_URL}/assets/console.js`)).text()).toContain('Sign in to stackhand')

  copyFileSync('test/fixtures/embed.mts', join(cwd, 'embed.mts'))
  const secrets = parseEnv(readFileSync(join(cwd, 'stackhand.env'), 'utf8'))
  const printed = await run(cwd, [process.execPath, 'embed.mts'], { ...env, ...secrets, PORT: port, STACK: stack })
  expect([JSON.parse(printed), await kv.get(stack)]).toEqual([
    { forged: 'unauthorized', status: 'succeeded', isOurs: true, hasConsole: true },
    undefined,
  ])
  expect(await stop()).toEqual([0, 0])
})

test('both give the same files, with types and without tests or sources', PATIENT, async () => {
  const cwd = await installs['a tarball']
  const [packed, cloned] = [shippedIn(cwd), shippedIn(await installs['a git URL'])]
  const paths = [...new Set([...packed.keys(), ...cloned.keys()])]
  expect(paths.filter((path) => packed.get(path) !== cloned.get(path))).toEqual([])
  expect(paths.filter((path) => /^(test|bench)\/|\.test\.|(?<!\.d)\.tsx?$/.test(path))).toEqual([])
  copyFileSync('test/fixtures/embed.mts', join(cwd, 'embed.mts'))
  await run(cwd, [process.execPath, resolve('node_modules/typescript/bin/tsc'), ...TYPE_CHECK, 'embed.mts'])
})

test('its dependencies are the packages that it loads, as the others are bundled', PATIENT, async () => {
  const code = [...shippedIn(await installs['a tarball'])].flatMap(([path, text]) =>
    /^dist.*js$/.test(path) ? text : [],
  )
  const names = code
    .join('\n')
    .matchAll(/(?:^(?:import .*|\}) from |\bimport(?:\.meta\.url\))?\()"((?:@[\w-]+\/)?[\w-]+)/gm)
  const known = { ...manifest.dependencies, ...manifest.devDependencies }
  const loaded = new Set([...names].map(([, name]) => name).filter((name) => name in known))
  expect([...loaded].sort()).toEqual(Object.keys(manifest.dependencies).sort())
})
