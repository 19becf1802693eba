import { Set as Asn1Set, BmpString, Sequence, Utf8String } from 'asn1js'
import {
  Attribute,
  AttributeTypeAndValue,
  CertificationRequest,
  Extension,
  Extensions,
  GeneralName,
  GeneralNames,
} from 'pkijs'

/** A new certificate request, as PEM. With `wide`, its text is encoded as UTF-16. */
export async function signingRequest(name, { groups = [], hosts = [], wide = false } = {}) {
  const keys = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, ['sign', 'verify'])
  const request = new CertificationRequest({ attributes: [] })
  const part = (type, value) => {
    const pair = new AttributeTypeAndValue({ type, value: new (wide ? BmpString : Utf8String)({ value }) })
    return new Asn1Set({ value: [pair.toSchema()] })
  }
  const parts = [...groups.map((group) => part('2.5.4.10', group)), part('2.5.4.3', name)]
  request.subject.valueBeforeDecode = new Sequence({ value: parts }).toBER()
  if (hosts.length > 0) {
    const names = new GeneralNames({ names: hosts.map((value) => new GeneralName({ type: 2, value })) })
    const extensions = [new Extension({ extnID: '2.5.29.17', extnValue: names.toSchema().toBER() })]
    request.attributes.push(
      new Attribute({ type: '1.2.840.113549.1.9.14', values: [new Extensions({ extensions }).toSchema()] }),
    )
  }
  await request.subjectPublicKeyInfo.importKey(keys.publicKey)
  await request.sign(keys.privateKey, 'SHA-256')
  const lines = Buffer.from(request.toSchema().toBER())
    .toString('base64')
    .match(/.{1,64}/g)
  return `-----BEGIN CERTIFICATE REQUEST-----\n${lines.join('\n')}\n-----END CERTIFICATE REQUEST-----\n`
}
