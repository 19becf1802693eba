import { z } from 'zod'
import { scalarText } from '../../core/input/as-typed.ts'
import { didYouMean } from '../../core/input/suggest.ts'
import { GROUP_NAME, GROUP_RULE } from '../../core/model/identity.ts'
import type { ParameterValue } from '../../core/model/request.ts'
import { isPlainObject } from '../../core/util/json.ts'
import { isWord, MAX_TEXT_LENGTH, WORD_RULE, whyNotInert } from '../document/literal.ts'
import { subjectOf } from '../kubernetes/subject.ts'

export const parameterSchema = z
  .strictObject({
    type: z.enum(['name', 'text', 'integer', 'boolean', 'team', 'certificateRequest']),
    description: z.string().default(''),
    default: z.string().optional(),
    choices: z.array(z.string()).min(1).optional(),
    pattern: z.string().refine(isPattern, 'is not a regular expression').optional(),
    min: z.int().optional(),
    max: z.int().optional(),
    secret: z.boolean().default(false),
  })
  .refine(({ type, min, max }) => type === 'integer' || (min ?? max) === undefined, 'only an integer has a min or max')
  .refine(({ type, secret }) => type === 'text' || !secret, 'only text can be secret')

export type Parameter = z.output<typeof parameterSchema>

/** Who asks. One who may write any resource anyway may name any team or subject. */
export interface Caller {
  name: string
  groups: string[]
  unrestricted: boolean
}

/** Gives the value as it is stored, or throws a TypeError that says what is wrong and never quotes it. */
export function bindValue(parameter: Parameter, given: unknown, caller?: Caller): ParameterValue {
  if (parameter.secret && isPlainObject(given) && typeof given.secret === 'string' && Object.keys(given).length === 1) {
    return { secret: given.secret }
  }
  const text = scalarText(given)
  if (text === undefined) throw new TypeError(`must be one value${parameter.secret ? ', or { secret: NAME }' : ''}`)
  const fault = faultOf(parameter, text, caller)
  if (fault) throw new TypeError(fault)
  if (parameter.type === 'integer') return Number(text)
  return parameter.type === 'boolean' ? text.toLowerCase() === 'true' : text
}

export function describeParameter(parameter: Parameter): [type: string, byDefault: string, description: string] {
  const { type, min, max, choices, secret, default: byDefault, description } = parameter
  const range = (min ?? max) === undefined ? '' : ` ${min ?? ''}..${max ?? ''}`
  const kind = choices?.join('|') ?? `${secret ? 'secret ' : ''}${type}${range}`
  return [kind, byDefault === undefined ? '(required)' : byDefault || '""', description]
}

function faultOf(parameter: Parameter, text: string, caller: Caller | undefined): string | undefined {
  const { choices, pattern, secret } = parameter
  const ofType = faultOfType(parameter, text, caller?.unrestricted ? undefined : caller)
  if (ofType) return ofType
  if (choices && !choices.includes(text)) {
    return secret ? 'is not one of the choices' : `must be one of ${choices.join(', ')}${didYouMean(text, choices)}`
  }
  return pattern && !new RegExp(`^(?:${pattern})$`, 'u').test(text) ? `must match ${pattern}` : undefined
}

function faultOfType({ type, min, max }: Parameter, text: string, caller: Caller | undefined): string | undefined {
  if (type === 'name') return isWord(text) ? undefined : WORD_RULE
  if (type === 'text') return whyNotInert(text)
  if (type === 'boolean') return /^(true|false)$/i.test(text) ? undefined : 'must be true or false'
  if (type === 'certificateRequest') return faultOfRequest(text, caller)
  if (type === 'team') {
    if (!GROUP_NAME.test(text)) return GROUP_RULE
    return caller && !caller.groups.includes(text)
      ? `must be one of your teams: ${caller.groups.join(', ') || 'you have none'}`
      : undefined
  }
  if (!/^-?\d{1,15}$/.test(text)) return 'must be a whole number'
  if (min !== undefined && Number(text) < min) return `must be at least ${min}`
  return max !== undefined && Number(text) > max ? `must be at most ${max}` : undefined
}

/** Kubernetes takes the subject as a user and groups, so it has to be the caller's own. */
function faultOfRequest(text: string, caller: Caller | undefined): string | undefined {
  const subject = text.length <= MAX_TEXT_LENGTH ? subjectOf(text) : undefined
  if (!subject) return 'must be one PEM block of the type CERTIFICATE REQUEST'
  if (!caller) return undefined
  const { commonNames, groups, alternativeNames } = subject
  const isOwn =
    commonNames.length === 1 && commonNames[0] === caller.name && groups.every((group) => caller.groups.includes(group))
  if (isOwn && alternativeNames.length === 0) return undefined
  return `must be for CN=${caller.name}, with no O but your teams (${caller.groups.join(', ') || 'none'}) and no other names`
}

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text, 'u'))
  } catch {
    return false
  }
}
