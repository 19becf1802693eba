import type { Page } from '../../core/model/record.ts'
import { type RevisionBrief, revisionBrief, type StackRecord } from '../../core/model/stack.ts'
import { StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type PageWanted, pageOfNumbers } from '../redis/numbered.ts'
import type { Stacks } from './stacks.ts'

type Stack = Pick<StackRecord, 'id'>

// Adds a brief that is missing, unless its revision has been dropped since it was read.
// Keys: revisions, revisionBriefs. Arguments: id, number, sealed. Result: none.
const MEND = script<false>(`
if call('HEXISTS', key.revisions(a.id), a.number) == 1 then call('HSETNX', key.revisionBriefs(a.id), a.number, a.sealed) end
`)

/** What can be told of a stack's revisions without their documents. `Stacks` stores them, and gives one whole. */
export class Revisions extends StorePart<{ stacks: Stacks }> {
  /** Of those that are kept, newest first. */
  numbers({ id }: Stack, wanted: PageWanted = {}): Promise<Page<number>> {
    return pageOfNumbers(this.db, KEYS.revisions(id), wanted)
  }

  /** Leaves out those that are not kept. */
  async briefs({ id }: Stack, numbers: number[]): Promise<RevisionBrief[]> {
    const key = KEYS.revisionBriefs(id)
    const stored = numbers.length > 0 ? await this.db.redis.hmget(key, ...numbers.map(String)) : []
    const briefs: RevisionBrief[] = []
    for (const [at, number] of numbers.entries()) {
      const brief = stored[at] ? this.db.open<RevisionBrief>(stored[at], key) : await this.mend({ id }, number)
      if (brief) briefs.push(brief)
    }
    return briefs
  }

  /** Format 1 has no briefs. */
  private async mend({ id }: Stack, number: number): Promise<RevisionBrief | undefined> {
    const revision = await this.uses.stacks.revision({ id, revision: number })
    if (!revision) return undefined
    const brief = revisionBrief(revision)
    // It only saves work, so a Redis that is full may refuse it.
    await this.db.run(MEND, { id, number, sealed: this.db.seal(brief, KEYS.revisionBriefs(id)) }).catch(() => {})
    return brief
  }
}
