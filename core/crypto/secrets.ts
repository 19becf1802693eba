import type { Properties } from '../util/json.ts'
import { parsePattern, replaceAt } from '../util/paths.ts'

export const HIDDEN = '[secret]'

/** Plain values, with the places in them that are secret written as patterns such as `keys[*].value`. */
export interface WithSecrets {
  values: Properties
  secrets: string[]
}

export function replaceSecrets({ values, secrets }: WithSecrets, replace: (secret: unknown) => unknown): Properties {
  // Outer places go first; what `replace` makes of them hides the inner ones.
  const patterns = secrets.map((text) => parsePattern(text) ?? []).sort((a, b) => a.length - b.length)
  return patterns.reduce<unknown>((result, pattern) => replaceAt(result, pattern, replace), values) as Properties
}

export function hideSecrets(values: WithSecrets): Properties {
  return replaceSecrets(values, () => HIDDEN)
}

/** Anything shorter turns up in ordinary words, so that hiding it would garble a message and give it away. */
const SHORTEST_SECRET = 4
/** Up to this many, a search for each is faster than one pass through the text. */
const FEW_FORMS = 64

/** Removes known secrets from text that others wrote, such as a server's error, which may quote what it was sent. */
export class Redactor {
  private readonly forms = new Set<string>()
  /** The lengths that the forms have, by how they begin. */
  private readonly lengths = new Map<number, Set<number>>()

  learn(secret: unknown): void {
    if (typeof secret === 'object' && secret !== null) {
      for (const item of Object.values(secret)) this.learn(item)
    } else if (typeof secret === 'string' || typeof secret === 'number') {
      const text = String(secret).toWellFormed()
      if (text.length < SHORTEST_SECRET || this.forms.has(text)) return
      const lines = text.split('\n').map((line) => line.trim())
      const encoded = [
        JSON.stringify(text).slice(1, -1),
        encodeURIComponent(text),
        Buffer.from(text).toString('base64'),
      ]
      this.recall([text, ...encoded, ...lines].filter((form) => form.length >= SHORTEST_SECRET))
    }
  }

  learnSecretsIn(values: WithSecrets): void {
    replaceSecrets(values, (secret) => this.learn(secret))
  }

  /** What it has learnt beyond `others`, for `recall` in another process. Whoever stores this has to seal it. */
  export(others: unknown): string[] {
    const known = new Redactor()
    known.learn(others)
    return [...this.forms].filter((form) => !known.forms.has(form))
  }

  recall(forms: string[]): void {
    for (const form of forms) {
      const start = startAt(form, 0)
      this.forms.add(form)
      this.lengths.set(start, (this.lengths.get(start) ?? new Set<number>()).add(form.length))
    }
  }

  clean(text: string): string {
    const present = this.formsIn(text).sort((a, b) => b.length - a.length)
    return present.reduce((cleaned, form) => cleaned.replaceAll(form, HIDDEN), text)
  }

  private formsIn(text: string): string[] {
    if (this.forms.size <= FEW_FORMS) return [...this.forms].filter((form) => text.includes(form))
    const found = new Set<string>()
    for (let at = 0; at <= text.length - SHORTEST_SECRET; at++) {
      const lengths = this.lengths.get(startAt(text, at))
      if (!lengths) continue
      for (const length of lengths) {
        const part = text.slice(at, at + length)
        if (this.forms.has(part)) found.add(part)
      }
    }
    return [...found]
  }
}

/** A number for the characters that even the shortest secret has. Other characters may give the same. */
function startAt(text: string, at: number): number {
  let start = 0
  for (let next = at; next < at + SHORTEST_SECRET; next++) start = (start << 7) | (text.charCodeAt(next) & 0x7f)
  return start
}
