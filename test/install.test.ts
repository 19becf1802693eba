import { execFile } from 'node:child_process'
import { copyFileSync, globSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseEnv, promisify } from 'node:util'
import { expect, test } from 'vitest'
import { freePort } from '../infra/sandbox/ports.ts'
import { startRedis } from '../infra/sandbox/redis.ts'
import { PACKAGE_ROOT, toolsFolder } from '../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../infra/toolchain/offline.js'
import { keys } from './support/documents.ts'
import { consul, fresh, kv } from './support/servers.ts'
import { afterFile, scratchFolder, spawnCli } from './support/stackhand.ts'

const INSTALL_MS = 600_000
const TYPE_CHECK = '--noEmit --strict --skipLibCheck --module nodenext --target es2024 --types node'.split(' ')

/** As a user's shell has it: without what `npm test` adds, and so with the machine's own Node. */
const user = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|INIT_CWD|NODE_ENV)/.test(name)),
  ),
  ...OFFLINE_ENV,
  STACKHAND_TOOLS: toolsFolder(),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.startsWith(toolsFolder()) && !folder.includes('node_modules'))
    .join(':'),
}
const run = (cwd, [program, ...args], env = {}) =>
  promisify(execFile)(program, args, { cwd, env: { ...user, ...env } }).then(
    ({ stdout }) => stdout.trim(),
    ({ message, stdout }) => Promise.reject(new Error(message + stdout)),
  )

const SOURCES = {
  async 'a tarball'(folder) {
    await run(PACKAGE_ROOT, ['npm', 'pack', '--pack-destination', folder])
    return join(folder, globSync('*.tgz', { cwd: folder })[0])
  },
  /** A repository of its own, so that it holds the files as they are now. */
  async 'a git URL'(folder) {
    const git = [
      'git',
      '--git-dir',
      folder,
      '--work-tree',
      PACKAGE_ROOT,
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
    ]
    await run(folder, ['git', 'init', '--bare'])
    await run(PACKAGE_ROOT, [...git, 'add', '--all'])
    await run(PACKAGE_ROOT, [...git, 'commit', '--no-gpg-sign', '--no-verify', '--message', 'As it is'])
    return `git+file://${folder}`
  },
}

test.each(Object.keys(SOURCES))(
  'installed from %s, the demo, init, serve, worker and the library work',
  { timeout: INSTALL_MS },
  async (source) => {
    const [cwd, stack, port] = [scratchFolder(), fresh(), await freePort()]
    await run(cwd, [
      'npm',
      'install',
      '--prefix',
      cwd,
      '--prefer-offline',
      '--no-audit',
      await SOURCES[source](scratchFolder()),
    ])
    const shipped = globSync('**/*.*', { cwd: join(cwd, 'node_modules/stackhand'), exclude: ['node_modules/**'] })
    expect(shipped.filter((path) => /^(test|bench)\/|\.test\.|(?<!\.d)\.ts$/.test(path))).toEqual([])
    const program = join(cwd, 'node_modules/.bin/stackhand')
    expect((await run(cwd, [program, 'demo'])).match(/verified the signature of request.succeeded/g)).toHaveLength(4)

    const redis = await startRedis(join(cwd, 'redis'))
    afterFile(redis.stop)
    const env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: consul.token, STACKHAND_REDIS_URL: redis.url }
    const stackhand = (...args) => run(cwd, [program, ...args], env)
    await stackhand('init')
    const config = join(cwd, 'stackhand.yaml')
    writeFileSync(config, readFileSync(config, 'utf8').replace('allow: []', `allow: ["http://127.0.0.1:${port}/done"]`))
    const [server, worker] = [['serve', '--port', '0'], ['worker']].map((args) =>
      spawnCli(args, { cwd, program, env: { ...user, ...env } }),
    )
    afterFile(() => Promise.all([server.stop(), worker.stop()]))
    env.STACKHAND_TOKEN = await stackhand('token', 'create', 'ci', '--role', 'operator')
    await server.says('listening')
    env.STACKHAND_URL = /"url":"([^"]+)"/.exec(server.output.stderr)[1]
    writeFileSync(join(cwd, 'change.yaml'), JSON.stringify({ stack, resources: { k: keys({ [stack]: 'installed' }) } }))
    await stackhand('apply', 'change.yaml')
    expect(await kv.get(stack)).toBe('installed')

    copyFileSync('test/fixtures/embed.mts', join(cwd, 'embed.mts'))
    const secrets = parseEnv(readFileSync(join(cwd, 'stackhand.env'), 'utf8'))
    const printed = await run(cwd, [process.execPath, 'embed.mts'], { ...env, ...secrets, PORT: port, STACK: stack })
    expect([JSON.parse(printed), await kv.get(stack)]).toEqual([
      { forged: 'unauthorized', status: 'succeeded', isOurs: true },
      undefined,
    ])
    await run(cwd, [process.execPath, resolve('node_modules/typescript/bin/tsc'), ...TYPE_CHECK, 'embed.mts'])
    expect((await Promise.all([server.stop(), worker.stop()])).map(({ code }) => code)).toEqual([0, 0])
  },
)
