/** The Pulumi project that every stack is in. */
export const PROJECT = 'stackhand'

// How Pulumi marks a secret, on the wire and in a checkpoint.
export const SIGNATURE_KEY = '4dabf18193072939515e22adb298388d'
export const SECRET_SIGNATURE = '1b47061264138c4ac30d75fd1eb44270'

/** How the engine writes a string that is not known yet. */
export const UNKNOWN_STRING = '04da6b54-80e4-46f7-96ec-b56ff0331ba9'

/** `nomad:Job` for `nomad:index/job:Job`. */
export function shortType(type: string): string {
  return type.replace(/:index(\/[^:]*)?:/i, ':')
}

/** The Pulumi package of every Terraform provider's types. */
export const PACKAGE_OF_PLUGINS = 'terraform'
const PLUGIN_TOKEN = `${PACKAGE_OF_PLUGINS}:index:`

/** A Terraform provider's types keep their names, such as `vault_policy`. */
export function isPluginType(type: string): boolean {
  return !type.includes(':')
}

/** The provider's name with which such a type begins. */
export function pluginNameOf(type: string): string {
  return type.split('_')[0] ?? ''
}

/** A type as Pulumi has it, which needs a package and a module. */
export function tokenOf(type: string): string {
  return isPluginType(type) ? PLUGIN_TOKEN + type : type
}

/** The way back, for a token or for text that begins with one. */
export function fromToken(token: string): string {
  return token.startsWith(PLUGIN_TOKEN) ? token.slice(PLUGIN_TOKEN.length) : token
}
