import { CertificationRequest, Extensions, type GeneralName, GeneralNames } from 'pkijs'

/** Whom a certificate request is for. */
export interface Subject {
  /** Such as `CN=ci, O=builders`. */
  name: string
  commonNames: string[]
  /** Kubernetes takes each organization as a group. */
  groups: string[]
  alternativeNames: string[]
}

const PEM = /^\s*-----BEGIN CERTIFICATE REQUEST-----\r?\n([A-Za-z0-9+/=\r\n]+)-----END CERTIFICATE REQUEST-----\s*$/

const ATTRIBUTES: Record<string, string> = {
  '2.5.4.3': 'CN',
  '2.5.4.6': 'C',
  '2.5.4.7': 'L',
  '2.5.4.8': 'ST',
  '2.5.4.10': 'O',
  '2.5.4.11': 'OU',
}

const EXTENSION_REQUEST = '1.2.840.113549.1.9.14'
const ALTERNATIVE_NAMES = '2.5.29.17'
const NAME_KINDS: Record<number, string> = { 1: 'email', 2: 'DNS', 6: 'URI', 7: 'IP' }

/** A request as Kubernetes takes it, from that or from its PEM. */
export function inBase64(request: string): string {
  const pem = request.includes('-----') ? Buffer.from(request) : Buffer.from(request, 'base64')
  return pem.toString('base64')
}

/** Gives nothing unless the text is exactly one request, so that the signer cannot read another one in it than we do. */
export function subjectOf(request: string): Subject | undefined {
  const [, body] = PEM.exec(Buffer.from(inBase64(request), 'base64').toString()) ?? []
  if (!body) return undefined
  try {
    const { subject, attributes = [] } = CertificationRequest.fromBER(Uint8Array.from(Buffer.from(body, 'base64')))
    const parts = subject.typesAndValues.map(
      ({ type, value }) => [ATTRIBUTES[type] ?? type, value.valueBlock.value] as const,
    )
    if (parts.some(([, value]) => typeof value !== 'string')) return undefined
    const alternativeNames = attributes
      .filter(({ type }) => type === EXTENSION_REQUEST)
      .flatMap(({ values }) => values.flatMap((schema) => new Extensions({ schema }).extensions))
      .filter(({ extnID }) => extnID === ALTERNATIVE_NAMES)
      .flatMap(({ extnValue }) => GeneralNames.fromBER(Uint8Array.from(extnValue.valueBlock.valueHexView)).names)
    return {
      name: parts
        .map(([type, value]) => `${type}=${/^[\w .:@*/-]*$/.test(value) ? value : JSON.stringify(value)}`)
        .join(', '),
      commonNames: parts.flatMap(([type, value]) => (type === 'CN' ? value : [])),
      groups: parts.flatMap(([type, value]) => (type === 'O' ? value : [])),
      alternativeNames: alternativeNames.map(describeName),
    }
  } catch {
    return undefined
  }
}

function describeName({ type, value }: GeneralName): string {
  const kind = NAME_KINDS[type]
  if (kind !== 'IP') return kind ? `${kind}:${value}` : `(a name of type ${type})`
  const bytes = Buffer.from(value.valueBlock.valueHexView)
  return `IP:${bytes.length === 4 ? bytes.join('.') : bytes.toString('hex').replace(/(.{4})(?=.)/g, '$1:')}`
}
