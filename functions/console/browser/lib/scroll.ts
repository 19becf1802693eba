import { amendHistoryEntry, historyEntry } from './history-entry.ts'

/** Browsers limit how often the history may be written. */
const PAUSE_MS = 150
const LONGEST_LOAD_MS = 10_000

/** A browser restores the position before the page has its data, when there is nothing to scroll yet. */
export function keepScrollPositions(): void {
  history.scrollRestoration = 'manual'
  let saving: ReturnType<typeof setTimeout> | undefined
  /** Set while the page may still be growing, and the person has not moved. */
  let holding: ReturnType<typeof setTimeout> | undefined
  const toSaved = (): void => scrollTo(0, historyEntry().scroll ?? scrollY)
  const release = (): void => {
    clearTimeout(holding)
    holding = undefined
  }
  function restore(): void {
    if (historyEntry().scroll) holding = setTimeout(release, LONGEST_LOAD_MS)
    toSaved()
  }

  new ResizeObserver(() => holding && toSaved()).observe(document.body)
  for (const type of ['wheel', 'touchstart', 'pointerdown', 'keydown']) addEventListener(type, release)
  addEventListener('scroll', () => {
    clearTimeout(saving)
    if (!holding) saving = setTimeout(() => amendHistoryEntry({ scroll: scrollY }), PAUSE_MS)
  })
  addEventListener('popstate', () => {
    clearTimeout(saving)
    release()
    restore()
  })
  restore()
}
