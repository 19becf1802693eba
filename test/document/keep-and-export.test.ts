import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { HIDDEN_VALUE } from '../../core/model/request.ts'
import { keys, token } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'

const parameters = {
  image: { type: 'text' },
  size: { type: 'integer', default: 1 },
  password: { type: 'text', secret: true },
  env: { type: 'map', of: { type: 'text', secret: true } },
}
const app = await startStackhand({ templates: { web: keysTemplate(parameters) } })
const [ci, viewer] = [await app.as('ci', 'operator'), await app.as('viewer', 'viewer')]
const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.token })
const undoing = (name) =>
  expect.stringMatching(new RegExp(`undoes the value of "${name}" that ci set.*keep: \\[${name}\\]`))

test('a file that would undo a set says so and who set it, and keep leaves the value alone', async () => {
  const s = fresh()
  const resources = { k: keys({ [`${s}/image`]: '${image}', [`${s}/size`]: '${size}' }) }
  const file = (size, rest = {}) => ({ stack: s, variables: { image: 'v1' }, config: { size }, resources, ...rest })
  await app.succeed(file(1, { keep: ['image'] }))
  await ci.succeed({ stack: s, set: { image: 'v$2' } })
  expect((await app.succeed(file(2, { action: 'plan' }))).notes).toEqual([undoing('image')])
  expect((await app.succeed(file(2, { keep: ['image'] }))).notes).toEqual([])
  expect(await kv.under(`${s}/`)).toEqual({ image: 'v$2', size: '2' })

  expect((await app.refused(file(2, { keep: ['imag'] }))).message).toContain('did you mean "image"')
  expect((await app.refused({ stack: s, set: { size: 3 }, keep: ['image'] })).message).toContain('goes only with')
  const pasted = { k: { type: 'nomad:AclPolicy', properties: { name: s, rulesHcl: '# ${image}' } } }
  const unsafe = await app.fail(file(2, { keep: ['image'], resources: pasted, action: 'plan' }))
  expect(unsafe.message).toContain('keep.image: is pasted into')

  const path = join(app.folder, 'kept.yaml')
  writeFileSync(path, JSON.stringify(file(2, { keep: ['image'] })))
  expect((await cli('apply', path, '--var', 'image=v3')).stdout).toContain('that ci set')
  expect([await kv.get(`${s}/image`), (await app.succeed(file(2, { action: 'plan' }))).notes]).toEqual(['v3', []])
})

test("the same holds for a template's parameters, and its export has those that were given", async () => {
  const s = fresh()
  const request = {
    stack: s,
    template: 'web',
    parameters: { image: 'v1', password: 'hunter22', env: { secret: 'a', b: 'c' } },
  }
  await app.succeed(request)
  await ci.succeed({ stack: s, set: { image: 'v2' } })
  expect((await app.succeed({ ...request, action: 'plan' })).notes).toEqual([undoing('image')])
  expect((await app.succeed({ ...request, keep: ['image'] })).changes).toEqual([])
  expect((await app.refused({ ...request, keep: ['imag'] })).message).toContain('no such parameter')

  const exported = await viewer.get(`/v1/stacks/${s}/document`)
  expect(exported).toEqual({
    ...request,
    target: 'test',
    parameters: { image: 'v2', password: HIDDEN_VALUE, env: HIDDEN_VALUE },
  })
  expect(JSON.stringify((await app.refused(exported)).problems)).toMatch(/parameters\.password.*parameters\.env/)
  expect((await viewer.call('GET', `/v1/stacks/${s}/document?reveal=true`)).status).toBe(403)
})

test('an export applies without a change, and shows secrets only when they are revealed', async () => {
  const [s, path] = [fresh(), join(app.folder, 'exported.yaml')]
  const values = ['${version}', '${password}', '${size}', '007', 'costs $${5}\nin all']
  const resources = JSON.stringify({ k: keys(Object.fromEntries(values.map((value, at) => [`${s}/${at}`, value]))) })
  await app.succeed(`stack: ${s}
config: { size: 1 }
variables: { version: 1.10, password: { "fn::secret": hunter22 } }
resources: ${resources}`)
  await ci.succeed({ stack: s, set: { size: 2 } })
  const [plain, revealed] = await Promise.all([cli('export', s), cli('export', s, '--reveal')])
  expect([plain.stdout.includes('hunter22'), plain.stderr]).toEqual([false, expect.stringContaining('fn::hidden')])
  expect((await app.refused(plain.stdout)).message).toContain('export with --reveal')
  expect(revealed.stdout).toContain('version: 1.10\n')
  writeFileSync(path, revealed.stdout)
  expect(JSON.parse((await cli('apply', path, '--json')).stdout)).toMatchObject({ changes: [], notes: [], revision: 2 })
  expect((await app.get(`/v1/audit?stack=${s}&event=document.revealed`)).items).toHaveLength(1)
})

test('an export leaves out what has been released, and keeps the values that the rest reads from it', async () => {
  const s = fresh()
  const resources = {
    t: token({ name: s }),
    v: { type: 'nomad:Variable', name: 'renamed', properties: { path: s, items: { password: '${password}' } } },
    k: keys({ [`${s}/id`]: '${t.id}', [`${s}/secret`]: '${t.secretId}' }, { dependsOn: ['t', '${v}'] }),
    loop: { forEach: ['a', 'b', 'c'], ...keys({ [`${s}/\${each.key}`]: '1' }) },
  }
  await app.apply(s, resources, { variables: { password: 'hunter22' } })
  await app.succeed({ stack: s, action: 'release', resources: ['t', 'renamed', 'loop["a"]', 'loop["b"]'] })
  const { resources: left, variables } = await viewer.get(`/v1/stacks/${s}/document`)
  expect(Object.keys(left)).toEqual(['k', 'loop'])
  expect(variables).toEqual({ password: HIDDEN_VALUE, t: { id: await kv.get(`${s}/id`), secretId: HIDDEN_VALUE } })
  expect((await app.succeed(await app.get(`/v1/stacks/${s}/document?reveal=true`))).changes).toEqual([])
})
