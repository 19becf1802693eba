import { isAsTyped, scalarText } from '../../core/input/as-typed.ts'
import { LIST_RULE, MAP_RULE, structured } from '../../core/input/structured.ts'
import { didYouMean, suggest } from '../../core/input/suggest.ts'
import { GROUP_NAME, GROUP_RULE } from '../../core/model/identity.ts'
import type { ParameterValue } from '../../core/model/request.ts'
import { messageOf } from '../../core/util/errors.ts'
import { filterValues, isPlainObject, mapChildren, mapValues, own, type Properties } from '../../core/util/json.ts'
import { child, type Path } from '../../core/util/paths.ts'
import { isWord, isWordPath, MAX_TEXT_LENGTH, WORD_PATH_RULE, WORD_RULE, whyNotInert } from '../document/literal.ts'
import { subjectOf } from '../kubernetes/subject.ts'
import { isStructured, type Parameter } from './parameter-schema.ts'

const MAX_MEMBERS = 1000

/** What is wrong with a value, at `path` inside it. It never quotes the value. */
export class ValueError extends TypeError {
  readonly path: Path

  constructor(path: Path, message: string) {
    super(message)
    this.path = path
  }
}

/** Who asks. One who may write any resource anyway may name any team or subject. */
export interface Caller {
  name: string
  groups: string[]
  unrestricted: boolean
}

/** Whether a secret value is `{ secret: NAME }`, which holds only a name and so may be shown. */
export function isNamedSecret(value: unknown): value is { secret: string } {
  return isPlainObject(value) && typeof value.secret === 'string' && Object.keys(value).length === 1
}

/** Gives the value as it is stored, still without the defaults of fields, or throws a `ValueError`. */
export function bindValue(parameter: Parameter, given: unknown, caller?: Caller, path: Path = []): ParameterValue {
  if (isStructured(parameter)) return bindMembers(parameter, path.length === 0 ? parsed(given) : given, caller, path)
  if (parameter.secret && isNamedSecret(given)) return given
  const text = scalarText(given)
  if (text === undefined)
    throw new ValueError(path, `must be one value${parameter.secret ? ', or { secret: NAME }' : ''}`)
  const fault = faultOf(parameter, text, caller)
  if (fault) throw new ValueError(path, fault)
  if (parameter.type === 'integer') return Number(text)
  return parameter.type === 'boolean' ? text.toLowerCase() === 'true' : text
}

function parsed(given: unknown): unknown {
  try {
    return structured(given)
  } catch (error) {
    throw new ValueError([], messageOf(error))
  }
}

function bindMembers(parameter: Parameter, given: unknown, caller: Caller | undefined, path: Path): ParameterValue {
  const { type, of, fields = {}, min = 0, max = MAX_MEMBERS } = parameter
  if (type === 'list' ? !Array.isArray(given) : !isPlainObject(given) || isAsTyped(given))
    throw new ValueError(path, type === 'list' ? LIST_RULE : MAP_RULE)
  const members = of ? (given as Properties) : filterValues(given as Properties, (value) => value !== null)
  const { length } = Object.keys(members)
  if (length < min) throw new ValueError(path, `must have at least ${min} ${min === 1 ? 'item' : 'items'}`)
  if (length > max) throw new ValueError(path, `must have at most ${max} ${max === 1 ? 'item' : 'items'}`)
  const bound = mapChildren(members, (value, step) => {
    // A key may end up in an object's name or in a job file, as in a loop's `each.key`.
    const fault = typeof step === 'string' && faultOfKey(parameter, step)
    if (fault) throw new ValueError(path, `each key ${fault}`)
    const member = of ?? own(fields, String(step))
    if (!member)
      throw new ValueError([...path, step], `there is no such field${suggest(String(step), Object.keys(fields))}`)
    return bindValue(member, value, caller, [...path, step])
  })
  const missing = Object.keys(fields).find(
    (name) => !Object.hasOwn(members, name) && fields[name]?.default === undefined,
  )
  if (missing !== undefined) throw new ValueError([...path, missing], 'is required')
  if (parameter.secret && isNamedSecret(bound))
    throw new ValueError(path, 'cannot have "secret" as its only key; give { secret: NAME } to a member')
  return bound as ParameterValue
}

function faultOfKey({ keys }: Parameter, key: string): string | undefined {
  if (keys === 'path') return isWordPath(key) ? undefined : WORD_PATH_RULE
  return isWord(key) ? undefined : WORD_RULE
}

/** Like `bindValue`, but with each field that was left out at its default. */
export function bindWhole(parameter: Parameter, given: unknown, caller?: Caller): ParameterValue {
  function withDefaults({ of, fields }: Parameter, value: unknown): unknown {
    if (fields)
      return mapValues(fields, (field, name) =>
        withDefaults(field, child(value, name) ?? bindValue(field, field.default)),
      )
    return of ? mapChildren(value, (member) => withDefaults(of, member)) : value
  }
  return bindValue(parameter, withDefaults(parameter, bindValue(parameter, given)), caller)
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
