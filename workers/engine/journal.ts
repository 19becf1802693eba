import { sameJson } from '../../core/json.ts'
import type { Run } from '../changes/run.ts'
import { markOutputs } from '../plan/desire.ts'
import { addressOf, claimsOf, type Entry, instanceOf, resourceOf } from '../state/entry.ts'

/** Written before each create and update, so that nothing which a dying run made is forgotten. */
export interface Note {
  /** What the state will say if the write succeeds. Where the server picks the ID, it is empty until then. */
  entry: Entry
  /** The name that the resource had, if this run renames it. */
  formerly?: string
  update: boolean
  /** The objects like it that were there before. */
  lookalikes?: string[]
  done?: boolean
}

/** The state, with whatever the noted writes have really made. */
export async function applyJournal(run: Run, entries: Entry[], notes: Note[]): Promise<Entry[]> {
  let result = entries
  for (const note of notes) {
    const { type, name } = note.entry
    const current = (wanted: string | undefined): Entry | undefined =>
      result.find((entry) => !entry.condemned && entry.type === type && entry.name === wanted)
    const old = current(name) ?? current(note.formerly)
    const made = note.done ? note.entry : await findMade(run, note, result, old)
    if (!made) continue
    const others = result.filter((entry) => entry !== old)
    if (!old) result = [...others, made]
    else if (note.done) {
      const replaced = !note.update && !sameObjects(old, made)
      result = [...others, made, ...(replaced ? [{ ...old, condemned: true }] : [])]
      result = result.map((entry) => renameDependency(entry, addressOf(old), addressOf(made)))
    } else {
      // Whether the write took effect is unknown, so the old inputs stay. Anything new goes unless it is asked for again.
      result = [
        ...others,
        { ...old, unfinished: true },
        ...(sameObjects(old, made) ? [] : [{ ...made, condemned: true }]),
      ]
    }
  }
  return result
}

async function findMade(run: Run, note: Note, entries: Entry[], old: Entry | undefined): Promise<Entry | undefined> {
  const resource = resourceOf(note.entry)
  const context = run.readContext(resource)
  let { id } = note.entry
  if (id === '') {
    const known = new Set([...(note.lookalikes ?? []), ...entries.map((entry) => entry.id)])
    for (const candidate of (await resource.lookalikes?.(note.entry.inputs.values, context)) ?? []) {
      if (known.has(candidate)) continue
      const keys = claimsOf({ ...note.entry, id: candidate }).map((claim) => run.keyOf(resource, claim))
      if (!(await run.store.claims.findClash({ id: '', name: '' }, keys))) id = candidate
    }
    if (id === '') return undefined
  }
  const live = await resource.read(instanceOf({ ...note.entry, id }), context)
  if (!live || (live.objects.length === 0 && !old)) return undefined
  const outputs = markOutputs(resource, live.outputs, note.entry.inputs, note.entry.outputs.secrets)
  return { ...note.entry, id, outputs, unfinished: true }
}

function sameObjects(a: Entry, b: Entry): boolean {
  const keys = (entry: Entry): string[] =>
    claimsOf(entry)
      .map(({ key }) => key)
      .sort()
  return sameJson(keys(a), keys(b))
}

function renameDependency(entry: Entry, from: string, to: string): Entry {
  return { ...entry, dependencies: entry.dependencies.map((address) => (address === from ? to : address)) }
}
