import { z } from 'zod'
import { bytesAsText, bytesOf } from '../../core/util/bytes.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { rawNumber } from '../../core/util/json.ts'
import { changedMeanwhile, type ReadApi, Refusal, type WriteApi } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import { objectName } from '../provider/fields.ts'
import type { Found } from '../provider/resource.ts'
import { MAX_OPERATIONS, readWithOthers } from './key-reads.ts'
import { type Place, placeKey, placeQuery } from './place.ts'

/** A number of 64 bits, which is given as its digits where a JavaScript number would round it. */
type Flags = number | string

export interface Stored {
  Key: string
  Value: string | null
  Flags: Flags
  CreateIndex: number
  ModifyIndex: number
}

export interface Wanted {
  path: string
  value: string
  /** Left out, the key keeps the flags that it has. */
  flags?: Flags
}

interface Operation {
  Verb: 'cas' | 'delete-cas' | 'delete-tree'
  Key: string
  Value?: string
  Flags?: Flags
  Index?: number
}

/** The limit of a value, and of a transaction on the oldest Consul that we support. */
const MAX_BYTES = 512 * 1024

export const PATH_RULE =
  'cannot start with "/" or hold "//" or a "." or ".." step, nor have a leading or trailing space, which Consul would rewrite or refuse'

export function isKeyPath(path: string): boolean {
  return !/^[\s/]|\s$|\/\/|(^|\/)\.\.?(\/|$)/.test(path)
}

/** Consul refuses a URL with any character that Go does not call printable. `objectName` names the control characters. */
const UNPRINTABLE = /[\p{Cf}\p{Co}\p{Zl}\p{Zp}]|(?! )\p{Zs}/u

export const keyPath = objectName
  .refine(isKeyPath, PATH_RULE)
  .refine(
    (path) => !UNPRINTABLE.test(path),
    'cannot hold an invisible character such as a non-breaking space, which Consul would refuse',
  )
export const keyFlags = z
  .unknown()
  .refine((flags) => /^\d+$/.test(String(flags)) && BigInt(String(flags)) < 2n ** 64n, 'must be from 0 to 2^64 - 1')
  .default(0)
  .meta({ type: 'integer', minimum: 0, wide: true }) as z.ZodType<Flags>
export const keyValue = z
  .string()
  .refine((value) => Buffer.byteLength(value) <= MAX_BYTES, "is over Consul's limit of 512 KB for a value")

export function keyClaim(place: Place, path: string): Claim {
  return claimOn(`the Consul key "${path}"`, 'kv', ...placeKey(place), path)
}

export function foundKey(place: Place, { Key, CreateIndex }: Stored, importId = Key): Found {
  return { claim: keyClaim(place, Key), mark: String(CreateIndex), importIds: [importId] }
}

export function textOf({ Value }: Stored): string {
  return bytesAsText(Buffer.from(Value ?? '', 'base64'))
}

export function kvRoute(path: string): string {
  return `/v1/kv/${path.toWellFormed().split('/').map(encodeURIComponent).join('/')}`
}

/** A key counts as missing only when it was asked for alone, since only then is one that the token may not read refused. */
export async function findKey(api: ReadApi, place: Place, path: string): Promise<Stored | Stored[] | undefined> {
  return (await readWithOthers(api, place, path)) ?? api.find<Stored[]>(kvRoute(path), placeQuery(place))
}

export async function readKeys(api: ReadApi, place: Place, paths: string[]): Promise<Map<string, Stored>> {
  const replies = await Promise.all(paths.map((path) => findKey(api, place, path)))
  return byKey(replies.flatMap((reply) => reply ?? []))
}

export async function readTree(api: ReadApi, place: Place, prefix: string, how: 'find' | 'findWhole' = 'find') {
  return byKey((await api[how]<Stored[]>(kvRoute(prefix), { ...placeQuery(place), recurse: true })) ?? [])
}

function byKey(keys: Stored[]): Map<string, Stored> {
  return new Map(keys.map((stored) => [stored.Key, stored]))
}

/** Writes what differs, then deletes. Each key is written only if it is still as it was read. */
export async function writeKeys(
  api: WriteApi,
  place: Place,
  {
    wanted = [],
    stored = new Map(),
    doomed = [],
  }: { wanted?: Wanted[]; stored?: Map<string, Stored>; doomed?: Stored[] },
): Promise<void> {
  const writes = wanted.flatMap(({ path, value, flags }): Operation[] => {
    const now = stored.get(path)
    const [Value, Flags] = [bytesOf(value).toString('base64'), flags ?? now?.Flags ?? 0]
    if (now && (now.Value ?? '') === Value && now.Flags === Flags) return []
    return [{ Verb: 'cas', Key: path, Value, Flags, Index: now?.ModifyIndex ?? 0 }]
  })
  const deletes = doomed.map(({ Key, ModifyIndex }): Operation => ({ Verb: 'delete-cas', Key, Index: ModifyIndex }))
  let batch: Operation[] = []
  let bytes = 0
  for (const operation of [...writes, ...deletes]) {
    const size = Buffer.byteLength(JSON.stringify(operation)) + 16
    if (batch.length === MAX_OPERATIONS || bytes + size > MAX_BYTES) {
      await transact(api, place, batch)
      ;[batch, bytes] = [[], 0]
    }
    if (size > MAX_BYTES) await writeLarge(api, place, operation)
    else [batch, bytes] = [[...batch, operation], bytes + size]
  }
  await transact(api, place, batch)
}

export async function deleteTree(api: WriteApi, place: Place, prefix: string): Promise<void> {
  await transact(api, place, [{ Verb: 'delete-tree', Key: prefix }])
}

/** In base64 a large value overflows a transaction, though Consul can store it. */
async function writeLarge(api: WriteApi, place: Place, { Key, Value = '', Flags, Index }: Operation): Promise<void> {
  const query = { ...placeQuery(place), flags: Flags, cas: Index }
  if (!(await api.put<boolean>(kvRoute(Key), Buffer.from(Value, 'base64'), query))) {
    throw changedMeanwhile(keyClaim(place, Key).title)
  }
}

async function transact(api: WriteApi, place: Place, operations: Operation[]): Promise<void> {
  if (operations.length === 0) return
  const { dc, ns, partition } = placeQuery(place)
  const body = operations.map(({ Flags, ...operation }) => ({
    KV: { ...operation, Flags: Flags && rawNumber(String(Flags)), Namespace: ns, Partition: partition },
  }))
  try {
    await api.put('/v1/txn', body, { dc })
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 409) throw error
    const [{ OpIndex, What }] = (JSON.parse(error.body) as { Errors: [{ OpIndex: number; What: string }] }).Errors
    const { title } = keyClaim(place, operations[OpIndex]?.Key ?? '')
    // A transaction reports each kind of failure with the same status, so only the text tells them apart.
    if (/index is stale/.test(What)) throw changedMeanwhile(title)
    const code = /permission denied/i.test(What) ? 'target_refused' : 'target_rejected'
    throw new StackhandError(code, `Consul refused to write ${title} with the target's token: ${What}`)
  }
}
