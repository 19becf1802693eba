import type { Caller } from '../access/caller.ts'

const PAGE = 200

/** The names of the stacks that the caller owns, which it may know of whatever its roles. */
export async function ownStackNames(caller: Caller, after?: string): Promise<string[]> {
  const { store, access } = caller
  const prefilter = {
    mayMatch: (_name: string, owner: string) => owner === access.name,
    hints: { owner: { exact: access.name } },
  }
  const { items, next } = await store.stacks.list(PAGE, after, ({ owner }) => owner === access.name, prefilter)
  return [...items.map(({ brief }) => brief.name), ...(next ? await ownStackNames(caller, next) : [])]
}
