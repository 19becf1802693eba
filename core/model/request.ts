import { z } from 'zod'
import { parseDuration } from '../util/duration.ts'
import { StackhandError } from '../util/errors.ts'
import type { Json, Properties } from '../util/json.ts'
import { type DriftSettings, driftSettings } from './drift-schedule.ts'
import type { MappingInput } from './hook-mapping.ts'
import { NAME, NAME_RULE } from './identity.ts'
import { type Move, moveFields } from './move.ts'
import { OPERATIONS, type Operation, operationSchema } from './operation.ts'
import { isTime, windowFields } from './window.ts'

export const ACTIONS = ['apply', 'plan', 'check', 'destroy', 'rollback', 'release', 'move', ...OPERATIONS] as const
export type Action = (typeof ACTIONS)[number]

const CHANGES = ['apply', 'destroy', 'rollback', 'release', 'move', ...OPERATIONS] as const

const ignored = z.unknown().optional().describe('Ignored, so that a Pulumi.yaml can be sent as it is')
const expressions = z.record(z.string(), z.unknown())

export const requestSchema = z
  .strictObject({
    stack: z.string().regex(NAME, NAME_RULE),
    action: z.enum(ACTIONS).default('apply'),
    planOf: z
      .enum(CHANGES)
      .optional()
      .describe('For a plan: the action to try out. The plan then takes the permission for that action'),
    target: z.string().optional().describe('May be left out when there is only one, or the stack exists'),
    reason: z.string().max(2000).optional(),
    variables: expressions.optional(),
    resources: z.unknown().optional().describe('The whole desired state; for release, a list of names'),
    outputs: expressions.optional(),
    callback: z.strictObject({ url: z.string().max(2000) }).optional(),
    name: ignored,
    runtime: ignored,
    description: ignored,
    author: ignored,
    website: ignored,
    license: ignored,
    config: expressions
      .optional()
      .describe('Typed values with defaults, which work as variables that `set` can change'),
    template: z.string().optional().describe('The name of a template to use instead of `resources`'),
    parameters: expressions.optional().describe("Values for the template's parameters. They are never expressions"),
    set: expressions.optional().describe('Changes only these parameters or variables of the stack'),
    keep: z
      .array(z.string().min(1))
      .optional()
      .describe('Leaves these variables or parameters as the stack has them. Their values here are only for a start'),
    upgrade: z.boolean().optional().describe("Moves to the template's current version"),
    adopt: z
      .boolean()
      .optional()
      .describe("Takes over those of the template's objects that exist already. It takes the permission `import`"),
    replace: z
      .array(z.string().min(1))
      .min(1, 'must name at least one resource')
      .optional()
      .describe(
        'Makes a new object for each of these resources, and deletes the old one once its dependents have moved',
      ),
    promote: z
      .strictObject({ from: z.string(), values: z.array(z.string()).default([]) })
      .optional()
      .describe("Takes another stack's template version, and the parameters that are named"),
    revision: z.int().min(1).optional().describe('The revision to roll back to. By default, the previous one'),
    ...operationSchema.shape,
    ...moveFields,
    ifRevision: z
      .int()
      .min(0)
      .optional()
      .describe('Refuses the request unless the stack is at this revision; 0 for a new one'),
    ifPlan: z.string().min(1).max(200).optional().describe('Refuses the request unless its plan has this digest'),
    ...windowFields,
    onFailure: z.enum(['rollback']).optional(),
    breakGlass: z.boolean().optional().describe('Passes freezes and approval. It needs a reason, and is audited'),
    ttl: z
      .string()
      .refine(
        (text) => isTime(text) || !Number.isNaN(parseDuration(text)),
        'must be a duration such as 30s, 5m or 1h30m',
      )
      .refine(
        (text) => !(parseDuration(text) < 1000 || parseDuration(text) > parseDuration('3650d')),
        'must be from 1s to 3650d; null clears it',
      )
      .optional()
      .describe('Destroys the stack this long from now, or at this time, given with its zone; null clears that'),
    drift: driftSettings
      .optional()
      .describe('How the stack is watched for drift; false ends watching, and null goes back to the default'),
  })
  .meta({ anyCase: true })

export type ConfigType = 'string' | 'integer' | 'number' | 'boolean' | 'array' | 'object'

/** An entry of a document's `config`, with the value that it has been given, or else its default. */
export interface ConfigEntry {
  type: ConfigType
  items?: { type: ConfigType }
  secret?: true
  value: Json
}

/** The desired state of a stack, in Pulumi YAML. */
export interface StackDocument {
  /** Left out if it has no entry. */
  config?: Record<string, ConfigEntry>
  variables: Record<string, Json>
  resources: Record<string, Json>
  outputs: Record<string, Json>
}

export const EMPTY_DOCUMENT: StackDocument = { variables: {}, resources: {}, outputs: {} }

export type RequestFields = z.output<typeof requestSchema>

/** For a secret parameter, `{ secret: NAME }` stands for a secret in the config. */
export type ParameterValue = Json

export interface TemplateSource {
  source: string
  fixed: Properties
  /** What it reads with `fn::readFile` and its jobs with `file()`, in base64. Left out if that is nothing. */
  files?: Record<string, string>
}

export function sourceOf({ source, fixed, files }: TemplateSource): TemplateSource {
  return { source, fixed, ...(files && { files }) }
}

/** The version of a template that a stack keeps, with its values. */
export interface TemplateUse extends TemplateSource {
  name: string
  version: string
  parameters: Record<string, ParameterValue>
  /** The values that someone gave, without the defaults. Left out when those are all of `parameters`. */
  given?: Record<string, ParameterValue>
  /** The names of the secret ones. */
  secrets: string[]
  ttl?: string
  maxTtl?: string
}

/** A request that has passed intake, in its stored form. `decodeRequest` tells which kind it is. */
export interface ChangeRequest
  extends Pick<
    RequestFields,
    | 'set'
    | 'keep'
    | 'adopt'
    | 'replace'
    | 'upgrade'
    | 'revision'
    | 'ifRevision'
    | 'ifPlan'
    | 'planOf'
    | 'onFailure'
    | 'breakGlass'
    | 'notBefore'
    | 'notAfter'
  > {
  stack: string
  action: Action
  target: string
  reason?: string
  callback?: { url: string }
  /** For apply and plan. */
  document?: StackDocument
  /** Its document has outputs and no `resources`, which is not taken to mean that the stack's resources should go. */
  onlyOutputs?: boolean
  /** For a restart, a scale or a dispatch. */
  operation?: Operation
  /** For the scale that stackhand sends when an override's time is up: the request that set it. */
  endsOverride?: string
  move?: Move
  /** For a release of some resources only. */
  release?: string[]
  /** With `pinned`, it is a promotion, and the stack keeps the parameters that are not given. */
  template?: { name: string; parameters: Properties; pinned?: TemplateSource }
  ttl?: string | null
  drift?: DriftSettings | false | null
  /** For a snooze that needs approval: how long it lasts from then. */
  snooze?: string
  /** For an apply that makes the objects match this revision again. With `follows`, it is for `drift.follow`. */
  repair?: { stackId: string; revision: number; isAutomatic: boolean; follows?: boolean }
  /** For the destroy that stackhand sends when a stack's time is up. */
  expiry?: { id: string; at: string }
  /** For the rollback that stackhand sends for `onFailure`. */
  restores?: boolean
  /** It comes from the file that the config maps to its stack. */
  isFromFile?: boolean
  /** For a hook's request that depends on `current`, so that the worker can map it again. */
  mapping?: MappingInput
  /** Why it needs an approval, whatever the target and the policy say. */
  needsApproval?: string
  /** For a request that a rollout sends. */
  rollout?: {
    id: string
    /** The members that it reads, each with the request that planned it and the revision that the rollout gave it. */
    upstreams?: { stack: string; plan: string; revision?: number }[]
    /** The members that read it, and that the rollout goes on to. */
    readers?: string[]
  }
}

/** The action that a request carries out or, if it is a plan, tries out. */
export function intendedAction({ action, planOf }: Pick<ChangeRequest, 'action' | 'planOf'>): Action {
  return action === 'plan' ? (planOf ?? 'apply') : action
}

/** Stands for a secret in an exported document. Intake refuses it, so that it never takes the secret's place. */
export const HIDDEN_VALUE = { 'fn::hidden': true }

export const RESOURCES_REQUIRED =
  'is required: it is the whole desired state. To delete everything, use action "destroy"'

export const HALTED = 'its rollout had halted before it began'

export function staleRevision(expected: number, actual: number): StackhandError {
  return new StackhandError('stale_revision', `the stack is at revision ${actual}, not ${expected}; read it again`)
}
