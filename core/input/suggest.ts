import { distance } from 'fastest-levenshtein'

const MOST_SHOWN = 12

function simplify(name: string): string {
  return name.slice(0, 100).toLowerCase().replace(/[_-]/g, '')
}

/** The end of an "unknown name" message: the nearest known name, or else the choices if they are few. */
export function suggest(name: string, known: Iterable<string>): string {
  const choices = [...known]
  const wanted = simplify(name)
  const [nearest] = choices
    .map((choice) => ({ choice, edits: distance(wanted, simplify(choice)) }))
    .filter(({ edits }) => edits <= Math.max(2, Math.min(3, wanted.length / 3)) && edits < wanted.length)
    .sort((a, b) => a.edits - b.edits)
  if (nearest) return `; did you mean "${nearest.choice}"?`
  return choices.length > 0 && choices.length <= MOST_SHOWN ? `; the choices are ${choices.join(', ')}` : ''
}
