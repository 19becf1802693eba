import { isPlainObject } from '../util/json.ts'

export const AS_TYPED = 'fn::asTyped'

/** A number or boolean whose spelling would be lost, such as `1.10`, kept until we know if text is wanted. */
export interface AsTyped {
  [AS_TYPED]: string
}

export function isAsTyped(value: unknown): value is AsTyped {
  return isPlainObject(value) && typeof value[AS_TYPED] === 'string' && Object.keys(value).length === 1
}

export function typedValue({ [AS_TYPED]: text }: AsTyped): string | number | boolean {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true'
  const number = Number(text)
  const losesDigits = /^[-+]?\d+$/.test(text) && !Number.isSafeInteger(number)
  return Number.isFinite(number) && !losesDigits ? number : text
}

/** A scalar as the user wrote it; nothing for anything else. */
export function scalarText(value: unknown): string | undefined {
  if (typeof value === 'string') return value
  if (isAsTyped(value)) return value[AS_TYPED]
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : undefined
}
