import type { SyncContext } from '../common/sync-context.ts'
import { runCommand } from './commands.ts'
import type { PullRequest } from './host.ts'
import { Proposal } from './proposal.ts'
import { type RepoContext, waitForApi } from './repo-context.ts'
import { reportPull } from './report.ts'
import { type Pull, type PullEvent, pushersOf, requestsOf, type StackRun } from './sync-tasks.ts'

/** Brings a pull request's plans and previews up to its head, carries out its commands, and says how it all stands. */
export async function followPull(repo: RepoContext, task: SyncContext<Pull, PullEvent>): Promise<void> {
  const { state, inbox, save } = task
  const endRound = (handled: number): Promise<void> => {
    state.round++
    const runs: StackRun[] = [...state.plans, ...state.applies, ...state.previews, ...state.merged]
    return save({ handled, watches: requestsOf(runs) })
  }
  if (inbox.length > 0) {
    state.pushers = pushersOf(state, inbox)
    const pull = await repo.host.pull(state.number)
    if (inbox.some((event) => event.kind === 'change' && Date.parse(event.at ?? '') > Date.parse(pull.updatedAt))) {
      waitForApi(repo, `the latest change to ${repo.name}#${state.number}`)
    }
    state.pushed = pushOf(pull, state, inbox)
    const proposal = new Proposal(repo, state, pull)
    if (await catchUp(proposal)) await endRound(0)
    for (const event of inbox) {
      if (event.kind === 'command') await runCommand(proposal, event)
      if (event.kind === 'review') await proposal.withdrawUnreviewed()
      if (event.kind === 'merged') await proposal.noteMerged(event.runs)
      await endRound(1)
    }
  }
  await reportPull(repo, state, save)
}

/** Without the delivery that brought the head, the pull request's last update is the latest that it can have come. */
function pushOf({ head: sha, updatedAt }: PullRequest, { pushed }: Pull, inbox: PullEvent[]): Pull['pushed'] {
  const event = inbox.filter((one) => one.kind === 'change').findLast(({ head }) => head === sha)
  if (event) return { sha, at: event.pusher && event.at }
  return pushed?.sha === sha ? pushed : { sha, at: updatedAt }
}

/** Says whether there was anything to do. */
async function catchUp(proposal: Proposal): Promise<boolean> {
  const { repo, state, pull } = proposal
  const { name, repository, store } = repo
  const ignore = (reason: string): Promise<void> =>
    store.receipts.add({ source: repo.hook, outcome: 'ignored', event: `${name}#${pull.number}`, reason })
  const isForUs = pull.branch === repository.branch
  const wasOpen = state.phase === 'open' || state.phase === 'unasked'
  if (!pull.isOpen || !isForUs) {
    if (state.phase && !wasOpen) return false
    if (!isForUs) await ignore(`it is not for ${repository.branch}`)
    await proposal.close()
    state.phase = pull.isMerged && isForUs ? 'merged' : 'closed'
    return true
  }
  if (wasOpen && state.sha === pull.head) return false
  state.refusal = undefined
  if (pull.isFork) {
    await proposal.awaitAsking()
    await ignore('it is from a fork, so nothing runs until someone asks')
    return true
  }
  await proposal.plan()
  await proposal.preview()
  if (state.plans.length + state.previews.length === 0) await ignore('it changes no stack')
  return true
}
