import { rolloutError } from '../../core/lifecycle/rollout-record.ts'
import { isFinal, isSettled, type RequestRecord } from '../../core/model/record.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import type { Member, Phase, Rollout, RolloutPlan, Sent } from '../../core/model/rollout.ts'
import { hasCode } from '../../core/util/errors.ts'
import type { SyncContext } from '../../integrations/common/sync-context.ts'
import { enqueue, type Source } from '../../services/requests/enqueue.ts'

const PHASES: Phase[] = ['plan', 'apply', 'rollback']
const PRUNED = rolloutError('interrupted', 'its request is no longer stored')

export const isOpen = (sent: Sent | undefined): sent is Sent => sent !== undefined && !isFinal(sent.status)

/** One look at a rollout, in which it sends whatever is due. It changes `rollout` in place, and can be repeated. */
export class Pass {
  readonly task: SyncContext<object>
  readonly rollout: Rollout
  /** The requests that the stored rollout does not know yet. */
  readonly sent: string[] = []
  /** The plan to store, once it is made. */
  shown: RolloutPlan | undefined
  /** Its sender has too many open requests, so some were not sent. */
  isThrottled = false
  private readonly byName: Map<string, Member>

  constructor(task: SyncContext<object>, rollout: Rollout) {
    this.task = task
    this.rollout = rollout
    this.byName = new Map(rollout.members.map((member) => [member.stack, member]))
  }

  upstreamsOf({ upstreams }: Member): Member[] {
    return upstreams.flatMap((name) => this.byName.get(name) ?? [])
  }

  readersOf({ stack }: Member): Member[] {
    return this.rollout.members.filter(({ upstreams }) => upstreams.includes(stack))
  }

  openRequests(): Sent[] {
    return this.rollout.members.flatMap((member) => PHASES.map((phase) => member[phase]).filter(isOpen))
  }

  /** Brings what it knows of its open requests up to date. Gives those that have ended. */
  async refresh(): Promise<Set<Sent>> {
    const { rollouts, requests } = this.task.store
    const open = this.openRequests()
    const statuses = await rollouts.statuses(open.map(({ id }) => id))
    const updates = open.map(async (sent, at) => {
      const { status, isHeld } = statuses[at] ?? {}
      if (status && !isHeld && !isSettled(status)) return Object.assign(sent, { status, waiting: undefined })
      const record = (await requests.unlessPruned(sent.id, 'brief'))?.record
      return Object.assign(sent, record ? summaryOf(record) : { status: 'failed', error: PRUNED, wrote: true })
    })
    return new Set((await Promise.all(updates)).filter(({ status }) => isFinal(status)))
  }

  /** Sends a member's request, unless a pass that was cut off has done so. */
  async send(member: Member, phase: Phase, request: ChangeRequest, approved?: Source['approved']): Promise<void> {
    const { id, principal, channel } = this.rollout
    const idempotency = this.keyOf(member, phase)
    const sender = { principal, channel, idempotency, approved, origin: `rollout ${id}`, syncLease: this.task.lease }
    try {
      const { id } = await enqueue(this.task, sender, () => ({ request, owner: member.owner }))
      this.note(member, phase, id)
    } catch (error) {
      if (!hasCode(error, 'queue_full')) throw error
      this.isThrottled = true
    }
  }

  /** Finds the requests that a pass sent just before it was cut off, or overtaken by a decision. */
  async findLost(members: Member[], phase: Phase): Promise<void> {
    const lookups = members.map(async (member) => {
      if (member[phase]) return
      const id = await this.task.store.admission.earlier(this.rollout.principal, this.keyOf(member, phase))
      if (id) this.note(member, phase, id)
    })
    await Promise.all(lookups)
  }

  private note(member: Member, phase: Phase, id: string): void {
    member[phase] = { id, status: 'queued' }
    this.sent.push(id)
  }

  private keyOf({ stack, basis = '' }: Member, phase: Phase): { key: string; body: string } {
    return { key: `${this.rollout.id} ${phase} ${stack} ${basis}`, body: '' }
  }
}

function summaryOf(record: RequestRecord): Omit<Sent, 'id'> {
  const { action, status, waiting, plan, revision, error, destructive, changes, unfinished, decision } = record
  const wrote = action !== 'plan' && (changes.length > 0 || unfinished.some(({ state }) => state === 'failed'))
  const isSkipped = status === 'cancelled' && !decision && !wrote
  return {
    status,
    plan,
    revision,
    destructive,
    waiting: waiting?.message,
    error: error ?? undefined,
    differs: (action === 'plan' && changes.length > 0) || undefined,
    wrote: wrote || undefined,
    isSkipped: isSkipped || undefined,
  }
}
