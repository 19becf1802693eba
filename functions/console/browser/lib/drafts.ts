import { withQuery } from './location.ts'
import type { Values } from './problems.ts'

// What someone has typed into a page's form. It lasts as long as the tab, through Back, a reload and a new sign-in.

/** A form that was opened to try a request again has a draft of its own. */
function keyFor(person: string): string {
  return JSON.stringify(['draft', person, location.pathname, new URLSearchParams(location.search).get('retry')])
}

export function readDraft(person: string): Values | undefined {
  return JSON.parse(sessionStorage.getItem(keyFor(person)) ?? 'null') ?? undefined
}

export function writeDraft(person: string, values: Values): void {
  sessionStorage.setItem(keyFor(person), JSON.stringify(values))
}

/** Once it is sent, the next new form starts empty, while Back still leads to what was typed. */
export function fileDraftUnder(person: string, request: string): void {
  const draft = readDraft(person)
  sessionStorage.removeItem(keyFor(person))
  history.replaceState(history.state, '', withQuery({ retry: request }))
  if (draft) writeDraft(person, draft)
}
