import { unless } from '../../core/util/service-error.ts'
import { hashOf } from '../webhook/payload.ts'
import type { Check, GitHost } from './host.ts'
import type { Pull, SentCheck } from './sync-tasks.ts'

export const CHECK_NAME = 'stackhand'
const MARKER = '<!-- stackhand -->'

/** Makes our one comment on a pull request say this. */
export async function writeComment(
  host: GitHost,
  { number, comment: last }: Pull,
  text: string,
): Promise<Pull['comment']> {
  const body = `${MARKER}\n${text}`
  const hash = hashOf(body)
  if (last?.hash === hash) return last
  // A run may have been cut off between posting it and noting that. Anyone can copy the marker, so the author counts too.
  const { id } = last ?? (await host.ownComments(number)).find((one) => one.body?.startsWith(MARKER)) ?? {}
  const edited = id && (await host.saveComment(number, body, id).catch(unless(404)))
  const comment = edited || (await host.saveComment(number, body))
  return { id: comment.id, hash, at: comment.updated_at }
}

/** Makes a commit's check say this. */
export async function writeCheck(host: GitHost, check: Check, last: SentCheck | undefined): Promise<SentCheck> {
  const { sha, state, title, text } = check
  const hash = hashOf(JSON.stringify([sha, state, title, host.hasLongChecks === true && text]))
  if (last?.hash === hash) return last
  return { sha, hash, isComplete: state !== 'pending', id: await host.saveCheck(check, last) }
}
