import { isUtf8 } from 'node:buffer'
import { escapeText } from '../../core/input/embed-files.ts'
import { badRequest, StackhandError } from '../../core/util/errors.ts'
import { keyPath, PATH_RULE, readTree, type Stored, textOf } from '../../stacks/consul/kv.ts'
import type { ReadApi } from '../../stacks/provider/api.ts'
import { type Discovery, type Draft, imported, type SecretHandling, type SideFiles, validName } from './draft.ts'
import { looksSecret, someOf } from './secrets.ts'

/** The keys under a folder of Consul. `shop` means `shop/`, and so not `shopping/`. */
export function findPrefix(api: ReadApi, given: string, secrets: SecretHandling): Discovery {
  const prefix = given.replace(/^\//, '').replace(/\/?$/, '/')
  if (!keyPath.safeParse(prefix).success) {
    throw badRequest(`--consul-prefix "${given}" cannot be empty, and ${PATH_RULE}`)
  }
  const name = `consul_prefix.${prefix.slice(0, -1).replaceAll('/', '.')}`
  return {
    stack: validName(name, prefix.includes('.') ? prefix : name),
    draft: async (files) => draftKeys(prefix, [...(await readTree(api, {}, prefix)).values()], files, secrets),
  }
}

function draftKeys(prefix: string, stored: Stored[], files: SideFiles, secrets: SecretHandling): Draft {
  if (stored.length === 0) throw new StackhandError('not_found', `the target's token sees no key under "${prefix}"`)
  const isSecret = (key: Stored): boolean => secrets !== 'plain' && looksSecret(key.Key, textOf(key))
  const entry = (key: Stored, path: string): { path: string; value: unknown; flags?: Stored['Flags'] } => ({
    path: escapeText(path),
    value: isSecret(key) ? files.secret(key.Key, textOf(key)) : escapeText(textOf(key)),
    flags: key.Flags || undefined,
  })
  const obstacleTo = (key: Stored): string | undefined => {
    if (!isUtf8(Buffer.from(key.Value ?? '', 'base64'))) return 'binary'
    if (!keyPath.safeParse(key.Key).success) return 'a request cannot spell it'
    return isSecret(key) && secrets === 'skip' ? 'may be secret; see --secrets' : undefined
  }

  if (!stored.some(obstacleTo)) {
    const entries = stored.map((key) => entry(key, key.Key.slice(prefix.length)))
    const isSimple = ({ path, flags }: (typeof entries)[number]): boolean =>
      !flags && !/\$|^fn::|^__proto__$/i.test(path)
    const others = entries.filter((one) => !isSimple(one))
    const properties = {
      pathPrefix: escapeText(prefix),
      subkeys: Object.fromEntries(entries.filter(isSimple).map(({ path, value }) => [path, value])),
      subkeyCollection: others.length > 0 ? others : undefined,
    }
    return { resources: { keys: imported('consul:KeyPrefix', prefix, properties) }, notes: [`${stored.length} keys`] }
  }

  // A KeyPrefix would delete the keys that are left out. The import ID of Keys is a list, with commas.
  const byReason = Map.groupBy(
    stored,
    (key) => obstacleTo(key) ?? (key.Key.includes(',') ? 'a request cannot spell it' : ''),
  )
  const taken = byReason.get('') ?? []
  const left = [...byReason].flatMap(([why, keys]) =>
    why ? `left out ${someOf(keys.map(({ Key }) => Key))} (${why})` : [],
  )
  if (taken.length === 0) throw new StackhandError('unsupported', left.join('; '))
  const keys = taken.map((key) => ({ ...entry(key, key.Key), delete: true }))
  return {
    resources: { keys: imported('consul:Keys', taken.map(({ Key }) => Key).join(','), { keys }) },
    notes: [`${taken.length} of ${stored.length} keys`, ...left],
  }
}
