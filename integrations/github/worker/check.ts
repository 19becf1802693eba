import type { RestClient } from '../../git/client.ts'
import type { Check } from '../../git/host.ts'
import { CHECK_NAME } from '../../git/publish.ts'
import type { SentCheck } from '../../git/sync-tasks.ts'

export async function saveStatus(api: RestClient, { sha, state, title, url }: Check): Promise<undefined> {
  await api.call('POST', `statuses/${sha}`, { state, context: CHECK_NAME, description: title, target_url: url })
}

/** Only an App can make one. */
export async function saveCheckRun(api: RestClient, check: Check, last: SentCheck | undefined): Promise<number> {
  const { sha, state, title, text, pull } = check
  const isComplete = state !== 'pending'
  if (last?.id && last.sha !== sha && !last.isComplete) {
    await api.call('PATCH', `check-runs/${last.id}`, { status: 'completed', conclusion: 'cancelled' })
  }
  const run = {
    name: CHECK_NAME,
    external_id: pull?.toString(),
    output: { title, summary: text || title },
    ...(isComplete ? { status: 'completed', conclusion: state } : { status: 'in_progress' }),
  }
  // A run that is complete cannot begin again; a new one of the same name takes its place.
  const { id } =
    last?.id && last.sha === sha && (isComplete || !last.isComplete)
      ? await api.call<{ id: number }>('PATCH', `check-runs/${last.id}`, run)
      : await api.call<{ id: number }>('POST', 'check-runs', { head_sha: sha, ...run })
  return id
}
