import { StackhandError } from '../../core/util/errors.ts'
import { type ReadApi, route } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import type { ReadContext } from '../provider/resource.ts'

export type Version = 'v1beta1' | 'v1'

export const GROUP = 'certificates.k8s.io'
export const KIND = 'CertificateSigningRequest'

/** The field manager of the requests that a stack owns. */
export const MANAGER = 'stackhand'

export interface Condition {
  type: string
  status?: string
  reason?: string
  message?: string
  lastUpdateTime?: string
  lastTransitionTime?: string
}

export interface Status {
  certificate?: string
  conditions?: Condition[]
}

export interface Spec {
  request: string
  signerName?: string
  usages?: string[]
  expirationSeconds?: number
}

export interface Csr {
  apiVersion: string
  metadata: {
    name: string
    generateName?: string
    uid: string
    resourceVersion: string
    labels?: Record<string, string>
    annotations?: Record<string, string>
    managedFields?: { manager: string; operation: string; fieldsV1?: Record<string, Record<string, object>> }[]
  }
  spec: Spec & { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> }
  status?: Status
}

/** The requests of one cluster, in the version in which they are sent. */
export interface Requests {
  version: Version
  /** What each body starts with. */
  header: { apiVersion: string; kind: string }
  path(name?: string): string
  find(name: string): Promise<Csr | undefined>
}

/** `v1beta1` is sent as `v1` where it is no longer served. */
export async function requestsIn(wanted: Version, { api, once }: ReadContext): Promise<Requests> {
  const served = await once('certificate versions', () => servedVersions(api))
  const version = served.includes(wanted) ? wanted : 'v1'
  if (!served.includes(version)) {
    throw new StackhandError(
      'unsupported',
      `the cluster does not serve ${GROUP}/${wanted}, only ${served.join(' and ')}`,
    )
  }
  const path = (name?: string): string =>
    `/apis/${GROUP}/${version}/certificatesigningrequests${name === undefined ? '' : route`/${name}`}`
  return {
    version,
    header: { apiVersion: `${GROUP}/${version}`, kind: KIND },
    path,
    find: (name) => api.find(path(name)),
  }
}

export async function servedVersions(api: ReadApi): Promise<string[]> {
  const { versions } = await api.get<{ versions: { version: string }[] }>(`/apis/${GROUP}`)
  return versions.map(({ version }) => version)
}

export function requestClaim(name: string): Claim {
  return claimOn(`the certificate signing request "${name}"`, 'csr', name)
}

export function conditionOf(status: Status | undefined, ...types: string[]): Condition | undefined {
  return status?.conditions?.find((one) => types.includes(one.type) && (one.status ?? 'True') === 'True')
}

/** The cluster forgets such a request after about an hour. */
export function isFinished(status: Status | undefined): boolean {
  return Boolean(status?.certificate) || conditionOf(status, 'Denied', 'Failed') !== undefined
}
