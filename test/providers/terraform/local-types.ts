import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto'
import { expect, test } from 'vitest'
import { mapValues } from '../../../core/util/json.ts'
import { KNOWN_RULES } from '../../../stacks/terraform/known-rules.ts'
import { ops } from '../../support/documents.ts'
import { fresh } from '../../support/servers.ts'

const HOUR_MS = 3_600_000
const KEY = '${tls_private_key.private_key_pem}'
const uuid = (version) => ({
  properties: (n) => ({ keepers: { n: `${n}` } }),
  judge: ({ result }) => expect(result).toMatch(new RegExp(`^[\\da-f]{8}-[\\da-f]{4}-${version}[\\da-f-]{21}$`)),
})
const text = {
  properties: (n) => ({ length: 10 * n, upper: false, numeric: n === 2, min_numeric: n - 1, special: false }),
  judge: ({ result }, n) => expect(result).toMatch(n === 1 ? /^[a-z]{10}$/ : /^(?=.*\d)[a-z\d]{20}$/),
}
const names = (n) => ({
  private_key_pem: KEY,
  subject: { common_name: `name-${n}` },
  dns_names: [`${n}.example`],
  ip_addresses: [`192.0.2.${n}`],
})
const lifetime = (n) => ({ validity_period_hours: n, allowed_uses: ['cert_signing'], is_ca_certificate: true })

function judgeCertificate({ cert_pem }, n, all) {
  const certificate = new X509Certificate(cert_pem)
  const { subject, subjectAltName, validFromDate, validToDate, ca } = certificate
  expect([subject, subjectAltName, validToDate - validFromDate, ca]).toEqual([
    `CN=name-${n}`,
    `DNS:${n}.example, IP Address:192.0.2.${n}`,
    n * HOUR_MS,
    true,
  ])
  expect(certificate.verify(createPublicKey(all.tls_private_key.public_key_pem))).toBe(true)
}

/** No server has these, so each is judged by what it gives. `n` is 1 at first, and then 2. */
const TYPES = {
  random_bytes: {
    properties: (n) => ({ length: 8 * n }),
    judge: ({ base64 }, n) => expect(atob(base64)).toHaveLength(8 * n),
  },
  random_id: {
    properties: (n) => ({ byte_length: 8 * n, prefix: `${n}-` }),
    judge: ({ hex }, n) => expect(hex).toMatch(new RegExp(`^${n}-[\\da-f]{${16 * n}}$`)),
  },
  random_integer: {
    properties: (n) => ({ min: 10 * n, max: 10 * n + 9 }),
    judge: ({ result }, n) => expect(Math.floor(result / 10)).toBe(n),
  },
  random_password: text,
  random_pet: {
    properties: (n) => ({ length: n, prefix: 'pet', separator: '+' }),
    judge: ({ id }, n) => expect(id.split('+')).toHaveLength(n + 1),
  },
  random_shuffle: {
    properties: (n) => ({ input: ['a', 'b', `${n}`] }),
    judge: ({ result }, n) => expect(result.toSorted()).toEqual([`${n}`, 'a', 'b']),
  },
  random_string: text,
  random_uuid: uuid('[\\da-f]'),
  random_uuid4: uuid(4),
  random_uuid7: uuid(7),
  tls_private_key: {
    properties: (n) => ({ algorithm: 'ECDSA', ecdsa_curve: n === 1 ? 'P256' : 'P384' }),
    judge: ({ private_key_pem }, n) =>
      expect(createPrivateKey(private_key_pem).asymmetricKeyDetails.namedCurve).toBe(
        n === 1 ? 'prime256v1' : 'secp384r1',
      ),
  },
  tls_self_signed_cert: { properties: (n) => ({ ...names(n), ...lifetime(n) }), judge: judgeCertificate },
  tls_cert_request: {
    properties: names,
    judge: ({ cert_request_pem }, n) => expect(atob(cert_request_pem.split('-----')[2])).toContain(`name-${n}`),
  },
  tls_locally_signed_cert: {
    properties: (n) => ({
      ...lifetime(n),
      cert_request_pem: '${tls_cert_request.cert_request_pem}',
      ca_cert_pem: '${tls_self_signed_cert.cert_pem}',
      ca_private_key_pem: KEY,
    }),
    judge: judgeCertificate,
  },
}

export function runLocalTypes(app) {
  test('every type of random and tls gives what is asked for, and keeps it until that changes', async () => {
    const [stack, all] = [fresh(), Object.keys(TYPES)]
    expect(all.toSorted()).toEqual(
      Object.keys({ ...KNOWN_RULES.random.identities, ...KNOWN_RULES.tls.identities }).sort(),
    )
    const outputs = mapValues(TYPES, (_, type) => `\${${type}}`)
    const revealed = () => app.get(`/v1/stacks/${stack}/outputs?reveal=true`)
    for (const [n, op] of [
      [1, 'create'],
      [2, 'replace'],
    ]) {
      const resources = mapValues(TYPES, ({ properties }, type) => ({ type, properties: properties(n) }))
      const applied = await app.apply(stack, resources, { outputs })
      expect(ops(applied).sort()).toEqual(all.map((type) => `${op} ${type}`).sort())
      const made = await revealed()
      for (const type of all) TYPES[type].judge(made[type], n, made)
      expect([ops(await app.check(stack)), ops(await app.apply(stack, resources, { outputs }))]).toEqual([[], []])
      expect(await revealed()).toEqual(made)
      const shown = JSON.stringify([applied, app.state(stack), app.logs])
      for (const secret of [made.random_password.result, made.random_bytes.hex, 'PRIVATE KEY'])
        expect(shown).not.toContain(secret)
    }
    expect(ops(await app.destroy(stack))).toHaveLength(all.length)
  })
}
