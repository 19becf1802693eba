import type { Difference } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { isPlainObject, mapValues, type Properties, sameJson, unique } from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import { conflictOn } from '../provider/api.ts'
import type { Found, ReadContext, WriteContext } from '../provider/resource.ts'
import {
  type Csr,
  conditionOf,
  GROUP,
  isFinished,
  MANAGER,
  type Requests,
  requestClaim,
  requestsIn,
  type Spec,
  type Version,
} from './api.ts'
import { approve, describeSubject, precheckApproval } from './approval.ts'
import { ifSame, normalizeSpec, only, type Request, type Results, resultsOf } from './schema.ts'
import { inBase64 } from './subject.ts'

/** One request as it was read. Without `csr`, it has finished and the cluster has since forgotten it. */
export interface Seen {
  inputs: Request
  results: Results
  csr?: Csr
}

export const nameOf = ({ metadata }: Request): string => metadata.name ?? ''

export function withName(given: unknown, madeUp: string, before: Request | undefined, importId?: string): unknown {
  const metadata = child(given, 'metadata')
  if (!isPlainObject(given) || !isPlainObject(metadata) || metadata.name !== undefined) return given
  const { generateName: start } = metadata
  const kept = before?.metadata.generateName === start ? before?.metadata.name : undefined
  // A start that is not known yet makes the name unknown too.
  const made =
    typeof start === 'string' ? start + madeUp.replace(/^.*-(?=[0-9a-f]{7})/, '') : (start ?? madeUp.toLowerCase())
  return { ...given, metadata: { ...metadata, name: kept ?? importId ?? made } }
}

/** `known` is what the state has of it. */
export async function readRequest(
  requests: Requests,
  declared: Request,
  known: Partial<Results> | undefined,
  unfinished?: boolean,
): Promise<Seen | undefined> {
  const csr = ifSame(await requests.find(nameOf(declared)), known, unfinished)
  if (!csr)
    return isFinished(known?.status)
      ? { inputs: { ...declared, approve: Boolean(known?.status?.certificate) }, results: known as Results }
      : undefined
  const { labels = {}, annotations = {} } = csr.metadata
  const { request, signerName, usages, expirationSeconds } = csr.spec
  const inputs = {
    ...declared,
    metadata: { ...declared.metadata, labels, annotations },
    spec: { request, signerName, usages, expirationSeconds },
    approve: Boolean(csr.status?.certificate),
  }
  return { inputs, results: resultsOf(csr), csr }
}

export function objectsOf(seen: Seen[]): Found[] {
  return seen.flatMap(({ csr }) => {
    return csr ? { claim: requestClaim(csr.metadata.name), mark: csr.metadata.uid, importIds: [csr.metadata.name] } : []
  })
}

export function normalizeRequest(wanted: Request, live: Request, before: Request = wanted): Request {
  const ours = (field: 'labels' | 'annotations'): Record<string, string> =>
    only(live.metadata[field], wanted.metadata[field], before.metadata[field])
  const spec = normalizeSpec(wanted.spec, live.spec) as Spec
  return {
    ...live,
    metadata: { ...live.metadata, labels: ours('labels'), annotations: ours('annotations') },
    spec,
    approve: wanted.approve && live.approve,
  }
}

/** The fields in which two specs ask for different things. */
export function specDifferences(wanted: Spec, live: Spec): string[] {
  const comparable = (spec: Partial<Spec>): Properties => ({
    ...spec,
    usages: spec.usages && unique(spec.usages).sort(),
  })
  const [asked, seen] = [comparable(wanted), comparable(normalizeSpec(wanted, live))]
  return Object.keys(seen).filter((field) => !sameJson(asked[field], seen[field]))
}

/** Refuses what could not be sent or approved, and says whom it is for. `request` may hold unknowns. */
export async function reviewRequest(
  version: Version,
  request: unknown,
  seen: Seen | undefined,
  prefix: string,
  context: ReadContext,
): Promise<Difference[]> {
  const spec = child(request, 'spec')
  const isKnown = isPlainObject(spec) && typeof spec.request === 'string' && Array.isArray(spec.usages ?? [])
  const isNew = !seen || !isKnown || specDifferences(spec as unknown as Spec, seen.inputs.spec).length > 0
  const approves = child(request, 'approve') !== false && (isNew || !seen.inputs.approve)
  if (isNew && isPlainObject(spec) && (await requestsIn(version, context)).version !== version)
    refuseIfLossy(spec, prefix)
  if (approves) precheckApproval(spec, context.api)
  return isNew || approves ? describeSubject(child(spec, 'request'), prefix) : []
}

function refuseIfLossy({ signerName, usages }: Properties, prefix: string): void {
  const hasSigner = signerName !== undefined && signerName !== 'kubernetes.io/legacy-unknown'
  const missing = [!hasSigner && `${prefix}spec.signerName`, !usages && `${prefix}spec.usages`].filter(Boolean)
  if (missing.length === 0) return
  const message = `the cluster no longer serves ${GROUP}/v1beta1, and v1 needs ${missing.join(' and ')}`
  throw new StackhandError('unsupported', signerName && !hasSigner ? `${message} to name a real signer` : message)
}

/** Makes one request match `wanted`. `before` is what the stack asked for last. */
export async function writeRequest(
  requests: Requests,
  wanted: Request,
  seen: Seen | undefined,
  before: Request | undefined,
  context: WriteContext,
): Promise<Results> {
  const stays = seen !== undefined && specDifferences(wanted.spec, seen.inputs.spec).length === 0
  if (stays && !seen.csr) {
    if (wanted.approve && !seen.results.status.certificate) {
      const { type = 'finished' } = conditionOf(seen.results.status, 'Denied', 'Failed') ?? {}
      const message = `${requestClaim(nameOf(wanted)).title} ended as ${type} and is gone, so it cannot be approved; give it a new name`
      throw new StackhandError('target_rejected', message)
    }
    return seen.results
  }
  if (!stays && seen?.csr) await deleteRequest(requests, seen.csr, context)
  const csr =
    stays && seen.csr
      ? await relabel(requests, seen.csr, wanted, before, context)
      : await create(requests, wanted, context)
  const dropped = specDifferences(wanted.spec, csr.spec).map((field) => `spec.${field}`)
  if (dropped.length > 0) {
    await deleteRequest(requests, csr, context)
    throw new StackhandError(
      'unsupported',
      `the cluster took the request, but not its ${dropped.join(', ')}; it may be too old for that`,
    )
  }
  if (wanted.approve && !csr.status?.certificate) await approve(requests, csr, context)
  return resultsOf(csr)
}

export async function deleteRequest(requests: Requests, { metadata }: Csr, { api }: WriteContext): Promise<void> {
  const { name, uid } = metadata
  const body = { preconditions: { uid } }
  await api.send({ method: 'DELETE', path: requests.path(name), body }).catch(conflictOn(requestClaim(name)))
}

async function create(requests: Requests, { metadata, spec }: Request, { api }: WriteContext): Promise<Csr> {
  const body = { ...requests.header, metadata, spec: { ...spec, request: inBase64(spec.request) } }
  const call = { method: 'POST', path: requests.path(), body, query: { fieldManager: MANAGER } } as const
  return api.send<Csr>(call).catch(conflictOn(requestClaim(metadata.name ?? '')))
}

async function relabel(
  requests: Requests,
  csr: Csr,
  wanted: Request,
  before: Request | undefined,
  { api }: WriteContext,
): Promise<Csr> {
  const [labels = {}, annotations = {}] = (['labels', 'annotations'] as const).map((field) => {
    const all = { ...mapValues(before?.metadata[field] ?? {}, () => null), ...wanted.metadata[field] }
    return Object.fromEntries(
      Object.entries(all).filter(([key, value]) => (csr.metadata[field]?.[key] ?? null) !== value),
    )
  })
  if (Object.keys({ ...labels, ...annotations }).length === 0) return csr
  const { name, resourceVersion } = csr.metadata
  return api
    .send<Csr>({
      method: 'PATCH',
      path: requests.path(name),
      body: { metadata: { resourceVersion, labels, annotations } },
      query: { fieldManager: MANAGER },
      headers: { 'content-type': 'application/merge-patch+json' },
    })
    .catch(conflictOn(requestClaim(name)))
}
