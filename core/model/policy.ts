import { Environment } from '@marcbachmann/cel-js'
import { z } from 'zod'
import { messageOf } from '../util/errors.ts'
import { filterValues, isPlainObject, mapValues, type Properties } from '../util/json.ts'
import { memoize } from '../util/memoize.ts'
import type { Need } from './record.ts'

export const ruleSchema = z
  .strictObject({
    name: z.string().min(1).describe("The rule's name, which records and the audit log show"),
    when: z.string().min(1).describe('A CEL condition, which is tried on each plan that changes something'),
    deny: z.string().min(1).optional().describe('Refuses the request with this message'),
    approvals: z
      .strictObject({
        count: z.int().min(1).default(1).describe('How many people have to approve the request'),
        role: z.string().optional().describe('Only approvals by people with this role count'),
      })
      .optional(),
  })
  .refine(({ deny, approvals }) => !deny !== !approvals, 'needs either "deny" with a message, or "approvals"')

/** What a rule sees. `docs/guides/policy.md` describes each part. */
export interface Facts {
  requester: { name: string; roles: string[]; groups: string[] }
  channel: string
  action: string
  stack: string
  target: string
  template: string
  resources: ResourceFacts[]
  operation: { resource: string; group: string; count: number; seconds: number; meta: Record<string, string> }
  plan: {
    destructive: boolean
    remediate: boolean
    follow: boolean
    silences: boolean
    changes: { op: string; type: string; name: string; kept: boolean; paths: string[] }[]
  }
}

export interface ResourceFacts {
  name: string
  type: string
  op: string
  /** False while a value waits for an earlier step. */
  known: boolean
  properties: Properties
  job?: Properties
}

export interface Verdict {
  /** The message of each rule that denies. */
  denials: string[]
  needs: Need[]
}

const VARIABLES = {
  requester: 'map',
  channel: 'string',
  action: 'string',
  stack: 'string',
  target: 'string',
  template: 'string',
  resources: 'list',
  operation: 'map',
  plan: 'map',
} satisfies Record<keyof Facts, string>

let environment: Environment | undefined

function cel(): Environment {
  environment ??= Object.entries(VARIABLES).reduce(
    (made, [name, type]) => made.registerVariable(name, type),
    new Environment({ homogeneousAggregateLiterals: false }),
  )
  return environment
}

/** What is wrong with a rule's condition, as far as can be told without a request. */
export function faultIn(condition: string): string | undefined {
  const { valid, type, error } = cel().check(condition)
  if (!valid) return firstLine(error)
  return type === 'bool' || type === 'dyn' ? undefined : `gives a ${type}, and has to give true or false`
}

/** A rule that fails to evaluate denies. While values are unknown, it is first tried without the resources that have them. */
export function evaluatePolicy(rules: z.output<typeof ruleSchema>[], facts: Facts): Verdict {
  const verdict: Verdict = { denials: [], needs: [] }
  const { resources, plan, ...rest } = facts
  const all = {
    ...(forCel(rest) as Facts),
    resources: resources.map(onceForCel),
    plan: { ...(forCel({ ...plan, changes: undefined }) as object), changes: onceForCel(plan.changes) },
  } as Facts
  const knownOnly = { ...all, resources: all.resources.filter(({ known }) => known) }
  for (const { name, when, deny, approvals } of rules) {
    let holds = evaluate(when, all)
    if (holds instanceof Error && knownOnly.resources.length < all.resources.length) holds = evaluate(when, knownOnly)
    if (holds instanceof Error) verdict.denials.push(`the rule "${name}" failed, which denies: ${firstLine(holds)}`)
    else if (holds && approvals)
      verdict.needs.push({ count: approvals.count, role: approvals.role ?? null, reason: name })
    else if (holds) verdict.denials.push(`the rule "${name}" denies this: ${deny}`)
  }
  return verdict
}

function evaluate(condition: string, facts: Facts): boolean | Error {
  try {
    const result: unknown = cel().evaluate(condition, { ...facts })
    return typeof result === 'boolean' ? result : new Error('it did not give true or false')
  } catch (error) {
    return new Error(messageOf(error))
  }
}

/** The rules are tried again as values become known, and nearly all facts are then the same objects as before. */
const onceForCel = memoize<object, unknown>(forCel)

/** To CEL, a JavaScript number is a double. */
export function forCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(forCel)
  if (!isPlainObject(value)) return Number.isSafeInteger(value) ? BigInt(value as number) : value
  return mapValues(
    filterValues(value, (item) => item !== undefined),
    forCel,
  )
}

export function firstLine(error: unknown): string {
  return messageOf(error).split('\n')[0] ?? ''
}
