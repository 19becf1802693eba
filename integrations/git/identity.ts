import { type Repository, storedName } from '../../core/config/git-hooks.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Store } from '../../store/store.ts'

/** A name that is given up can be taken by someone else, whose files must not be applied. */
export async function requireSameRepository(
  { store, hook, name, repository }: { store: Store; hook: string; name: string; repository: Repository },
  id: number,
): Promise<void> {
  const expected = await store.repositories.expectedId(storedName(hook, name), id, repository.id)
  if (expected === id) return
  const advice = `if you have made it anew, set "id: ${id}" for it in stackhand's config`
  throw new StackhandError('forbidden', `${name} has the ID ${id}, and not ${expected} as expected; ${advice}`)
}
