import { isFinal, type RequestRecord } from '../../core/model/record.ts'
import { badRequest, StackhandError } from '../../core/util/errors.ts'
import { authorsIn, namesOf } from './authors.ts'
import { compare } from './history.ts'
import type { PullRequest } from './host.ts'
import type { RepoContext } from './repo-context.ts'
import { principalName, recordOf } from './repo-context.ts'
import { faultInReviews } from './reviews.ts'
import { planChange, send, type Trigger, withdrawRuns } from './send.ts'
import { changedStacks, previewsOf, type StackChange, type StackFile } from './stack-files.ts'
import type { Account, Pull, StackRun } from './sync-tasks.ts'

interface Diff {
  changes: StackChange[]
  /** The stacks that the branch has changed since the pull request left it. */
  overtaken: string[]
  authors: string[]
}

/** An `unmergedRole` is the config's own word on what unmerged code may do: with `apply` it may, and without it may not. */
function needsReview({ repository }: RepoContext, file: StackFile): boolean {
  return (file.unmergedRole ?? repository.unmergedRole) === undefined
}

/** `runs`, with those of `newer` in the place of any for the same stack. */
function replacing(runs: StackRun[], newer: StackRun[]): StackRun[] {
  return [...runs.filter((run) => !newer.some(({ stack }) => stack === run.stack)), ...newer]
}

/** What can be done with a pull request at its head. Each step notes its runs in `state`. */
export class Proposal {
  readonly repo: RepoContext
  readonly state: Pull
  readonly pull: PullRequest
  private cachedDiff: Diff | undefined

  constructor(repo: RepoContext, state: Pull, pull: PullRequest) {
    this.repo = repo
    this.state = state
    this.pull = pull
  }

  async plan(by?: Account): Promise<void> {
    const { changes, overtaken } = await this.diff()
    const trigger = await this.trigger(by)
    await this.startOver('open')
    for (const { file, isDeleted } of changes) {
      const { stack } = file
      const run = await planChange(this.repo, trigger, { file, isDeleted })
      const note = 'The branch has changed this stack since, and the plan would undo that. Update the pull request.'
      this.state.plans.push(overtaken.includes(stack) && !isDeleted ? { ...run, note } : run)
    }
  }

  /** For a fork, it only finds which stacks a plan would be about. */
  async awaitAsking(): Promise<void> {
    const { changes } = await this.diff()
    await this.startOver('unasked')
    const unasked = { sha: this.pull.head, note: 'It is not planned yet.', isUnasked: true as const }
    this.state.plans = changes.map(({ file: { stack } }) => ({ stack, ...unasked }))
  }

  /** Applies what was planned, unless a stack has changed since. One that is applied or on its way is left alone. */
  async apply(by: Account): Promise<void> {
    const { repo, state } = this
    const { changes, overtaken } = await this.diff()
    const wanted: { file: StackFile; ifRevision: number }[] = []
    for (const { file } of changes.filter(({ isDeleted }) => !isDeleted)) {
      const { stack } = file
      if (overtaken.includes(stack)) throw badRequest(`the branch has changed ${stack} since; update the pull request`)
      const plan = await this.recordAtHead(state.plans, stack)
      const earlier = await this.recordAtHead(state.applies, stack)
      if (plan?.status !== 'succeeded') throw badRequest(`${stack} has no successful plan for this commit`)
      const isUnderWay = earlier && (!isFinal(earlier.status) || earlier.status === 'succeeded')
      if (!isUnderWay || earlier.createdAt < plan.createdAt) wanted.push({ file, ifRevision: plan.revision ?? 0 })
    }
    if (wanted.length === 0) throw badRequest('there is nothing left to apply; only a merge destroys a stack')
    const trigger = await this.trigger(by)
    const guarded = wanted.filter(({ file }) => needsReview(repo, file))
    const fault = guarded.length > 0 && (await faultInReviews(this))
    const allowed = wanted.filter((one) => !fault || !guarded.includes(one))
    for (const { file, ifRevision } of allowed) {
      state.applies = replacing(state.applies, [await send(repo, trigger, file, { action: 'apply', ifRevision })])
    }
    if (!fault) return
    const what = allowed.length > 0 ? `of its stacks, ${guarded.map(({ file }) => file.stack).join(', ')}` : 'it'
    const need = 'an approving review of the latest commit, by someone with write permission who is no author'
    throw new StackhandError('forbidden', `${what} takes ${need}; ${fault}`)
  }

  /** Ends the applies that still wait, if the review that they rested on no longer holds. */
  async withdrawUnreviewed(): Promise<void> {
    const { repo, state } = this
    if (state.phase !== 'open' || state.applies.length === 0 || !(await faultInReviews(this))) return
    const guarded = (await this.diff()).changes.filter(({ file }) => needsReview(repo, file))
    const unreviewed = state.applies.filter(({ stack }) => guarded.some(({ file }) => file.stack === stack))
    await withdrawRuns(repo, unreviewed)
  }

  async preview(by?: Account): Promise<void> {
    const { repo, pull } = this
    for (const file of previewsOf(repo, pull.number, pull.head)) {
      if (await repo.files.find(pull.head, file.path)) await this.changePreview(file, 'apply', by)
    }
  }

  async close(): Promise<void> {
    const { repo, state, pull } = this
    await withdrawRuns(repo, [...state.plans, ...state.applies, ...state.previews])
    for (const file of previewsOf(repo, pull.number, pull.head)) {
      const wasMade = state.previews.some(({ stack }) => stack === file.stack)
      if (wasMade || (await repo.store.stacks.brief(file.stack))) await this.changePreview(file, 'destroy')
    }
  }

  /** Several merges may have been applied at once. */
  async noteMerged(runs: StackRun[]): Promise<void> {
    const { changes } = await this.diff()
    const ours = runs.filter(({ stack }) => changes.some(({ file }) => file.stack === stack))
    this.state.merged = replacing(this.state.merged, ours)
  }

  async authors(by?: Account): Promise<string[]> {
    return [...namesOf(this.pull.author, by ?? null, ...this.state.pushers), ...(await this.diff()).authors]
  }

  private async changePreview(file: StackFile, action: 'apply' | 'destroy', by?: Account): Promise<void> {
    const { repo, state, pull } = this
    const { stack } = file
    const owner = (await repo.store.stacks.brief(stack))?.owner ?? principalName(repo)
    const run =
      owner === principalName(repo)
        ? await send(repo, await this.trigger(by), file, { action })
        : { stack, sha: pull.head, problems: ["a stack of this name is someone else's, and is left alone"] }
    state.previews = replacing(state.previews, [run])
  }

  private async startOver(phase: Pull['phase']): Promise<void> {
    const { repo, state, pull } = this
    await withdrawRuns(repo, [...state.plans, ...state.applies])
    Object.assign(state, { phase, sha: pull.head, plans: [], shownAt: undefined })
  }

  private async trigger(by?: Account): Promise<Trigger> {
    return { state: this.state, sha: this.pull.head, authors: await this.authors(by), askedBy: by?.login }
  }

  private recordAtHead(runs: StackRun[], stack: string): Promise<RequestRecord | undefined> {
    const run = runs.find((one) => one.stack === stack && one.sha === this.pull.head)
    return recordOf(this.repo, run)
  }

  private async diff(): Promise<Diff> {
    if (this.cachedDiff) return this.cachedDiff
    const { repo, pull } = this
    // Once it is merged, the tip has all its commits.
    const tip = pull.isOpen ? await repo.host.tip(repo.repository.branch) : pull.base
    const span = await compare(repo.host, tip, pull.head)
    const [fork, authors] = [span?.fork ?? tip, authorsIn(span)]
    const changes = await changedStacks(repo, fork, pull.head)
    const others = fork === tip ? [] : await changedStacks(repo, fork, tip)
    this.cachedDiff = { changes, overtaken: others.map(({ file }) => file.stack), authors }
    return this.cachedDiff
  }
}
