import { StackhandError } from '../../core/util/errors.ts'

// Users act through the credentials of their target. They neither get to see one, nor lock stackhand out with it.

/** A provider's settings count as secret by their names, so a short one may be a word that others use too. */
const SHORTEST_CREDENTIAL = 20

/** Gives the test for whether a value is one of these, which may be nested. Servers ignore the case of a UUID. */
export function credentialTest(credentials: unknown): (value: unknown) => boolean {
  const known = new Set(longTextsIn(credentials))
  return (value) => longTextsIn(value).some((text) => known.has(text))
}

function longTextsIn(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(longTextsIn)
  const text = typeof value === 'string' ? value.replace(/^Bearer /i, '').trim() : ''
  return text.length >= SHORTEST_CREDENTIAL ? [text.toLowerCase()] : []
}

export function refusalToRead(): StackhandError {
  return new StackhandError('forbidden', "it would give the target's own credential, which no request may read")
}

export function refusalToManage(title: string, verb: 'imported' | 'changed' | 'deleted'): StackhandError {
  const advice = verb === 'imported' ? '' : '; release it, or first give the target another one'
  return new StackhandError('forbidden', `${title} is the target's own credential, so it cannot be ${verb}${advice}`)
}
