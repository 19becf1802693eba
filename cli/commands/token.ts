import { existsSync } from 'node:fs'
import { StackhandError } from '../../core/errors.ts'
import { ROLES } from '../../core/identity.ts'
import { own } from '../../core/json.ts'
import { Keyring } from '../../core/keyring.ts'
import { withStore } from '../../core/store/inspect.ts'
import type { Tokens } from '../../core/store/tokens.ts'
import { type ConfigOption, configPath, environmentOrDev, loadConfig } from '../settings.ts'
import { print, printTable } from '../terminal.ts'

export async function createToken(name: string, options: ConfigOption & { role?: string[] }): Promise<void> {
  const roles = options.role?.flatMap((role) => role.split(',')) ?? []
  if (roles.length === 0 && !(existsSync(configPath(options)) && own(loadConfig(options, []).config.people, name))) {
    const choices = Object.keys(ROLES).join(', ')
    throw new StackhandError('bad_request', `give --role (${choices}), or list "${name}" under people in the config`)
  }
  print(await withTokens(options, (tokens) => tokens.create(name, roles)))
}

export async function listTokens(options: ConfigOption): Promise<void> {
  const all = await withTokens(options, (tokens) => tokens.list())
  const rows = all.map(({ name, roles, createdAt }) => [name, roles.join(',') || '(from people)', createdAt])
  printTable([['NAME', 'ROLES', 'CREATED'], ...rows])
}

export async function revokeTokens(name: string, options: ConfigOption): Promise<void> {
  const count = await withTokens(options, (tokens) => tokens.revoke(name))
  if (count === 0) throw new StackhandError('not_found', `there is no token named "${name}"`)
  print(`revoked ${count} ${count === 1 ? 'token' : 'tokens'}`)
}

async function withTokens<Result>(options: ConfigOption, work: (tokens: Tokens) => Promise<Result>): Promise<Result> {
  const env = environmentOrDev(options)
  return withStore(env.STACKHAND_REDIS_URL, new Keyring(env.STACKHAND_KEY), async ({ installation, tokens }) => {
    await installation.verify()
    return work(tokens)
  })
}
