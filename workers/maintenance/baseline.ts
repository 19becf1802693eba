import { own, unique } from '../../core/util/json.ts'
import type { StateBackend } from '../state/backend.ts'
import { isOver, NOTICES_KEPT_MS, stackOfNotice } from '../state/notices.ts'

/** What a scan of all stacks has seen. */
export interface Scanned {
  /** A Redis that has this is no older than the scan. */
  token: string
  /** By `performance.now()`. */
  beganAt: number
  disconnections: number
  /** Listed before the versions. */
  notices: string[]
  versions: Record<string, string>
  /** The stacks that it could not find to be current. */
  unsettled: string[]
}

/** A scan of all stacks that found nothing lacking in Redis. For a while, only what has changed since needs a look. */
export class Baseline {
  readonly token: string
  readonly disconnections: number
  private readonly beganAt: number
  private readonly unsettled: string[]
  /** The notices whose publication is reflected in the scan, or in `changed`. */
  private readonly heeded = new Set<string>()
  private readonly changed: Record<string, string> = {}

  constructor({ token, beganAt, disconnections, notices, versions, unsettled }: Scanned) {
    this.token = token
    this.disconnections = disconnections
    this.beganAt = beganAt
    this.unsettled = unsettled
    this.heed(notices, versions)
  }

  /** The version of each state that has changed since the scan, or nothing if a notice may have been dropped by now. */
  async changes(backend: StateBackend): Promise<Record<string, string> | undefined> {
    const notices = (await backend.notices()).filter((notice) => !this.heeded.has(notice))
    if (performance.now() - this.beganAt > NOTICES_KEPT_MS / 2) return undefined
    const versions = await backend.versions(unique([...notices.map(stackOfNotice), ...this.unsettled]))
    this.heed(notices, versions)
    return Object.assign(this.changed, versions)
  }

  private heed(notices: string[], versions: Record<string, string>): void {
    for (const notice of notices) if (isOver(notice, own(versions, stackOfNotice(notice)))) this.heeded.add(notice)
  }
}
