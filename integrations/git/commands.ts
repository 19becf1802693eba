import { didYouMean } from '../../core/input/suggest.ts'
import { badRequest, hasCode, StackhandError } from '../../core/util/errors.ts'
import type { Proposal } from './proposal.ts'
import { callerOf } from './repo-context.ts'
import { branchTask, type Command } from './sync-tasks.ts'

const VERBS = ['plan', 'apply', 'preview']

/** A fork's author could make another commit that starts with the same seven digits. */
export const FORK_DIGITS = 12
const USUAL_DIGITS = 7

/** Carries out a `/stackhand` comment, and reacts to it. Why it is refused goes in our own comment. */
export async function runCommand(proposal: Proposal, command: Command): Promise<void> {
  const { repo, state } = proposal
  const { by, comment } = command
  const error = await execute(proposal, command).then(
    () => undefined,
    (thrown) => (hasCode(thrown, 'bad_request', 'forbidden') ? thrown : Promise.reject(thrown)),
  )
  state.refusal = error && `The command of ${by.login} was not carried out: ${error.message}`
  const event = `${repo.name}#${state.number}: command`
  const { store, hook } = repo
  if (error) await store.receipts.add({ source: hook, outcome: 'refused', event, by: by.login, reason: error.message })
  if (error?.code === 'forbidden') {
    const detail = `${event}: ${error.message}`
    await store.audit.addDenial({ by: `${hook}:${by.login}`, channel: callerOf(repo).channel, detail })
  }
  // It is only a courtesy, and must not make the command run again.
  if (comment) await repo.host.react(state.number, comment, !error).catch(() => {})
  // Whoever runs a check again expects a new one, even if its result is the same.
  else if (state.check?.isComplete) state.check = undefined
}

async function execute(proposal: Proposal, command: Command): Promise<void> {
  const { repo, state } = proposal
  const { words, by } = command
  const [verb = '', named, ...rest] = words
  if (!(await repo.host.canWrite(by))) {
    throw new StackhandError('forbidden', 'it takes write permission on the repository')
  }
  if (!VERBS.includes(verb) || rest.length > 0) {
    throw badRequest(`write /stackhand plan, apply or preview, and then at most a commit${didYouMean(verb, VERBS)}`)
  }
  if (state.phase === 'merged' && verb === 'apply') return applyAgain(proposal, command)
  if (state.phase !== 'open' && state.phase !== 'unasked') {
    throw badRequest(`the pull request is not open for ${repo.repository.branch}`)
  }
  requireHead(proposal, named)
  if (verb === 'plan') return proposal.plan(by)
  if (verb === 'preview') {
    if (repo.repository.previews.length === 0)
      throw badRequest("stackhand's config has no previews for this repository")
    return proposal.preview(by)
  }
  if (!state.shownAt || Date.parse(command.at) < Date.parse(state.shownAt)) {
    throw badRequest('the plan for the latest commit was not there when it was written; read the plan, and ask again')
  }
  return proposal.apply(by)
}

function requireHead({ pull }: Proposal, named: string | undefined): void {
  const digits = pull.isFork ? FORK_DIGITS : USUAL_DIGITS
  if (named === undefined && !pull.isFork) return
  if (named === undefined || named.length < digits) {
    throw badRequest(`name the commit that you have read, by at least ${digits} digits`)
  }
  if (!pull.head.startsWith(named)) throw badRequest('that is not the latest commit of the pull request')
}

/** After a merge it is the branch's tip that is applied, which may be newer. */
async function applyAgain(proposal: Proposal, { by, comment }: Command): Promise<void> {
  const { repo, state } = proposal
  const stacks = [...state.merged, ...state.plans].map(({ stack }) => stack)
  if (stacks.length === 0) throw badRequest('it changed no stack')
  const event = { kind: 'retry', stacks, pull: state.number, authors: await proposal.authors(by), by }
  const seen = { key: `${state.epoch}-${comment}`, ms: 86_400_000 }
  await repo.store.syncTasks.post(branchTask(repo.hook, repo.name, repo.repository.branch), event, seen)
}
