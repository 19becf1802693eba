import type { Command } from 'commander'
import type { Page } from '../../core/model/record.ts'
import type { SessionView } from '../../services/access/sessions.ts'
import { connectClient } from '../connect.ts'
import { reporting } from '../options.ts'
import { print, printList } from '../terminal.ts'

export function addSessionCommands(program: Command): void {
  const session = program.command('session').description('manage sign-ins to the console')
  reporting(session, 'list', 'show who is signed in').action(async ({ json }) => {
    const { items } = await connectClient().get<Page<SessionView>>('/v1/sessions')
    const headings = ['ID', 'NAME', 'SIGNED IN WITH', 'STARTED', 'EXPIRES']
    printList(items, json, headings, (one) => [one.id, one.name, one.email ?? one.token, one.startedAt, one.expiresAt])
  })
  session
    .command('end <name-or-id>')
    .description('end one session by its ID, or every session of a name or address')
    .action(async (wanted) => {
      const path = `/v1/sessions/${encodeURIComponent(wanted)}/end`
      const { ended } = await connectClient().post<{ ended: number }>(path, {})
      print(`ended ${ended} ${ended === 1 ? 'session' : 'sessions'}`)
    })
}
