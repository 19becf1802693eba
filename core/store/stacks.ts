import type { Permission, Principal } from '../identity.ts'
import type { Page, StackView } from '../record.ts'
import type { StackDocument } from '../request.ts'
import { hideSecrets, type Marked } from '../secrets.ts'
import { type Database, fencedScript, type Lease } from './database.ts'
import { KEYS } from './keys.ts'

export interface StackRecord extends Omit<StackView, 'outputs'> {
  outputs: Marked
  settings: { callbackUrl?: string }
  /** How often its state has been published, which tells an old copy of the state from the current one. */
  serial?: number
}

/** What a successful apply asked for, with all that is needed to evaluate it again to the same result. */
export interface Revision {
  number: number
  request: string
  author: Principal
  permissions: Permission[]
  document: StackDocument
  /** The results of its data sources, by their place in the document. */
  data: Record<string, Marked>
  /** The last values of the resources in the document that have been released since. */
  released: Record<string, Marked>
  createdAt: string
}

const SAVE = fencedScript<false>(`
call('SET', key.stack(a.lease.stack), a.stack)
call('ZADD', key.stacks, 0, a.lease.stack)
if a.revision then call('HSET', key.revisions(a.id), a.number, a.revision) end
`)

const DROP_REVISIONS = fencedScript<false>(`
for _, number in ipairs(call('HKEYS', key.revisions(a.id))) do
  if tonumber(number) <= a.upTo then call('HDEL', key.revisions(a.id), number) end
end
`)

const REMOVE = fencedScript<false>(`
call('DEL', key.stack(a.lease.stack), key.revisions(a.id))
call('ZREM', key.stacks, a.lease.stack)
`)

export function viewOf({ settings: _, serial: __, outputs, ...stack }: StackRecord): StackView {
  return { ...stack, outputs: hideSecrets(outputs) }
}

export class Stacks {
  private readonly db: Database

  constructor(db: Database) {
    this.db = db
  }

  async get(name: string): Promise<StackRecord | undefined> {
    const sealed = await this.db.redis.get(KEYS.stack(name))
    return sealed ? this.db.open(sealed, KEYS.stack(name)) : undefined
  }

  async revision({ id, revision }: StackRecord): Promise<Revision | undefined> {
    const sealed = await this.db.redis.hget(KEYS.revisions(id), String(revision))
    return sealed ? this.db.open(sealed, KEYS.revisions(id)) : undefined
  }

  names(): Promise<string[]> {
    return this.db.redis.zrangebylex(KEYS.stacks, '-', '+')
  }

  /** In order of name. */
  async list(limit: number, after?: string): Promise<Page<StackView>> {
    const names = await this.db.redis.zrangebylex(KEYS.stacks, after ? `(${after}` : '-', '+', 'LIMIT', 0, limit + 1)
    const stacks = await Promise.all(names.slice(0, limit).map((name) => this.get(name)))
    const next = names.length > limit ? (names[limit - 1] ?? null) : null
    return { items: stacks.filter((stack) => stack !== undefined).map(viewOf), next }
  }

  async save(lease: Lease, stack: StackRecord, revision?: Revision): Promise<void> {
    await this.db.run(SAVE, {
      lease,
      id: stack.id,
      stack: this.db.seal(stack, KEYS.stack(stack.name)),
      number: revision?.number,
      revision: revision && this.db.seal(revision, KEYS.revisions(stack.id)),
    })
  }

  async keepLatestRevisions(lease: Lease, { id, revision }: StackRecord, count: number): Promise<void> {
    if (revision > count) await this.db.run(DROP_REVISIONS, { lease, id, upTo: revision - count })
  }

  async remove(lease: Lease, { id }: StackRecord): Promise<void> {
    await this.db.run(REMOVE, { lease, id })
  }
}
