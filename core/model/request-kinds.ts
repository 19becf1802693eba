import type { OperationName } from './operation.ts'
import { type ChangeRequest, intendedAction, type StackDocument } from './request.ts'
import type { Permission } from './roles.ts'

/** What a request asks for. A plan has the kind of the change that it tries out. */
export type DecodedRequest =
  | { kind: 'document'; document: StackDocument }
  | { kind: 'template'; template: NonNullable<ChangeRequest['template']> }
  | { kind: 'set'; set: NonNullable<ChangeRequest['set']> }
  | { kind: 'repair' | 'remediate' | 'follow'; stackId: string; revision: number }
  | { kind: 'expiry'; id: string; at: string }
  | { kind: 'settings' | 'rollback' | 'autoRollback' | 'destroy' | 'release' | 'move' | 'check' }
  | { kind: OperationName | 'overrideEnd' }

export interface Traits {
  permission: Permission
  /** stackhand sends it to carry out what an earlier request was allowed to ask for, so no permission is checked. */
  isAutomatic: boolean
  /** It may change the stack's record or its state. */
  writes: boolean
  heldByFreeze: boolean
  /** Whether policy and approval apply. */
  isReviewed: boolean
  /** It applies a stored revision, with the permissions that this had. */
  replays: boolean
  /** It takes resources, or the whole stack, out of stackhand's care. */
  removes: boolean
  /** When its success ends the stack's earlier requests that still wait. */
  supersedes: 'always' | 'ifRevised' | 'never'
  /** Which suspended requests it gets past: all, those that await promotion, or none. */
  passes: 'always' | 'promotion' | 'never'
  /** Once it has succeeded, the objects match the stack's revision. */
  endsDrift: boolean
}

const APPLY: Traits = {
  permission: 'apply',
  isAutomatic: false,
  writes: true,
  heldByFreeze: true,
  isReviewed: true,
  replays: false,
  removes: false,
  supersedes: 'ifRevised',
  passes: 'promotion',
  endsDrift: true,
}
// A repair keeps the document, so whatever waits is as good as before.
const REPAIR: Traits = { ...APPLY, replays: true, supersedes: 'never', passes: 'never' }
const DESTROY: Traits = { ...APPLY, permission: 'destroy', removes: true, supersedes: 'always', endsDrift: false }
const OPERATE: Traits = { ...APPLY, permission: 'operate', supersedes: 'never', passes: 'always', endsDrift: false }
const READ_ONLY = {
  writes: false,
  heldByFreeze: false,
  supersedes: 'never',
  passes: 'promotion',
  endsDrift: false,
} as const

const TRAITS: Record<DecodedRequest['kind'], Traits> = {
  document: APPLY,
  template: APPLY,
  set: APPLY,
  // A ttl, drift settings or a snooze alone change no target, and may be what saves a stack.
  settings: { ...APPLY, heldByFreeze: false, passes: 'never', endsDrift: false },
  repair: REPAIR,
  remediate: { ...REPAIR, isAutomatic: true },
  follow: { ...REPAIR, isAutomatic: true },
  rollback: { ...APPLY, permission: 'rollback' },
  autoRollback: { ...APPLY, permission: 'rollback', isAutomatic: true, replays: true },
  destroy: DESTROY,
  // It was reviewed with its ttl.
  expiry: { ...DESTROY, isAutomatic: true, isReviewed: false },
  release: { ...DESTROY, permission: 'release', heldByFreeze: false, passes: 'never' },
  move: { ...DESTROY, permission: 'release', supersedes: 'ifRevised', passes: 'never' },
  restart: OPERATE,
  scale: OPERATE,
  // A job that is being deployed may not be the one that its sender means to run.
  dispatch: { ...OPERATE, passes: 'never' },
  // It was reviewed with its `for`, and goes back to the count of the deployment that is under way.
  overrideEnd: { ...OPERATE, isAutomatic: true, isReviewed: false, passes: 'never' },
  check: { ...APPLY, ...READ_ONLY, permission: 'check' },
}

export function decodeRequest(request: Omit<ChangeRequest, 'target'>): DecodedRequest {
  const { document, template, set, repair, expiry, restores } = request
  const action = intendedAction(request)
  switch (action) {
    case 'apply':
    case 'plan':
      if (document) return { kind: 'document', document }
      if (template) return { kind: 'template', template }
      if (set) return { kind: 'set', set }
      if (!repair) return { kind: 'settings' }
      return { kind: repair.isAutomatic ? (repair.follows ? 'follow' : 'remediate') : 'repair', ...repair }
    case 'rollback':
      return { kind: restores ? 'autoRollback' : 'rollback' }
    case 'destroy':
      return expiry ? { kind: 'expiry', ...expiry } : { kind: 'destroy' }
    case 'scale':
      return { kind: request.endsOverride ? 'overrideEnd' : 'scale' }
    case 'restart':
    case 'dispatch':
    case 'release':
    case 'move':
    case 'check':
      return { kind: action }
  }
}

export function traitsOf(request: Omit<ChangeRequest, 'target'>): Traits {
  const traits = TRAITS[decodeRequest(request).kind]
  return request.action === 'plan' ? { ...traits, ...READ_ONLY } : traits
}

/** Whether it is the repair that `drift.remediate` consents to, which undoes edits and takes no new value. */
export function isRemediation(request: ChangeRequest): boolean {
  return decodeRequest(request).kind === 'remediate'
}
