import { existsSync } from 'node:fs'
import { Keyring } from '../../core/crypto/keyring.ts'
import { BUILT_IN_ROLES, roleNames } from '../../core/model/roles.ts'
import { badRequest, StackhandError } from '../../core/util/errors.ts'
import { own } from '../../core/util/json.ts'
import type { Tokens } from '../../store/admin/tokens.ts'
import { withStore } from '../../store/maintenance/inspect.ts'
import { type ConfigOption, configPath, environment, environmentOrDev, loadConfig } from '../settings.ts'
import { print, printList } from '../terminal.ts'

interface CreateOptions extends ConfigOption {
  role?: string[]
  group?: string[]
  expires?: string
}

export async function createToken(name: string, options: CreateOptions): Promise<void> {
  const [roles = [], groups = []] = [options.role, options.group].map((given) =>
    given?.flatMap((one) => one.split(',')),
  )
  const isBuiltIn = roles.length > 0 && roles.every((role) => Object.hasOwn(BUILT_IN_ROLES, role))
  const config = !isBuiltIn && existsSync(configPath(options)) ? loadConfig(options, []).config : undefined
  const known = roleNames(config?.roles ?? {})
  if (roles.length === 0 && !own(config?.people, name)) {
    throw badRequest(`give --role (${known.join(', ')}), or list "${name}" under people in the config`)
  }
  print(await withTokens(options, (tokens) => tokens.create(name, roles, { groups, expires: options.expires, known })))
}

export async function listTokens(options: ConfigOption): Promise<void> {
  const all = await withTokens(options, (tokens) => tokens.list())
  printList(all, false, ['NAME', 'ROLES', 'GROUPS', 'CREATED', 'EXPIRES', 'ID', 'MADE BY'], (token) => {
    const { id, name, roles, groups, madeBy, createdAt, expiresAt } = token
    return [name, roles.join(',') || '(from people)', groups.join(','), createdAt, expiresAt, id, madeBy]
  })
}

export async function revokeTokens(nameOrId: string, options: ConfigOption): Promise<void> {
  const count = await withTokens(options, (tokens) => tokens.revoke(nameOrId))
  if (count === 0) throw new StackhandError('not_found', `there is no token named "${nameOrId}", nor one with that ID`)
  print(`revoked ${count} ${count === 1 ? 'token' : 'tokens'}`)
}

export function printPassphrase(options: ConfigOption): void {
  print(new Keyring(environment(options).STACKHAND_KEY).statePassphrase())
}

async function withTokens<Result>(options: ConfigOption, action: (tokens: Tokens) => Promise<Result>): Promise<Result> {
  const env = environmentOrDev(options)
  return withStore(env.STACKHAND_REDIS_URL, new Keyring(env.STACKHAND_KEY), async ({ installation, tokens }) => {
    await installation.verify()
    return action(tokens)
  })
}
