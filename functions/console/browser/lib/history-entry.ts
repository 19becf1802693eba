/** What the console keeps with each entry of the browser's history, so that it outlasts Back and a reload. */
export interface HistoryEntry {
  scroll?: number
  /** The cursors of the pages before this one. */
  trail?: string[]
  /** The query with which each list was last seen, by its path. */
  lists?: Record<string, string>
  wasSignedIn?: boolean
}

export const historyEntry = (): HistoryEntry => history.state ?? {}

export function amendHistoryEntry(changes: HistoryEntry): void {
  history.replaceState({ ...historyEntry(), ...changes }, '')
}
