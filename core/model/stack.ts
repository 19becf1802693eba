import type { WithSecrets } from '../crypto/secrets.ts'
import { unique } from '../util/json.ts'
import type { DriftSettings, OwnDrift } from './drift-schedule.ts'
import type { Principal } from './identity.ts'
import type { Override } from './operation.ts'
import type { DriftSummary, StackView } from './record.ts'
import type { StackDocument, TemplateUse } from './request.ts'

/** Ends the key of a claim on one object. A key without it claims every key that starts with it. */
export const EXACT = '\u0000'

type Later = 'template' | 'expiresAt' | 'reads'

export interface StackRecord
  extends Omit<StackView, 'outputs' | 'drift' | 'overrides' | Later>,
    Partial<Pick<StackView, Later>> {
  outputs: WithSecrets
  /** `pausedDrift` has the drift settings that `drift: false` took the place of. */
  settings: { callbackUrl?: string; drift?: OwnDrift; pausedDrift?: DriftSettings }
  overrides?: Override[]
  /** Added when it is read, and not stored with it. */
  drift?: DriftSummary
  /** The resources that were moved here since its last whole document, which its owners' file may still lack. */
  received?: string[]
  /** What recovery has last had to say, for that request's later attempts to repeat. */
  recovery?: { request: string; notes: string[] }
  /** The names of its objects that their claims do not have, as where the server picks the ID. */
  aliases?: string[]
  /** How often its state has been published, which tells an old copy of the state from the current one. */
  serial?: number
}

/** A stack without what grows with its document. */
export interface StackBrief
  extends Omit<StackRecord, 'resources' | 'outputs' | 'template' | 'received' | 'recovery' | 'aliases'> {
  template?: Pick<TemplateUse, 'name' | 'version'>
  resourceCount: number
  /** Of its resources, each once. */
  types: string[]
}

export type StackOutputs = Pick<StackRecord, 'name' | 'target' | 'owner' | 'outputs'>

export function briefOf(stack: StackRecord): StackBrief {
  const { resources, template, outputs: _, received: __, recovery: _recovery, aliases: _aliases, ...rest } = stack
  return {
    ...rest,
    ...(template && { template: { name: template.name, version: template.version } }),
    resourceCount: resources.length,
    types: unique(resources.map(({ type }) => type)),
  }
}

/** What a successful apply asked for, with all that is needed to evaluate it again to the same result. */
export interface Revision {
  number: number
  request: string
  author: Principal
  /** Where stackhand made it by itself, whom policy took for the requester. */
  onBehalfOf?: Principal
  /** Whose permissions the document runs with, where its author only set values in it. */
  authority?: Principal
  /** Who gave the variables or parameters whose values come from a `set`. */
  setBy?: Record<string, { by: string; at: string; request: string }>
  template?: TemplateUse
  document: StackDocument
  /** The results of its data sources, by their place in the document. */
  data: Record<string, WithSecrets>
  /** The last values of the resources in the document that have been released since. */
  released: Record<string, WithSecrets>
  createdAt: string
}

/** A revision without its document. */
export interface RevisionBrief extends Pick<Revision, 'number' | 'request' | 'createdAt'> {
  author: string
  template?: Pick<TemplateUse, 'name' | 'version' | 'parameters' | 'secrets'>
  resources: string[]
  /** Whether its document has any config or variables. */
  hasValues: boolean
}

export function revisionBrief({ number, request, author, template, document, createdAt }: Revision): RevisionBrief {
  return {
    number,
    request,
    author: author.name,
    template: template && {
      name: template.name,
      version: template.version,
      parameters: template.parameters,
      secrets: template.secrets,
    },
    resources: Object.keys(document.resources),
    hasValues: Object.keys({ ...document.config, ...document.variables }).length > 0,
    createdAt,
  }
}
