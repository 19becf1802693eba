import { distance } from 'fastest-levenshtein'

const MAX_SHOWN = 12

function simplify(name: string): string {
  return name.slice(0, 100).toLowerCase().replace(/[_-]/g, '')
}

/** The end of an "unknown name" message: the nearest known name, or else the choices if they are few. */
export function suggest(name: string, known: Iterable<string>): string {
  const choices = [...known]
  const few = choices.length > 0 && choices.length <= MAX_SHOWN
  return didYouMean(name, choices) || (few ? `; the choices are ${choices.join(', ')}` : '')
}

/** Like `suggest`, but with nothing to say when no name is near. */
export function didYouMean(name: string, choices: string[]): string {
  const wanted = simplify(name)
  const [nearest] = choices
    .map((choice) => ({ choice, edits: distance(wanted, simplify(choice)) }))
    .filter(({ edits }) => edits <= Math.max(2, Math.min(3, wanted.length / 3)) && edits < wanted.length)
    .sort((a, b) => a.edits - b.edits)
  return nearest ? `; did you mean "${nearest.choice}"?` : ''
}
