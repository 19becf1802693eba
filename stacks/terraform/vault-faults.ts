import type { Rules } from './rules.ts'

// The ways in which a property could lead to another object of Vault's than the one that is claimed.

const IN_PATHS = /^(backend|mount|path|namespace|name|key|role|team|user|(user|group)name|\w+_(name|ref|id))$/

/** The types whose `path` is that of the mount in which they work. */
const PATH_IS_MOUNT = /^vault_(transform_|transit_|kmip_secret_(?!backend)|ssh_secret_backend_sign)/
/** The types whose objects have endpoints under their own path, such as `role/web/policies` or `keys/a/rotate`. */
const HAS_ENDPOINTS = /^vault_(?!ldap_|kv_)(\w+_backend_|\w+_secret_role$|identity_oidc_|transit_)/

export function faultIn(attribute: string, text: string, type = ''): string | undefined {
  if (!IN_PATHS.test(attribute)) return undefined
  // The provider joins these into a path, which Vault's client then resolves.
  if (/(^|\/)\.\.?(\/|$)|.\/\/./.test(text)) return 'cannot hold "//", or a "." or ".." step'
  if (/^(name|role|role_name)$/.test(attribute) && HAS_ENDPOINTS.test(type) && /[^/]\/[^/]/.test(text))
    return 'cannot hold "/", since Vault would take the rest for a part of another object'
  const isMount = /^(backend|mount)$/.test(attribute) || (attribute === 'path' && PATH_IS_MOUNT.test(type))
  const isReserved = isMount && /^\/*(sys|auth|identity|cubbyhole)(\/|$)/.test(text)
  return isReserved ? "must be the path of a mount, and not one of Vault's own" : undefined
}

export const faultOnServer: Rules['faultOnServer'] = async ({ namespace }, read) => {
  if (!namespace || namespace === 'root') return undefined
  // A server that has namespaces may answer this only in its root, and a standby answers with an error.
  const health = await read('sys/health').catch(() => undefined)
  if (health?.enterprise !== false) return undefined
  return 'namespace: this Vault has no namespaces, and would write to its root instead; remove the property'
}
