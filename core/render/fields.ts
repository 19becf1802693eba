import { readableFields, type Shape } from '../input/shape.ts'

/** One line for each field, at any depth. */
export function fieldLines(shape: Shape, prefix = ''): string[] {
  return readableFields(shape).flatMap((name) => {
    const field = shape.properties?.[name] ?? {}
    const notes = [
      typeOf(field),
      shape.required?.includes(name) && 'required',
      field.replaces && 'a change replaces it',
      field.secret && 'secret',
      field.default && typeof field.default !== 'object' && `default ${JSON.stringify(field.default)}`,
    ]
    const line = `  ${prefix}${name} (${notes.filter(Boolean).join(', ')}) ${field.description?.replace(/\s+/g, ' ') ?? ''}`
    const inner = field.items ? fieldLines(field.items, `${prefix}${name}[].`) : fieldLines(field, `${prefix}${name}.`)
    return [line.trimEnd(), ...inner]
  })
}

function typeOf({ type = 'any', enum: choices, items, properties }: Shape): string {
  if (choices) return choices.join(' | ')
  if (items) return `list of ${typeOf(items)}`
  return type === 'object' && !properties ? 'map' : String(type)
}
