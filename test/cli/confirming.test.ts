import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { DEV_FILE } from '../../cli/env-file.ts'
import { COMMAND } from '../../infra/toolchain/build.js'
import { keys, namespace, prefix, token } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { afterFile, scratchFolder, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const toConsul = await startProxy(consul.address)
const app = await startStackhand({
  targets: { test: target({ consul: { address: toConsul.address } }) },
  roles: { deployer: { permissions: ['set'], stacks: ['*'], set: ['value'] } },
  limits: { retry: Array(100).fill('100ms') },
})
const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
const folder = scratchFolder()
const one = (s, name = 'a') => ({ [name]: keys({ [`${s}/${name}`]: '1' }) })

describe('ifPlan', () => {
  test('runs the plan that it names, and no other', async () => {
    const s = fresh()
    const resources = { ...one(s), n: namespace({}), t: token() }
    await app.apply(s, resources, { ifPlan: (await app.plan(s, resources)).plan })
    const { plan } = await app.plan(s, resources)
    await kv.set(`${s}/a`, 'by hand')
    for (const request of [{ resources }, { action: 'destroy' }, { action: 'release' }, { ttl: '1h' }])
      expect((await app.fail({ stack: s, ...request, ifPlan: plan })).code).toBe('stale_plan')
    expect(await kv.get(`${s}/a`)).toBe('by hand')
    expect((await app.get(`/v1/stacks/${s}`)).expiresAt).toBe(null)
  })

  test('of a destroy covers the keys that others have put under a prefix', async () => {
    const s = fresh()
    await app.apply(s, { p: prefix(`${s}/`, { a: '1' }) })
    const planned = () => app.succeed({ stack: s, action: 'plan', planOf: 'destroy' })
    const { plan } = await planned()
    await kv.set(`${s}/theirs`, 'by hand')
    expect((await app.fail({ stack: s, action: 'destroy', ifPlan: plan })).code).toBe('stale_plan')
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', theirs: 'by hand' })
    const again = await planned()
    expect(again.changes[0].diff.filter(({ path }) => path === '(deletes)')).toEqual([
      { path: '(deletes)', from: `the Consul key "${s}/theirs"` },
    ])
    await app.succeed({ stack: s, action: 'destroy', ifPlan: again.plan })
    expect(await kv.under(`${s}/`)).toEqual({})
  })

  test('lets a second attempt finish what the first began', async () => {
    const s = fresh()
    const resources = { ...one(s), b: keys({ [`${s}/b`]: '1' }, { dependsOn: ['${a}'] }) }
    const { plan } = await app.plan(s, resources)
    const [first, second] = [1, 2].map(() => toConsul.hold(/^PUT /, 'before'))
    const { id } = await app.submit({ stack: s, resources, ifPlan: plan })
    first.release()
    await second.reached
    toConsul.fault = (response) => response.writeHead(503).end()
    second.drop()
    await expect.poll(async () => (await app.record(id)).attempts.length).toBeGreaterThan(1)
    toConsul.fault = undefined
    expect((await app.settled(id)).error).toBe(null)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '1' })
  })
})

test('whoever may make a change may plan it, and nothing more', async () => {
  const s = fresh()
  const resources = { k: keys({ [`${s}/a`]: '${value}${other}' }) }
  await app.apply(s, resources, { variables: { value: '1', other: '' } })
  const deployer = await app.as(s, 'deployer')
  const { changes } = await deployer.succeed({ stack: s, action: 'plan', set: { value: '2' } })
  expect([changes[0].diff[0].to, await kv.get(`${s}/a`)]).toEqual(['2', '1'])
  for (const request of [{ set: { other: '2' } }, { resources: {} }, { planOf: 'destroy' }, { planOf: 'release' }])
    expect((await deployer.refused({ stack: s, action: 'plan', ...request })).status).toBe(403)
  expect((await app.refused({ stack: s, planOf: 'destroy' })).message).toContain('goes only with the action plan')
})

// The `script` of util-linux gives the command a terminal.
describe.runIf(process.platform === 'linux')('on a terminal', () => {
  function onTerminal(args) {
    const child = spawn('script', ['-qec', `"${process.execPath}" "${COMMAND}" ${args}`, '/dev/null'], {
      cwd: folder,
      env: { ...env, PATH: process.env.PATH, NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, NO_COLOR: '1' },
    })
    afterFile(() => child.kill())
    let screen = ''
    child.stdout.on('data', (chunk) => {
      screen += chunk
    })
    const ended = once(child, 'close').then(([code]) => ({ code, screen }))
    const asked = () => expect.poll(() => screen).toContain('to go on: ')
    async function answer(text) {
      await asked()
      child.stdin.write(`${text}\r`)
      return ended
    }
    return { ended, asked, answer }
  }

  test('an apply asks only if it is destructive, and runs only the plan that was shown', async () => {
    const s = fresh()
    const write = (resources) => writeFileSync(join(folder, s), JSON.stringify({ stack: s, resources }))
    write({ ...one(s), ...one(s, 'b') })
    expect((await onTerminal(`apply ${s}`).ended).code).toBe(0)
    write(one(s))
    const declined = await onTerminal(`apply ${s}`).answer('no')
    expect(declined).toEqual({ code: 1, screen: expect.stringMatching(/- delete b .*nothing was changed/s) })

    const overtaken = onTerminal(`apply ${s}`)
    await overtaken.asked()
    await kv.set(`${s}/a`, 'by hand')
    expect(await overtaken.answer(s)).toEqual({ code: 1, screen: expect.stringContaining('stale_plan') })
    expect(await kv.under(`${s}/`)).toEqual({ a: 'by hand', b: '1' })

    expect((await onTerminal(`apply ${s} --yes`).ended).code).toBe(0)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1' })
  })

  test('a rollout shows its plan and asks', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [s]: '${value}' }) }, { variables: { value: 'old' } })
    const declined = await onTerminal(`rollout --stacks ${s} value=new`).answer('no')
    expect(declined).toEqual({ code: 1, screen: expect.stringMatching(/"old" -> "new".*nothing was changed/s) })
    expect(await kv.get(s)).toBe('old')
    expect((await onTerminal(`rollout --stacks ${s} value=new`).answer('yes')).code).toBe(0)
    expect(await kv.get(s)).toBe('new')
  })

  test('a rollback, a repair and a destroy show their plans and ask', async () => {
    const s = fresh()
    await app.apply(s, one(s))
    await app.apply(s, { ...one(s), ...one(s, 'b') })
    const agreed = async (command, shown) =>
      expect(await onTerminal(`${command} ${s}`).answer(s)).toEqual({ code: 0, screen: expect.stringMatching(shown) })
    await agreed('rollback', /- delete b .*to go on/s)
    await kv.set(`${s}/a`, 'by hand')
    await agreed('repair', /overwrites a manual edit.*to go on/s)
    expect(await kv.under(`${s}/`)).toEqual({ a: '1' })
    await agreed('destroy', /- delete a .*to go on/s)
    expect(await kv.under(`${s}/`)).toEqual({})
  })

  test('a release asks if it drops a protection, unless its plan is named', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }, { protect: true }) })
    expect((await onTerminal(`release ${s}`).answer('')).code).toBe(1)
    const { stdout } = await spawnCli(['release', s, '--plan'], { env }).ended
    expect((await app.call('GET', `/v1/stacks/${s}`)).status).toBe(200)
    const [, digest] = /--if-plan: (\S+)/.exec(stdout)
    expect((await onTerminal(`release ${s} --if-plan=${digest}`).ended).code).toBe(0)
    expect((await app.call('GET', `/v1/stacks/${s}`)).status).toBe(404)
  })
})

test('a token that is set but empty is an error beside a dev server, and a pasted one is trimmed', async () => {
  const cwd = scratchFolder()
  mkdirSync(dirname(join(cwd, DEV_FILE)), { recursive: true })
  writeFileSync(join(cwd, DEV_FILE), `STACKHAND_URL=${app.url}\nSTACKHAND_TOKEN=${app.adminToken}\n`)
  const settings = [
    {},
    { STACKHAND_TOKEN: '' },
    { STACKHAND_TOKEN: ' ' },
    { ...env, STACKHAND_TOKEN: ` ${app.adminToken}\n` },
  ]
  const results = await Promise.all(settings.map((given) => spawnCli(['stacks'], { cwd, env: given }).ended))
  expect(results.map(({ code }) => code)).toEqual([0, 1, 1, 0])
  expect(results[1].stderr).toContain('STACKHAND_TOKEN is set but empty')
})
