import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { destroyInConsole, openStack } from '../console/stack-life.ts'
import { card, shows } from '../support/browser.ts'
import { ops } from '../support/documents.ts'
import { startKubernetes } from '../support/kubernetes.ts'
import { fresh } from '../support/servers.ts'
import { signingRequest } from '../support/signing-request.ts'
import { spawnCli, startStackhand } from '../support/stackhand.ts'

const CLIENT = 'kubernetes.io/kube-apiserver-client'
const UNSERVED = 'example.test/unserved'

const [current, old] = await Promise.all([startKubernetes('1.34'), startKubernetes('1.21')])
const { client } = current.certificates
const printsToken = JSON.stringify({
  apiVersion: 'client.authentication.k8s.io/v1',
  kind: 'ExecCredential',
  status: { token: current.token },
})
const kubeconfig = current.kubeconfigFor({
  expired: { token: 'not-a-token' },
  certificate: { 'client-certificate': client.cert, 'client-key': client.key },
  plugin: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'echo', args: [printsToken] } },
})
const block = (kubernetes) => ({ kubernetes })
const targets = {
  current: block({ kubeconfig: current.kubeconfig, approveSigners: [CLIENT, UNSERVED] }),
  old: block({ kubeconfig: old.kubeconfig, approveSigners: [CLIENT] }),
  plugin: block({ kubeconfig, context: 'plugin' }),
  certificate: block({
    kubeconfig: readFileSync(kubeconfig, 'utf8').replace('tls/nomad-agent-ca.pem', current.certificates.ca.cert),
    context: 'certificate',
  }),
}
const app = await startStackhand({ targets })

const path = (name = '') => `/apis/certificates.k8s.io/v1/certificatesigningrequests/${name}`
const live = (name) => current.call('GET', path(name))
const typeOf = (kind = '', version = 'v1') =>
  `kubernetes:certificates.k8s.io/${version}:CertificateSigningRequest${kind}`
const pem = await signingRequest('ci', { groups: ['builders'], hosts: ['ci.example.test'] })
const item = (name, spec = {}, rest = {}) => ({
  metadata: { name },
  spec: { request: pem, signerName: CLIENT, usages: ['client auth'], ...spec },
  ...rest,
})
const csr = (properties, version?) => ({ csr: { type: typeOf('', version), properties } })
const apply = (stack, resources, rest = {}) => app.apply(stack, resources, { target: 'current', ...rest })
const fail = (stack, resources, target = 'current') => app.fail({ stack, resources, target })
const APPROVE = { approve: true }
const STATUS = { outputs: { status: '${csr.status}' } }

async function decide(name, type, reason = 'ByHand') {
  const conditions = [{ type, status: 'True', reason, message: 'by hand' }]
  await current.call('PUT', `${path(name)}/approval`, { ...(await live(name)), status: { conditions } })
}

test('the console shows a signed certificate, and destroys its request', async (context) => {
  const s = fresh()
  await apply(s, csr(item(s, {}, APPROVE)), { outputs: { pem: '${csr.certificatePem}' } })
  const page = await openStack(context, app.url, app.adminToken, s)
  await shows(card(page, 'Resources'), 'CertificateSigningRequest')
  await shows(card(page, 'Outputs'), 'BEGIN CERTIFICATE')
  await destroyInConsole(page, s)
  expect(await live(s)).toBeUndefined()
})

describe.concurrent('approval', () => {
  test('shows whom it is for, and gives the certificate', async () => {
    const s = fresh()
    const resources = csr(item(s, {}, APPROVE))
    expect((await app.plan(s, resources, { target: 'current' })).changes[0].diff).toEqual(
      expect.arrayContaining([
        { path: '(subject)', to: 'O=builders, CN=ci' },
        { path: '(groups)', to: ['builders'] },
        { path: '(names)', to: ['DNS:ci.example.test'] },
      ]),
    )
    expect(await live(s)).toBeUndefined()
    const { outputs } = await apply(s, resources, { outputs: { pem: '${csr.certificatePem}' } })
    const certificate = new X509Certificate(outputs.pem)
    expect(certificate.subject).toBe('O=builders\nCN=ci')
    expect(certificate.checkIssued(new X509Certificate(readFileSync(current.certificates.ca.cert)))).toBe(true)
  })

  test('is refused, before anything is filed, unless the target allows the signer', async () => {
    const s = fresh()
    const refused = { code: 'forbidden', message: expect.stringContaining('approveSigners') }
    expect(await fail(s, csr(item(s, {}, APPROVE)), 'plugin')).toMatchObject(refused)
    expect(await fail(s, csr(item(s, { signerName: 'example.test/other' }, APPROVE)))).toMatchObject(refused)
    expect(await live(s)).toBeUndefined()
  })

  test.each([{}, { wide: true }])('is never given to system:masters (%o)', async (encoding) => {
    const s = fresh()
    const request = await signingRequest('root', { groups: ['builders', 'system:masters'], ...encoding })
    const wanted = item(s, { request, signerName: UNSERVED }, APPROVE)
    for (const resources of [csr(wanted), { list: { type: typeOf('List'), properties: { items: [wanted] } } }]) {
      expect(await fail(s, resources)).toMatchObject({
        code: 'forbidden',
        message: expect.stringContaining('system:masters'),
      })
    }
    expect(await live(s)).toBeUndefined()
  })

  test('needs one request that the plan can read', async () => {
    const s = fresh()
    const twice = await app.call('POST', '/v1/requests', {
      stack: s,
      target: 'current',
      resources: csr(item(s, { request: pem + pem })),
    })
    expect([twice.status, twice.text]).toEqual([422, expect.stringContaining('one PEM block')])
    const later = {
      first: csr(item(`${s}-first`)).csr,
      ...csr(item(s, { request: '${first.certificatePem}' }, APPROVE)),
    }
    expect((await fail(s, later)).message).toContain('known when the plan is made')
  })

  test("ends with the signer's reason, or says whom it waited for", async () => {
    const [a, b] = [fresh(), fresh()]
    const failed = await fail(a, csr(item(a, { usages: ['client auth', 'server auth'] }, APPROVE)))
    expect(failed).toMatchObject({ code: 'target_rejected', message: expect.stringContaining('server auth') })
    const unsigned = csr(item(b, { signerName: UNSERVED }, APPROVE))
    unsigned.csr.options = { customTimeouts: { create: '1s' } }
    const { code, message } = await fail(b, unsigned)
    expect([code, message]).toEqual(['timed_out', expect.stringContaining(UNSERVED)])
    expect(message).toContain('EKS signs no client certificates')
    for (const s of [a, b]) {
      await app.destroy(s)
      expect(await live(s)).toBeUndefined()
    }
  })
})

describe.concurrent('a request that others decide on', () => {
  test.each(['Denied', 'Approved'])('is left pending, and being %s is no drift', async (type) => {
    const s = fresh()
    const resources = csr(item(s, { signerName: UNSERVED }))
    expect((await apply(s, resources, STATUS)).outputs.status).toEqual({ certificate: '', conditions: [] })
    await decide(s, type)
    expect((await app.check(s)).changes).toEqual([])
    expect(await apply(s, resources, STATUS)).toMatchObject({
      changes: [],
      outputs: { status: { conditions: [{ type, reason: 'ByHand' }] } },
    })
  })

  test.for(['check', 'apply'])(
    'keeps its certificate once the cluster forgets it, if one %s has seen it',
    async (action, { expect }) => {
      const s = fresh()
      const resources = csr(item(s))
      await apply(s, resources)
      await decide(s, 'Approved')
      await expect.poll(async () => (await live(s)).status.certificate).toBeDefined()
      const { certificate } = (await live(s)).status
      await app.succeed({ stack: s, action, ...(action === 'apply' && { resources }) })
      await current.call('DELETE', path(s))

      expect((await app.check(s)).changes).toEqual([])
      expect(await apply(s, resources, STATUS)).toMatchObject({ changes: [], outputs: { status: { certificate } } })
      const relabelled = csr({ ...item(s), metadata: { name: s, labels: { a: 'b' } } })
      expect((await apply(s, relabelled, STATUS)).outputs.status.certificate).toBe(certificate)
      expect(await live(s)).toBeUndefined()
      expect(ops(await apply(s, csr(item(s, { expirationSeconds: 600 }))))).toEqual(['replace csr'])
      expect((await live(s)).spec.expirationSeconds).toBe(600)
    },
  )

  test('in a list, one that is forgotten is not filed again when others change', async () => {
    const s = fresh()
    const list = (...items) => ({ list: { type: typeOf('List'), properties: { items } } })
    const outputs = { pem: '${list.items[0].certificatePem}' }
    const first = await apply(s, list(item(s, {}, APPROVE), item(`${s}-b`)), { outputs })
    await current.call('DELETE', path(s))
    const second = await apply(
      s,
      list(item(s, {}, APPROVE), item(`${s}-b`, { expirationSeconds: 600 }), item(`${s}-c`)),
      { outputs },
    )
    expect([second.outputs, await live(s)]).toEqual([first.outputs, undefined])
    expect((await live(`${s}-b`)).spec.expirationSeconds).toBe(600)
    expect(await live(`${s}-c`)).toBeDefined()
  })
})

test('a list waits for a new certificate outside its slot, and only then drops the old request', async () => {
  const s = fresh()
  const list = (last) => ({ list: { type: typeOf('List'), properties: { items: [item(s), last] } } })
  const { outputs } = await apply(s, list(item(`${s}-old`, {}, APPROVE)), {
    outputs: { pem: '${list.items[1].certificatePem}' },
  })
  const resources = list(item(`${s}-new`, { signerName: UNSERVED }, APPROVE))
  const { id } = await app.submit({ stack: s, resources })
  await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('not_ready')
  expect(await live(`${s}-old`)).toBeDefined()
  const filed = await live(`${s}-new`)
  const status = { ...filed.status, certificate: btoa(outputs.pem) }
  await current.call('PUT', `${path(`${s}-new`)}/status`, { ...filed, status })
  const record = await app.settled(id)
  expect([record.error, record.changes.length, await live(`${s}-old`)]).toEqual([null, 1, undefined])
  expect([(await live(s)).metadata.name, (await app.plan(s, resources)).changes]).toEqual([s, []])
})

describe.concurrent('a request that has ended', () => {
  const list = (items, options?) => ({ list: { type: typeOf('List'), properties: { items }, options } })
  const theirs = async (name) =>
    current.call('POST', path(), item(name, { request: btoa(await signingRequest('them')) }))

  test("is not mistaken for someone else's of the same name", async () => {
    const s = fresh()
    const { outputs } = await apply(s, csr(item(s, {}, APPROVE)), STATUS)
    await current.call('DELETE', path(s))
    const { metadata } = await theirs(s)
    expect((await app.check(s)).changes).toEqual([])
    expect((await apply(s, csr(item(s, {}, APPROVE)), STATUS)).outputs).toEqual(outputs)
    expect((await fail(s, csr(item(s, { expirationSeconds: 600 }, APPROVE)))).code).toBe('already_exists')
    await app.destroy(s)
    expect((await fail(s, list([item(s)], { import: s }))).message).toContain('differs in items[0].spec.request')
    expect((await live(s)).metadata.uid).toBe(metadata.uid)
  })

  test('in a denial is not filed again and approved, or taken for issued', async () => {
    const s = fresh()
    await apply(s, csr(item(s)))
    await decide(s, 'Denied')
    expect((await fail(s, csr(item(s, {}, APPROVE)))).message).toContain('was denied')
    await current.call('DELETE', path(s))
    for (const _time of [1, 2]) expect((await fail(s, csr(item(s, {}, APPROVE)))).message).toContain('ended as Denied')
    expect(await live(s)).toBeUndefined()
  })

  test("in a failure stays in its list's stack", async () => {
    const s = fresh()
    await fail(s, list([item(s, { usages: ['server auth'] }, APPROVE)]))
    await apply(s, list([item(s, {}, APPROVE)]))
    await app.destroy(s)
    expect(await live(s)).toBeUndefined()
  })

  test('shows its subject again when it is replaced by force, in the plan and in the record', async () => {
    const s = fresh()
    const labelled = (round) => {
      const metadata = { name: s, labels: { round }, annotations: { note: { 'fn::secret': 'hunter2' } } }
      return {
        csr: { ...csr({ ...item(s, {}, APPROVE), metadata }).csr, options: { replaceOnChanges: ['metadata.labels'] } },
      }
    }
    const rest = { outputs: { signer: '${csr.spec.signerName}', request: '${csr.spec.request}' } }
    for (const record of [
      await apply(s, labelled('1')),
      await app.plan(s, labelled('2')),
      await apply(s, labelled('2'), rest),
    ]) {
      expect(record.changes[0].diff).toContainEqual({ path: '(groups)', to: ['builders'] })
    }
    expect(await app.get(`/v1/stacks/${s}/outputs`)).toEqual({ signer: CLIENT, request: pem })
  })
})

describe.concurrent('versions', () => {
  test('v1beta1 is sent as v1 where that loses nothing, and moving to v1 keeps the object', async () => {
    const s = fresh()
    await apply(s, csr(item(s), 'v1beta1'))
    const { uid } = (await live(s)).metadata
    expect((await app.check(s)).changes).toEqual([])
    await apply(s, csr(item(s)))
    expect((await live(s)).metadata.uid).toBe(uid)
    for (const field of ['signerName', 'usages']) {
      const error = await fail(fresh(), csr(item(fresh(), { [field]: undefined }), 'v1beta1'))
      expect(error).toMatchObject({ code: 'unsupported', message: expect.stringContaining(`spec.${field}`) })
    }
  })

  test("1.21 fills in v1beta1's defaults without drift, and a field that it drops is an error", async () => {
    const s = fresh()
    await apply(s, csr({ spec: { request: pem } }, 'v1beta1'), { target: 'old' })
    expect((await app.check(s)).changes).toEqual([])
    const error = await fail(`${s}-b`, csr(item(s, { expirationSeconds: 600 }, APPROVE)), 'old')
    expect(error).toMatchObject({ code: 'unsupported', message: expect.stringContaining('spec.expirationSeconds') })
    expect(await old.call('GET', path(s))).toBeUndefined()
  })
})

describe.concurrent('a patch', () => {
  const patch = (name, labels, annotations = {}) => ({
    patch: { type: typeOf('Patch'), properties: { metadata: { name, labels, annotations } } },
  })

  test("takes another manager's field only by force, and gives up only its own", async () => {
    const s = fresh()
    await current.call('POST', path(), {
      ...item(s, { request: btoa(pem) }),
      metadata: { name: s, labels: { owner: 'them', tier: 'low' } },
    })
    await apply(`${s}-other`, patch(s, { other: 'stack' }))
    expect(await fail(s, patch(s, { tier: 'high' }))).toMatchObject({
      code: 'conflict',
      message: expect.stringContaining('patchForce'),
    })
    await apply(s, patch(s, { tier: 'high' }, { 'pulumi.com/patchForce': 'true' }))
    expect((await live(s)).metadata.labels).toEqual({ owner: 'them', tier: 'high', other: 'stack' })
    await app.destroy(s)
    expect((await live(s)).metadata.labels).toEqual({ owner: 'them', other: 'stack' })
  })

  test('creates nothing, changes no spec, and can follow a request of the same stack', async () => {
    const s = fresh()
    expect((await fail(s, patch(s, { a: 'b' }))).code).toBe('not_found')
    await apply(s, {
      ...csr({ spec: item().spec, metadata: { generateName: `${s}-` } }),
      ...patch('${csr.metadata.name}', { a: 'b' }),
    })
    expect((await app.check(s)).changes).toEqual([])
    const { id } = (await app.get(`/v1/stacks/${s}`)).resources.find(({ name }) => name === 'csr')
    expect((await live(id)).metadata).toMatchObject({
      name: expect.stringMatching(`^${s}-[0-9a-f]{7}$`),
      labels: { a: 'b' },
    })
    const changing = patch(id, {})
    changing.patch.properties.spec = { signerName: UNSERVED }
    expect(
      (await app.fail({ stack: fresh(), target: 'current', action: 'plan', resources: changing })).message,
    ).toContain('spec.signerName')
  })
})

test('a kubeconfig may use a client certificate or a credential plugin, and RBAC is reported', async () => {
  const s = fresh()
  const outputs = { user: '${csr.spec.username}' }
  expect((await apply(s, csr(item(s)), { target: 'plugin', outputs })).outputs).toEqual({ user: 'admin' })
  const error = await fail(`${s}-b`, csr(item(`${s}-b`)), 'certificate')
  expect(error).toMatchObject({ code: 'target_refused', message: expect.stringContaining('cli.global.nomad') })
  const { stdout } = await spawnCli(['doctor'], { env: app.env }).ended
  expect(stdout).toContain(
    'Target old, kubernetes: answers, accepts the credentials, and serves certificate requests as v1 and v1beta1',
  )
  expect(stdout).toMatch(/FAIL Target certificate, kubernetes: .*forbidden/)
})

test('credentials that have expired remove nothing from a stack', async () => {
  const s = fresh()
  await apply(s, csr(item(s)))
  await app.restartWorker({ targets: { ...targets, current: block({ kubeconfig }) } })
  for (const action of ['check', 'destroy']) expect((await app.fail({ stack: s, action })).code).toBe('target_refused')
  await app.restartWorker()
  expect((await apply(s, csr(item(s)))).changes).toEqual([])
})

test('a watched request that is edited by hand is repaired, and its certificate is kept without anyone asking', async () => {
  const s = fresh()
  const { finishedAt } = await apply(s, csr(item(s, {}, { metadata: { name: s, labels: { team: 'a' } } })), {
    drift: { remediate: true },
  })
  const stack = () => app.get(`/v1/stacks/${s}`)
  await expect.poll(async () => (await stack()).drift.checkedAt > finishedAt).toBe(true)
  const before = await live(s)
  await current.call('PUT', path(s), { ...before, metadata: { ...before.metadata, labels: { team: 'b' } } })
  await expect
    .poll(async () => (await app.get(`/v1/stacks/${s}/drift/history`)).items.map(({ status }) => status))
    .toEqual(['in_sync', 'drifted', 'in_sync'])
  expect((await live(s)).metadata.labels.team).toBe('a')

  await decide(s, 'Approved')
  await expect
    .poll(async () => JSON.stringify(await app.store.claims.journal(await stack())))
    .toContain('-----BEGIN CERTIFICATE-----')
  await current.call('DELETE', path(s))
  expect((await app.check(s)).changes).toEqual([])
})
