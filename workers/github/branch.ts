import { type Branch, type BranchNews, commitErrand, pullErrand, type Run } from '../../core/github/errands.ts'
import { ServiceError, unless } from '../../core/hooks/service-error.ts'
import { unique } from '../../core/json.ts'
import type { Turn } from '../errands/turn.ts'
import { feedsAt, touched } from './feeds.ts'
import { namesOf, type PullRequest, spanOf, tipOf } from './history.ts'
import { send } from './send.ts'
import type { Site } from './site.ts'

type Push = Extract<BranchNews, { kind: 'push' }>
type Retry = Extract<BranchNews, { kind: 'retry' }>

/** Applies what has changed up to the branch's tip, and never any other commit, whichever deliveries came. */
export async function followBranch(site: Site, turn: Turn<Branch, BranchNews>): Promise<void> {
  const { state, inbox, save } = turn
  const pushes = inbox.filter((news) => news.kind === 'push')
  // Some stacks may have been sent for it. If the tip has undone their change, only this way is that seen.
  if (state.next) await advance(site, turn, state.next, pushes)
  const tip = await tipOf(site)
  state.head ??= pushes.length > 0 ? await earliest(site, pushes) : tip
  if (tip !== state.head) await advance(site, turn, tip, pushes)
  for (const news of inbox) {
    if (news.kind === 'retry') await retry(site, state, tip, news)
    await save({ handled: 1 })
  }
}

/** Where to start, for a branch that is not known yet. */
async function earliest({ files }: Site, pushes: Push[]): Promise<string | undefined> {
  const { before = '' } = pushes.find((push) => !pushes.some(({ after }) => after === push.before)) ?? {}
  const exists = /[^0]/.test(before) && (await files.list(before, []).catch(unless(404, 422)))
  return exists ? before : undefined
}

async function advance(
  site: Site,
  { state, save }: Turn<Branch, BranchNews>,
  sha: string,
  pushes: Push[],
): Promise<void> {
  const span = state.head ? await spanOf(site, state.head, sha) : undefined
  if (span?.status === 'behind' && !state.next && !pushes.some(({ isForced }) => isForced)) {
    throw new ServiceError(`GitHub gives an older tip of ${site.name} than before, and no forced push was delivered`)
  }
  const from = state.head && (await site.files.list(state.head, []).catch(unless(404, 422))) && state.head
  const touches = await touched(site, from, sha)
  state.next = sha
  await save()
  const { pulls, authors } = touches.length > 0 ? await originsOf(site, sha, pushes) : { pulls: [], authors: [] }
  const occasion = { errand: state, sha, authors: [...authors, ...(span?.authors ?? [])] }
  const runs: Run[] = []
  for (const { feed, isDeleted } of touches) {
    const why = isDeleted ? 'its file was deleted' : undefined
    runs.push(await send(site, occasion, feed, { action: isDeleted ? 'destroy' : 'apply' }, why))
  }
  await report(site, state, sha, runs, pulls)
  Object.assign(state, { head: sha, next: undefined })
  await save()
}

async function retry(site: Site, state: Branch, sha: string, { stacks, pull, authors, by }: Retry): Promise<void> {
  const occasion = { errand: state, sha, authors, askedBy: by.login }
  const runs: Run[] = []
  for (const feed of await feedsAt(site, sha)) {
    if (stacks.includes(feed.stack)) runs.push(await send(site, occasion, feed, { action: 'apply' }))
  }
  await report(site, state, sha, runs, [pull])
}

/** The pull requests that brought these commits, with their authors. Who pushes without one counts as an author. */
async function originsOf(site: Site, tip: string, pushes: Push[]): Promise<{ pulls: number[]; authors: string[] }> {
  const [pulls, authors]: [number[], string[]] = [[], []]
  for (const sha of unique([tip, ...pushes.map(({ after }) => after)])) {
    const found = await site.github.call<PullRequest[]>('GET', 'commits/{sha}/pulls', { sha }).catch(unless(404, 422))
    const merged = found?.filter(({ merged_at, base }) => merged_at && base.ref === site.repository.branch) ?? []
    if (merged.length === 0)
      authors.push(...namesOf(...pushes.filter(({ after }) => after === sha).map(({ by }) => by)))
    for (const { number, user, base, head } of merged) {
      pulls.push(number)
      // A squash keeps only one of them.
      authors.push(...namesOf(user), ...((await spanOf(site, base.sha, head.sha))?.authors ?? []))
    }
  }
  return { pulls: unique(pulls), authors }
}

async function report({ name, store }: Site, state: Branch, sha: string, runs: Run[], pulls: number[]): Promise<void> {
  if (runs.length === 0) {
    const event = `${name} at ${sha.slice(0, 7)}`
    await store.receipts.add({ source: 'github', outcome: 'ignored', event, reason: 'it changes no stack' })
  } else {
    await store.errands.post(commitErrand(state, sha, runs))
    for (const pull of pulls) await store.errands.post(pullErrand(name, pull), { kind: 'merged', runs })
  }
  state.round++
}
