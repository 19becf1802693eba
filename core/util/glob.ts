/** Whether text fits a pattern in which `*` is any run of characters. It never backtracks. */
export function fits(pattern: string, text: string): boolean {
  if (pattern === '*') return true
  const [first = '', ...rest] = pattern.split('*')
  const last = rest.pop()
  if (last === undefined) return text === first
  if (!text.startsWith(first)) return false
  let position = first.length
  for (const part of rest) {
    position = text.indexOf(part, position)
    if (position < 0) return false
    position += part.length
  }
  return text.length - last.length >= position && text.endsWith(last)
}

export function fitsAny(patterns: string[], text: string): boolean {
  return patterns.some((pattern) => fits(pattern, text))
}
