// A large value is stored as a list of chunks, and each chunk once for each caller. A document, the plan that quotes
// it, its callback and the next version of all three so share most of their bytes. A small value is sealed as it is.
import { StackhandError } from '../../core/util/errors.ts'
import { checkFormat, type Database, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { cutIntoChunks } from './cut.ts'
import { REFERENCES } from './usage.ts'

/** The length of JSON from which a value is stored in chunks. */
export const LARGE = 16_384

const ID_LENGTH = 24

/** What is sealed in the place of a large value. */
export interface Chunked {
  chunks: string[]
  length: number
}

/** What `references:HOLDER` has of a reference. `bytes` is what its holder keeps elsewhere than in chunks. */
export interface Note {
  caller: string
  bytes: number
  chunks: string[]
}

/** What the Lua function `setReference` takes. */
export interface Reference extends Omit<Note, 'chunks'> {
  /** Sealed, by ID. */
  chunks: Record<string, string>
  note: string
}

/** A request that is stored already, and its sender. */
export interface Holder {
  id: string
  caller: string
}

// Has a request keep chunks until it is pruned. Its first write is a delete, so an attempt can end in a full Redis.
// Keys: request, and those of REFERENCES. Arguments: id, name, reference. Result: none.
const REFER = script<false>(`${REFERENCES}
if call('EXISTS', key.request(a.id)) == 1 then setReference(a.id, a.name, a.reference) end
`)

function referenceTo(chunks: Reference['chunks'], caller: string): Reference {
  return { caller, bytes: 0, chunks, note: versioned({ caller, bytes: 0, chunks: Object.keys(chunks) } satisfies Note) }
}

/** The IDs depend on the caller, so that nobody can tell from their usage what another has stored. */
function split({ keyring }: Database, text: string, caller: string): { chunked: Chunked; reference: Reference } {
  const sealed: Reference['chunks'] = {}
  const chunks = cutIntoChunks(text, keyring).map((chunk) => {
    const id = keyring.digest(`chunk ${JSON.stringify(caller)} ${chunk}`).slice(0, ID_LENGTH)
    sealed[id] ??= keyring.sealText(chunk, KEYS.chunk(id))
    return id
  })
  return { chunked: { chunks, length: text.length }, reference: referenceTo(sealed, caller) }
}

/** For a script that stores the value and sets its reference in one step. */
export function sealInChunks(
  db: Database,
  value: object,
  place: string,
  caller: string,
): { sealed: string; reference?: Reference } {
  const text = versioned(value)
  if (text.length < LARGE) return { sealed: db.keyring.sealText(text, place) }
  const { chunked, reference } = split(db, text, caller)
  return { sealed: db.seal(chunked, place), reference }
}

/** Stores a text's chunks at once. Should what lists them never be stored, they still go with their request. */
export async function storeChunks(db: Database, text: string, { id, caller }: Holder, name?: string): Promise<Chunked> {
  const { chunked, reference } = split(db, text, caller)
  await db.run(REFER, { id, name: name ?? db.keyring.digest(reference.note).slice(0, ID_LENGTH), reference })
  return chunked
}

/** Seals what `versioned` has made of a value of a request, which may be large. */
export async function sealShared(db: Database, text: string, place: string, holder: Holder): Promise<string> {
  return text.length < LARGE ? db.keyring.sealText(text, place) : db.seal(await storeChunks(db, text, holder), place)
}

export function isChunked(value: object): value is Chunked {
  return 'chunks' in value
}

/** Gives nothing once a chunk is gone, as when the value was removed just after its list was read. */
export async function joinChunks({ redis, keyring }: Database, { chunks }: Chunked): Promise<string | undefined> {
  const keys = chunks.map(KEYS.chunk)
  const sealed = await redis.mget(keys)
  return sealed.includes(null) ? undefined : keys.map((key, at) => keyring.openText(sealed[at] ?? '', key)).join('')
}

/** The value that was opened, or the one that it stands for. Gives nothing as `joinChunks` does. */
async function wholeOf<Value extends object>(
  db: Database,
  opened: Value | Chunked,
  place: string,
): Promise<Value | undefined> {
  if (!isChunked(opened)) return opened
  const text = await joinChunks(db, opened)
  return text === undefined ? undefined : checkFormat<Value>(JSON.parse(text), place)
}

export function missingChunk(place: string): StackhandError {
  return new StackhandError('state_unreadable', `${place} is damaged: a part of it is missing from Redis`)
}

/** Like `Database.open`, for a value that may be in chunks. */
export async function openWhole<Value extends object>(db: Database, sealed: string, place: string): Promise<Value> {
  return requireWhole(db, db.open<Value | Chunked>(sealed, place), place)
}

export async function requireWhole<Value extends object>(
  db: Database,
  opened: Value | Chunked,
  place: string,
): Promise<Value> {
  const value = await wholeOf(db, opened, place)
  if (!value) throw missingChunk(place)
  return value
}

/** Reads a field of a hash that may be replaced or removed meanwhile. */
export async function readWhole<Value extends object>(
  db: Database,
  key: string,
  field: string,
  place = key,
): Promise<Value | undefined> {
  for (let before: string | undefined; ; ) {
    const sealed = await db.redis.hget(key, field)
    if (!sealed || sealed === before) return undefined
    const value = await wholeOf(db, db.open<Value | Chunked>(sealed, place), place)
    if (value) return value
    before = sealed
  }
}
