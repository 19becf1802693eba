import { StackhandError } from '../../../core/util/errors.ts'
import { failedWith, unless } from '../../../core/util/service-error.ts'
import type { RestClient } from '../../git/client.ts'
import type { Account } from '../../git/sync-tasks.ts'

interface Team {
  id: number
  name: string
  permission: string
  units_map: Record<string, string> | null
}

const WRITING = ['write', 'admin', 'owner']

export async function canWrite(api: RestClient, { login }: Account): Promise<boolean> {
  const user = encodeURIComponent(login)
  const explain = (need: string) => (error: unknown) => {
    if (!failedWith(error, 403)) return unless(404)(error)
    throw new StackhandError(
      'forbidden',
      `stackhand cannot tell whether ${login} has write permission; its account must ${need}`,
    )
  }
  const own = await api
    .get<{ permission: string }>(`collaborators/${user}/permission`)
    .catch(explain('be an administrator of the repository'))
  if (WRITING.includes(own?.permission ?? '')) return true
  // That answer leaves out what a team may do with the code. A repository of a person has no teams, and answers 405.
  const teams =
    (await api
      .get<Team[] | null>('teams')
      .catch(unless(405))
      .catch(explain('be an administrator of the repository'))) ?? []
  const writers = teams.filter(({ units_map: units }) => WRITING.includes(units?.['repo.code'] ?? ''))
  const answers = await Promise.allSettled(
    writers
      .filter(({ permission }) => !WRITING.includes(permission))
      .map(({ id, name }) => api.get(`/teams/${id}/members/${user}`).catch(explain(`be a member of the team ${name}`))),
  )
  if (answers.some((answer) => answer.status === 'fulfilled' && answer.value)) return true
  for (const answer of answers) if (answer.status === 'rejected') throw answer.reason
  return false
}
