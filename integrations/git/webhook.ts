import { type GitHook, repositoryNamed, storedName } from '../../core/config/git-hooks.ts'
import type { SyncTask } from '../../store/outbox/deliveries.ts'
import type { Delivery } from '../common/delivery.ts'
import { hashOf, parseBody } from '../webhook/payload.ts'
import { requireSameRepository } from './identity.ts'
import { type HostEvent, IRRELEVANT, type Notice, type WebhookFormat } from './notice.ts'
import { type BranchEvent, branchTask, candidateTask, type PullEvent, pullTask } from './sync-tasks.ts'

/** People can have a webhook delivered again for some days. A later replay only makes a worker look, unless it is a command. */
const SEEN_MS = 7 * 86_400_000

type Meaning = { ignored: string } | { task: SyncTask; inboxEvent?: BranchEvent | PullEvent }

/** A git host's webhook entry. It only schedules the task of the branch or pull request that a delivery is about. */
export async function receiveFromGitHost(
  delivery: Delivery,
  settings: GitHook,
  format: WebhookFormat,
): Promise<Response> {
  const { name: hook, store, bytes, note } = delivery
  await format.verify(delivery, settings)
  const notice = format.read(parseBody(bytes))
  const [event, by] = [notice && describe(notice), notice?.sender.login]
  const ignore = async (reason: string): Promise<Response> => {
    await note({ outcome: 'ignored', event, by, reason })
    return Response.json({ results: [{ outcome: 'ignored', reason }] })
  }
  if (!notice) return ignore('it is about no repository, or is no event that stackhand knows')
  const [name, repository] = repositoryNamed(settings, notice.repository.name) ?? []
  if (!name || !repository) return ignore(`it is not under hooks.${hook}.repositories`)
  await requireSameRepository({ store, hook, name, repository }, notice.repository.id)
  const meaning = meaningOf(notice, hook, name, repository.branch)
  if ('ignored' in meaning) return ignore(meaning.ignored)
  const seen = { key: storedName(hook, hashOf(bytes)), ms: SEEN_MS }
  const outcome = (await store.syncTasks.post(meaning.task, meaning.inboxEvent, seen)) ? 'accepted' : 'duplicate'
  await note({ outcome, event, by })
  return Response.json({ results: [{ outcome }] }, { status: outcome === 'accepted' ? 202 : 200 })
}

function describe({ repository: { name }, event }: Notice): string {
  if (event.kind === 'push') return `${name}: push of ${event.after.slice(0, 7)} to ${event.ref}`
  if (event.kind === 'candidate') return `${name}: merge queue at ${event.sha.slice(0, 7)}`
  if (event.kind === 'rerun') return `${name}: re-run at ${event.sha.slice(0, 7)}`
  return event.number === undefined ? name : `${name}#${event.number}: ${event.action}`
}

function meaningOf({ event, sender }: Notice, hook: string, name: string, branch: string): Meaning {
  const forPull = (number: number, inboxEvent: PullEvent): Meaning => ({
    task: pullTask(hook, name, number),
    inboxEvent,
  })
  const forBranch = (inboxEvent: BranchEvent): Meaning => ({ task: branchTask(hook, name, branch), inboxEvent })
  if ('ref' in event && event.ref !== `refs/heads/${branch}`) return { ignored: `only ${branch} is applied` }
  switch (event.kind) {
    case 'push': {
      const { before, after, isForced, isDeleted } = event
      if (isDeleted || !/[^0]/.test(after)) return { ignored: 'a deleted branch destroys nothing' }
      return forBranch({ kind: 'push', before, after, isForced, by: sender })
    }
    case 'change':
      return forPull(event.number, {
        kind: 'change',
        at: event.at,
        head: event.head,
        pusher: event.isPush ? sender : undefined,
      })
    case 'review':
      return forPull(event.number, { kind: 'review' })
    case 'comment': {
      const words = wordsOf(event)
      if (!words) return { ignored: IRRELEVANT.comment }
      if (!(Date.now() - Date.parse(event.at) <= SEEN_MS)) return { ignored: 'the command is over 7 days old' }
      return forPull(event.number, { kind: 'command', words, comment: event.id, at: event.at, by: event.by })
    }
    case 'candidate':
      return { task: candidateTask(hook, name, event.sha, event.base) }
    case 'rerun': {
      const pull = event.pulls.find((one) => (one.branch ?? branch) === branch)
      if (!pull) return forBranch({ kind: 'rerun', sha: event.sha, by: sender })
      return forPull(pull.number, {
        kind: 'command',
        words: ['plan', event.sha],
        at: new Date().toISOString(),
        by: sender,
      })
    }
    default:
      return { ignored: event.reason }
  }
}

/** What follows `/stackhand` on a comment's first line. */
function wordsOf({ body }: Extract<HostEvent, { kind: 'comment' }>): string[] | undefined {
  const [line = ''] = body.trim().split('\n', 1)
  const [slash, ...words] = line.slice(0, 200).toLowerCase().replaceAll('`', '').trim().split(/\s+/)
  return slash === '/stackhand' ? words : undefined
}
