export function shorten(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/\p{Surrogate}$/u, '')}…`
}

export const MOST_NAMES = 10

/** Such as "a, b and 3 more". */
export function someNames(names: string[], most = MOST_NAMES): string {
  const more = names.length - most
  return names.slice(0, most).join(', ') + (more > 0 ? ` and ${more} more` : '')
}
