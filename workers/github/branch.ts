import {
  type Branch,
  type BranchNews,
  commitErrand,
  type Pull,
  type PullNews,
  pullErrand,
  pushersOf,
  type Run,
} from '../../core/github/errands.ts'
import { ServiceError, unless } from '../../core/hooks/service-error.ts'
import { unique } from '../../core/json.ts'
import type { Turn } from '../errands/turn.ts'
import { type Feed, feedsAt, touched } from './feeds.ts'
import { namesOf, type PullRequest, spanOf, tipOf, waitForApi } from './history.ts'
import { type Occasion, send } from './send.ts'
import type { Site } from './site.ts'

type Push = Extract<BranchNews, { kind: 'push' }>
type Retry = Extract<BranchNews, { kind: 'retry' }>

/** How many of the new commits are asked for their pull request, at a call each. */
const MOST_TRACED = 30

/** Applies what has changed up to the branch's tip, and never any other commit, whichever deliveries came. */
export async function followBranch(site: Site, turn: Turn<Branch, BranchNews>): Promise<void> {
  const { state, inbox, save } = turn
  const pushes = inbox.filter((news) => news.kind === 'push')
  await forgetApplied(site, state)
  // Some stacks may have been sent for it. If the tip has undone their change, only this way is that seen.
  if (state.next) await advance(site, turn, state.next, pushes)
  const tip = await tipOf(site)
  state.head ??= pushes.length > 0 ? await earliest(site, pushes) : tip
  if (tip !== state.head) await advance(site, turn, tip, pushes)
  const isForcedBack = pushes.some(({ after, isForced }) => isForced && after === tip)
  if (!isForcedBack && pushes.some(({ before }) => before === tip)) waitForApi(turn, `the latest push to ${site.name}`)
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
  const { pulls, authors } =
    touches.length > 0
      ? await originsOf(site, [sha, ...(span?.commits.slice(-MOST_TRACED) ?? [])], pushes)
      : { pulls: [], authors: [] }
  const occasion = { errand: state, sha, authors: [...authors, ...(span?.authors ?? [])] }
  const runs: Run[] = []
  for (const { feed, isDeleted } of touches) runs.push(await change(site, occasion, feed, isDeleted))
  await report(site, state, sha, runs, pulls)
  Object.assign(state, { head: sha, next: undefined })
  await save()
}

async function retry(site: Site, state: Branch, sha: string, { stacks, pull, authors, by }: Retry): Promise<void> {
  const occasion = { errand: state, sha, authors, askedBy: by.login }
  const runs: Run[] = []
  for (const feed of await feedsAt(site, sha)) {
    if (stacks.includes(feed.stack)) runs.push(await change(site, occasion, feed, false))
  }
  await report(site, state, sha, runs, [pull])
}

/** A file holds every earlier change to it too, so the authors of one that was never applied still count. */
async function change(
  site: Site,
  occasion: Occasion & { errand: Branch },
  feed: Feed,
  isDeleted: boolean,
): Promise<Run> {
  const { unapplied = [] } = occasion.errand
  const { stack } = feed
  const authors = unique([...occasion.authors, ...(unapplied.find((one) => one.stack === stack)?.authors ?? [])])
  const why = isDeleted ? 'its file was deleted' : undefined
  const run = await send(site, { ...occasion, authors }, feed, { action: isDeleted ? 'destroy' : 'apply' }, why)
  const left = run.request || run.problems ? [{ stack, request: run.request, authors }] : []
  occasion.errand.unapplied = [...unapplied.filter((one) => one.stack !== stack), ...left]
  return run
}

async function forgetApplied({ store }: Site, state: Branch): Promise<void> {
  const { unapplied = [] } = state
  const areDone = await Promise.all(
    unapplied.map(async ({ request }) => {
      if (!request) return false
      const found = await store.requests.unlessPruned(request)
      return !found || found.record.status === 'succeeded'
    }),
  )
  state.unapplied = unapplied.filter((_, index) => !areDone[index])
}

/** The pull requests that brought these commits, with their authors. Who pushes without one counts as an author. */
async function originsOf(
  site: Site,
  commits: string[],
  pushes: Push[],
): Promise<{ pulls: number[]; authors: string[] }> {
  const [pulls, authors]: [number[], string[]] = [[], []]
  for (const sha of unique([...commits, ...pushes.map(({ after }) => after)])) {
    const found = await site.github.call<PullRequest[]>('GET', 'commits/{sha}/pulls', { sha }).catch(unless(404, 422))
    const merged = found?.filter(({ merged_at, base }) => merged_at && base.ref === site.repository.branch) ?? []
    if (merged.length === 0)
      authors.push(...namesOf(...pushes.filter(({ after }) => after === sha).map(({ by }) => by)))
    for (const { number, user, base, head } of merged.filter((pull) => !pulls.includes(pull.number))) {
      pulls.push(number)
      const { state, inbox } = await site.store.errands.peek<Pull, PullNews>(pullErrand(site.name, number))
      // A squash keeps only one of them.
      const written = (await spanOf(site, base.sha, head.sha))?.authors ?? []
      authors.push(...namesOf(user, ...pushersOf(state, inbox)), ...written)
    }
  }
  return { pulls, authors }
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
