import type { Difference } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { child } from '../../core/util/paths.ts'
import { changedMeanwhile, conflictOn, type ReadApi } from '../provider/api.ts'
import { NotReady } from '../provider/not-ready.ts'
import type { WriteContext } from '../provider/resource.ts'
import { type Csr, conditionOf, type Requests, requestClaim } from './api.ts'
import { type Request, type Results, resultsOf } from './schema.ts'
import { subjectOf } from './subject.ts'

/** Its members are above every rule, and a certificate cannot be revoked. */
const SUPERUSERS = 'system:masters'
const CLIENT_SIGNER = 'kubernetes.io/kube-apiserver-client'

/** Throws unless the operator allows stackhand to approve this spec, which may not be known yet. */
export function precheckApproval(spec: unknown, { settings }: ReadApi): void {
  const [request, signer] = [child(spec, 'request'), child(spec, 'signerName')]
  const subject = typeof request === 'string' ? subjectOf(request) : undefined
  if (!subject || typeof signer !== 'string') {
    const message =
      'approve needs a spec.request and a spec.signerName that are known when the plan is made, so that it can show them'
    throw new StackhandError('invalid_document', message)
  }
  if (!settings.approveSigners?.includes(signer)) {
    const message = `the target does not let stackhand approve for the signer "${signer}"`
    throw new StackhandError('forbidden', `${message}; its operator can list that under kubernetes.approveSigners`)
  }
  if (subject.groups.some((group) => group.replace(/[\s\p{C}]/gu, '').toLowerCase() === SUPERUSERS)) {
    throw new StackhandError('forbidden', `a certificate for the group ${SUPERUSERS} is never approved`)
  }
}

/** Whom a request is for, as lines of a plan. */
export function describeSubject(request: unknown, prefix: string): Difference[] {
  const subject = typeof request === 'string' ? subjectOf(request) : undefined
  if (!subject) return []
  const lines = { subject: subject.name, groups: subject.groups, names: subject.alternativeNames }
  return Object.entries(lines).map(([what, to]) => ({ path: `${prefix}(${what})`, to }))
}

/** Approves exactly the object that was read. */
export async function approve(requests: Requests, csr: Csr, { api, log }: WriteContext): Promise<void> {
  const claim = requestClaim(csr.metadata.name)
  precheckApproval(csr.spec, api)
  if (conditionOf(csr.status, 'Approved', 'Denied', 'Failed')) return
  const message = 'Approved by stackhand, as its request asked'
  const approved = { type: 'Approved', status: 'True', reason: 'StackhandApproved', message }
  const body = { ...csr, status: { ...csr.status, conditions: [...(csr.status?.conditions ?? []), approved] } }
  await api.put(`${requests.path(csr.metadata.name)}/approval`, body).catch(conflictOn(claim))
  log(`approved ${claim.title}`)
}

export function lacksCertificate({ approve }: Request, { status }: Partial<Results>): boolean {
  return approve && !status?.certificate
}

/** Throws `NotReady` while a request that was written as `wanted` lacks the certificate that it is to have. */
export async function requireCertificate(
  requests: Requests,
  wanted: Request,
  written: Partial<Results>,
): Promise<Partial<Results>> {
  if (!lacksCertificate(wanted, written)) return written
  const { name = '' } = wanted.metadata
  const { title } = requestClaim(name)
  const now = await requests.find(name)
  if (!now || now.metadata.uid !== written.uid) throw changedMeanwhile(title)
  const refusal = conditionOf(now.status, 'Denied', 'Failed')
  if (refusal) {
    const why = [refusal.reason, refusal.message].filter(Boolean).join(': ') || 'no reason given'
    const ending = refusal.type === 'Denied' ? 'was denied' : 'has failed'
    throw new StackhandError('target_rejected', `${title} ${ending}: ${why}`)
  }
  if (now.status?.certificate) return resultsOf(now)
  const what = `the signer "${wanted.spec.signerName}" to issue the certificate of "${name}"`
  throw new NotReady({ what, advice: whyUnsigned(wanted) })
}

function whyUnsigned({ spec }: Request): string {
  const isForClient = spec.signerName === CLIENT_SIGNER || spec.usages?.includes('client auth')
  const eks = isForClient ? '. Amazon EKS signs no client certificates; there, grant access with an access entry' : ''
  return `The request is approved, but was never issued, so check that the cluster runs this signer${eks}`
}
