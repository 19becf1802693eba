import type { RequestHead } from '../../store/requests/requests.ts'
import type { Store } from '../../store/store.ts'

/** Whether a later request has done what this failed one was for, or has made that moot. */
export async function isFixed({ requests }: Store, failed: RequestHead): Promise<boolean> {
  const wanted = {
    stack: failed.stack,
    status: 'succeeded',
    since: Date.parse(failed.createdAt),
    limit: 1,
    extent: 'none',
  } as const
  const { items } = await requests.list(wanted, (later) => later.createdAt > failed.createdAt && fixes(later, failed))
  return items.length > 0
}

function fixes(later: RequestHead, failed: RequestHead): boolean {
  const isSame = later.action === failed.action && later.purpose === failed.purpose
  const wasAboutObjects = deploys(failed) || failed.purpose === 'repair' || failed.purpose === 'auto_rollback'
  return isSame || later.action === 'destroy' || (wasAboutObjects && deploys(later))
}

/** An automatic rollback is left out, since whoever sent the change still has to learn that it failed. */
function deploys({ action, purpose }: RequestHead): boolean {
  return (action === 'apply' || action === 'rollback') && (purpose === undefined || purpose === 'upgrade')
}
